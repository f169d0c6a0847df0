"""Trains a small GPT on a 2x4 mesh beside unsharded JAX, and finds a strategy for a large one.

The model is written for one device. For the small one, `PartitionSpec`s split the batch over the
`data` axis, and the weights over the `model` axis as in Megatron-LM. dtensor works out the layout
of everything else and the communication, and XLA runs that plan on eight CPU devices. The large one
has no annotation at all.

On dtensor's own runtime, with a process for each device:
DTENSOR_TRANSPORT=mpi mpirun -n 8 python train_gpt.py --own-runtime
"""

import argparse
import math
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import dtensor
import dtensor.jax

PyTree = Any

MESH = {"data": 2, "model": 4}
STEPS, LEARNING_RATE, MOMENTUM = 80, 0.1, 0.8
TOLERANCE = 1e-3
CLUSTER, MACHINE = 64, "h100"

TEXT = (
    b"a tensor is split over a mesh of devices. each device holds one block of it, computes on "
    b"that block alone, and talks to the others only when a sum or a gather calls for it. "
)

COLUMNS, ROWS = P(None, None, "model"), P(None, "model")
PARAM_SPECS = {
    "tokens": P("model"),
    "positions": P(),
    "blocks": {"qkv": COLUMNS, "proj": ROWS, "up": COLUMNS, "down": ROWS},
}
STATE_SPECS = {"params": PARAM_SPECS, "velocity": PARAM_SPECS}


def normalize(x: jax.Array) -> jax.Array:
    """Scales each vector to a root mean square of one."""
    return x * jax.lax.rsqrt(jnp.mean(x * x, axis=-1, keepdims=True) + 1e-5)


@dataclass(frozen=True)
class GPT:
    """The sizes of a model, and its training step. Weights are stored in `float32`."""

    layers: int
    width: int
    heads: int
    vocab: int
    context: int
    batch: int
    dtype: str

    def params(self, weight: Callable[[tuple[int, ...], float], Any]) -> PyTree:
        """Returns `weight(shape, scale)` for each weight."""
        n, d = self.layers, self.width
        shapes = {"qkv": (d, 3 * d), "proj": (d, d), "up": (d, 4 * d), "down": (4 * d, d)}
        return {
            "tokens": weight((self.vocab, d), 0.2),
            "positions": weight((self.context, d), 0.2),
            "blocks": {name: weight((n, *shape), 0.03) for name, shape in shapes.items()},
        }

    def size(self) -> int:
        """Counts the parameters."""
        return sum(jax.tree.leaves(self.params(lambda shape, _: math.prod(shape))))

    def block(self, x: jax.Array, weights: PyTree) -> tuple[jax.Array, None]:
        """Applies causal self-attention and an MLP."""
        w = {name: weight.astype(self.dtype) for name, weight in weights.items()}
        q, k, v = jnp.split((normalize(x) @ w["qkv"]).reshape(*x.shape[:2], self.heads, -1), 3, -1)
        x += dtensor.jax.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape) @ w["proj"]
        return x + jax.nn.gelu(normalize(x) @ w["up"]) @ w["down"], None

    def loss(self, params: PyTree, batch: jax.Array) -> jax.Array:
        """Returns the cross entropy of predicting each next token."""
        inputs, labels = batch[:, :-1], batch[:, 1:]
        table = params["tokens"].astype(self.dtype)
        x = table[inputs] + params["positions"].astype(self.dtype)
        x, _ = jax.lax.scan(self.block, x, params["blocks"])
        log_probs = jax.nn.log_softmax((normalize(x) @ table.T).astype(jnp.float32))
        return -jnp.take_along_axis(log_probs, labels[..., None], axis=-1).mean()

    def step(self, state: PyTree, batch: jax.Array) -> tuple[PyTree, jax.Array]:
        """Takes one step of gradient descent with momentum."""
        loss, grads = jax.value_and_grad(self.loss)(state["params"], batch)
        velocity = jax.tree.map(lambda v, g: MOMENTUM * v + g, state["velocity"], grads)
        params = jax.tree.map(lambda p, v: p - LEARNING_RATE * v, state["params"], velocity)
        return {"params": params, "velocity": velocity}, loss


SMALL = GPT(layers=2, width=64, heads=4, vocab=128, context=32, batch=16, dtype="float32")
LARGE = GPT(layers=40, width=5120, heads=40, vocab=51200, context=4096, batch=256, dtype="bfloat16")


def sample_batch(rng: np.random.Generator) -> np.ndarray:
    """Returns random windows of the text, one byte to a token."""
    text = np.frombuffer(TEXT, np.uint8).astype(np.int32)
    starts = rng.integers(len(text) - SMALL.context, size=(SMALL.batch, 1))
    return text[starts + np.arange(SMALL.context + 1)]


def relative_error(got: Any, want: Any) -> float:
    """Returns the largest difference, as a share of the largest value."""
    return float(np.abs(np.asarray(got) - want).max() / np.abs(want).max())


def partitioned_step(*, own_runtime: bool) -> Any:
    """Returns the small model's step on the mesh."""
    specs = (STATE_SPECS, P("data")), (STATE_SPECS, P())
    if own_runtime:
        return dtensor.jit(
            SMALL.step, mesh=MESH, in_shardings=specs[0], out_shardings=specs[1], donate_argnums=0
        )
    jax.config.update("jax_num_cpu_devices", math.prod(MESH.values()))
    auto = (AxisType.Auto,) * len(MESH)
    mesh = jax.make_mesh(tuple(MESH.values()), tuple(MESH), auto, devices=jax.devices("cpu"))
    inputs, outputs = jax.tree.map(lambda spec: NamedSharding(mesh, spec), specs)
    return dtensor.jax.jit(SMALL.step, in_shardings=inputs, out_shardings=outputs, donate_argnums=0)


def train(step: Any) -> bool:
    """Trains the small model with `step` and with JAX on one device, and says if they agree."""
    rng = np.random.default_rng(0)
    params = SMALL.params(lambda shape, scale: scale * rng.standard_normal(shape, np.float32))
    state = jax_state = {"params": params, "velocity": jax.tree.map(np.zeros_like, params)}
    batches = [sample_batch(rng) for _ in range(STEPS)]
    jax_step = jax.jit(SMALL.step)

    print(f"A GPT of {SMALL.layers} layers and {SMALL.size():,} parameters, on the mesh {MESH}.\n")
    print(step.plan(state, batches[0]))

    print("\nstep  dtensor loss  unsharded JAX loss")
    errors = []
    for number, batch in enumerate(batches, start=1):
        state, loss = step(state, batch)  # The state stays sharded from one step to the next.
        jax_state, jax_loss = jax_step(jax_state, batch)
        errors.append(relative_error(loss, jax_loss))
        if number == 1 or number % 10 == 0:
            print(f"{number:4}  {loss:12.6f}  {jax_loss:18.6f}", flush=True)

    errors += jax.tree.leaves(jax.tree.map(relative_error, state["params"], jax_state["params"]))
    worst = np.max(errors)  # Unlike the built-in, this keeps a NaN.
    agrees = bool(worst <= TOLERANCE)
    print(
        f"\nThe {STEPS} losses and the final weights {'agree' if agrees else 'DISAGREE'} with JAX: "
        f"the worst relative error is {worst:.1e}, and {TOLERANCE:.0e} is allowed."
    )
    return agrees


def search() -> None:
    """Prints the fastest way found to train the large model. It needs only shapes."""
    print(
        f"\nThe same step with {LARGE.size() / 1e9:.0f} billion parameters, "
        f"{LARGE.batch} x {LARGE.context} tokens and no annotations, for {CLUSTER} GPUs.\n",
        flush=True,
    )
    params = LARGE.params(lambda shape, _: jax.ShapeDtypeStruct(shape, jnp.float32))
    state = {"params": params, "velocity": params}
    batch = jax.ShapeDtypeStruct((LARGE.batch, LARGE.context + 1), jnp.int32)
    found = dtensor.search(
        LARGE.step,
        state,
        batch,
        devices=CLUSTER,
        machine=dtensor.Machine.preset(MACHINE),
        mesh=("data", "model"),
        donate_argnums=0,
        top=1,
    )
    print(found)


def main() -> int:
    """Runs the demo, and returns its exit status."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--own-runtime", action="store_true", help="only train, and without XLA")
    own_runtime = parser.parse_args().own_runtime
    agrees = train(partitioned_step(own_runtime=own_runtime))
    if not own_runtime:
        search()
    return 0 if agrees else 1


if __name__ == "__main__":
    # Every process takes part in each step and each gather, but only the first is heard.
    with redirect_stdout(sys.stdout if dtensor.process_index() == 0 else None):
        sys.exit(main())
