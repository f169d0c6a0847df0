"""Trains a model in a pipeline of two stages, and checks every step against unsharded JAX.

Each stage has a mesh of its own, over which its weights are split as in Megatron-LM. The whole
training step is one function, in which `dtensor.copy_to_mesh` marks where values cross between
the meshes. dtensor cuts it into one program for each mesh, and runs them side by side.

With a process for each device: DTENSOR_TRANSPORT=mpi mpirun -n 4 python pipeline.py
"""

import sys
from collections import deque
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import PartitionSpec as P

import dtensor

PyTree = Any

MICROBATCHES, ROWS, WIDTH, BLOCKS_PER_STAGE = 4, 16, 32, 2
STEPS, LEARNING_RATE, TOLERANCE = 60, 0.3, 1e-4


class Stages(NamedTuple):
    """Something that each of the two stages has: its mesh, its weights or its gradients."""

    first: Any
    last: Any


MESHES = Stages(
    dtensor.Mesh({"model": 2}, devices=[0, 1], name="first"),
    dtensor.Mesh({"model": 2}, devices=[2, 3], name="last"),
)
BLOCK_SPECS = {"up": P(None, "model"), "down": P("model", None)}

# Maps meshes, weights, inputs and targets to the loss and the gradients of each microbatch.
Schedule = Callable[[Stages, Stages, jax.Array, jax.Array], tuple[list[jax.Array], Stages]]


def initial_weights(rng: np.random.Generator, width: int) -> Stages:
    """Returns random weights for both stages."""

    def weight(rows: int, columns: int) -> np.ndarray:
        return 0.5 * rows**-0.5 * rng.standard_normal((rows, columns), np.float32)

    def blocks() -> PyTree:
        return [
            {"up": weight(width, 4 * width), "down": weight(4 * width, width)}
            for _ in range(BLOCKS_PER_STAGE)
        ]

    return Stages(blocks(), blocks())


def sample_batch(rng: np.random.Generator, rows: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns microbatches of inputs, and of the function of them that is to be learnt."""
    inputs = rng.standard_normal((MICROBATCHES, rows, width), np.float32)
    return inputs, np.tanh(np.roll(inputs, 1, axis=-1))


def stage(blocks: PyTree, x: jax.Array) -> jax.Array:
    """Applies residual MLP blocks."""
    for block in blocks:
        x += jax.nn.gelu(x @ block["up"]) @ block["down"]
    return x


def last_stage_loss(blocks: PyTree, x: jax.Array, targets: jax.Array) -> jax.Array:
    """Applies the last stage, and returns the mean squared error."""
    return jnp.mean((stage(blocks, x) - targets) ** 2)


def one_forward_one_backward(
    meshes: Stages, weights: Stages, inputs: jax.Array, targets: jax.Array
) -> tuple[list[jax.Array], Stages]:
    """Returns the loss and the gradients of each microbatch, with both stages kept busy.

    A mesh runs its ops in the order in which they are written, and a copy makes its two meshes
    wait for each other. So each tick first gives both stages work that needs nothing more from
    the other, and only then exchanges the results (F is forward and B is backward):

        tick    0    1       2       3       4       5
        first   F0   F1      B0 F2   B1 F3   B2      B3
        last         F0 B0   F1 B1   F2 B2   F3 B3
    """
    losses, grads = [], Stages([], [])
    pullbacks, activations, cotangents = deque(), deque(), deque()
    for tick in range(MICROBATCHES + 2):
        feeds, drains = tick < MICROBATCHES, bool(activations)
        if cotangents:
            (grad,) = pullbacks.popleft()(cotangents.popleft())
            grads.first.append(grad)
        if feeds:
            activation, pullback = jax.vjp(partial(stage, x=inputs[tick]), weights.first)
            pullbacks.append(pullback)
        if drains:
            loss, (grad, cotangent) = jax.value_and_grad(last_stage_loss, (0, 1))(
                weights.last, activations.popleft(), targets[tick - 1]
            )
            losses.append(loss)
            grads.last.append(grad)

        if feeds:
            activations.append(dtensor.copy_to_mesh(activation, dtensor.Layout(meshes.last, P())))
        if drains:
            cotangents.append(dtensor.copy_to_mesh(cotangent, dtensor.Layout(meshes.first, P())))
    return losses, grads


def descend(weights: Stages, grads: Stages) -> Stages:
    """Takes one step of gradient descent."""
    return jax.tree.map(lambda weight, grad: weight - LEARNING_RATE * grad, weights, grads)


def pipelined_step(meshes: Stages, schedule: Schedule = one_forward_one_backward) -> dtensor.Step:
    """Returns a training step that takes its inputs on one mesh and its targets on the other."""

    def mean(trees: list[PyTree]) -> PyTree:
        return jax.tree.map(lambda first, *rest: sum(rest, first) / len(trees), *trees)

    def train(weights: Stages, inputs: jax.Array, targets: jax.Array) -> tuple[Stages, jax.Array]:
        losses, grads = schedule(meshes, weights, inputs, targets)
        return descend(weights, Stages(*map(mean, grads))), mean(losses)

    def stage_layouts(mesh: dtensor.Mesh) -> PyTree:
        return [jax.tree.map(partial(dtensor.Layout, mesh), BLOCK_SPECS)] * BLOCKS_PER_STAGE

    layouts = Stages(*map(stage_layouts, meshes))
    on_first, on_last = (dtensor.Layout(mesh, P()) for mesh in meshes)
    return dtensor.jit(
        train,
        in_shardings=(layouts, on_first, on_last),
        out_shardings=(layouts, on_last),
        donate_argnums=0,
    )


@jax.jit
def jax_step(weights: Stages, inputs: jax.Array, targets: jax.Array) -> tuple[Stages, jax.Array]:
    """Takes the same step on one device, with no stages and no microbatches."""
    loss, grads = jax.value_and_grad(
        lambda weights: last_stage_loss(weights.last, stage(weights.first, inputs), targets)
    )(weights)
    return descend(weights, grads), loss


def relative_error(got: Any, want: Any) -> float:
    """Returns the largest difference, as a share of the largest value."""
    return float(np.abs(np.asarray(got) - want).max() / np.abs(want).max())


def main() -> int:
    """Trains the model twice over, with dtensor and with JAX on one device."""
    step = pipelined_step(MESHES)
    rng = np.random.default_rng(0)
    weights = jax_weights = initial_weights(rng, WIDTH)
    batches = [sample_batch(rng, ROWS, WIDTH) for _ in range(STEPS)]

    print(f"Two stages and {MICROBATCHES} microbatches, on", *MESHES, sep="\n  ", end="\n\n")
    print(step.plan(weights, *batches[0]))

    print("\nstep  dtensor loss  unsharded JAX loss")
    errors = []
    for number, batch in enumerate(batches, start=1):
        weights, loss = step(weights, *batch)  # Each stage's weights stay on its mesh.
        jax_weights, jax_loss = jax_step(jax_weights, *batch)
        errors.append(relative_error(loss, jax_loss))
        if number == 1 or number % 10 == 0:
            print(f"{number:4}  {loss:12.6f}  {jax_loss:18.6f}", flush=True)

    errors += jax.tree.leaves(jax.tree.map(relative_error, weights, jax_weights))
    worst = np.max(errors)  # Unlike the built-in, this keeps a NaN.
    agrees = worst <= TOLERANCE
    print(
        f"\nThe {STEPS} losses and the final weights {'agree' if agrees else 'DISAGREE'} with JAX: "
        f"the worst relative error is {worst:.1e}, and {TOLERANCE:.0e} is allowed."
    )
    return 0 if agrees else 1


if __name__ == "__main__":
    # Every process takes part in each step and each gather, but only the first is heard.
    with redirect_stdout(sys.stdout if dtensor.process_index() == 0 else None):
        sys.exit(main())
