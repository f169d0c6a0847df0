"""Trains a small GPT on a 2x4 mesh, and checks every step against unsharded JAX.

The model is written for one device. Only the `PartitionSpec`s say how to split it: the batch over
the `data` axis, and the weights over the `model` axis as in Megatron-LM. dtensor works out the
layout of everything else, and the communication.

With a process for each device: DTENSOR_TRANSPORT=mpi mpirun -n 8 python train_gpt.py
"""

import sys
from contextlib import redirect_stdout
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import PartitionSpec as P

import dtensor

PyTree = Any

MESH = {"data": 2, "model": 4}
LAYERS, WIDTH, HEADS, VOCAB, CONTEXT = 2, 64, 4, 128, 32
BATCH, STEPS, LEARNING_RATE, MOMENTUM = 16, 80, 0.1, 0.8
TOLERANCE = 1e-3

TEXT = (
    b"a tensor is split over a mesh of devices. each device holds one block of it, computes on "
    b"that block alone, and talks to the others only when a sum or a gather calls for it. "
)

BLOCK_SPECS = {
    "qkv": P(None, "model"),
    "proj": P("model", None),
    "up": P(None, "model"),
    "down": P("model", None),
}
PARAM_SPECS = {"tokens": P("model", None), "positions": P(), "blocks": [BLOCK_SPECS] * LAYERS}
STATE_SPECS = {"params": PARAM_SPECS, "velocity": PARAM_SPECS}


def initial_state(rng: np.random.Generator) -> PyTree:
    """Returns random weights and an optimiser at rest."""

    def weight(rows: int, columns: int, scale: float = 0.03) -> np.ndarray:
        return scale * rng.standard_normal((rows, columns), np.float32)

    def block() -> PyTree:
        return {
            "qkv": weight(WIDTH, 3 * WIDTH),
            "proj": weight(WIDTH, WIDTH),
            "up": weight(WIDTH, 4 * WIDTH),
            "down": weight(4 * WIDTH, WIDTH),
        }

    params = {
        "tokens": weight(VOCAB, WIDTH, 0.2),
        "positions": weight(CONTEXT, WIDTH, 0.2),
        "blocks": [block() for _ in range(LAYERS)],
    }
    return {"params": params, "velocity": jax.tree.map(np.zeros_like, params)}


def sample_batch(rng: np.random.Generator) -> np.ndarray:
    """Returns random windows of the text, one byte to a token."""
    text = np.frombuffer(TEXT, np.uint8).astype(np.int32)
    starts = rng.integers(len(text) - CONTEXT, size=(BATCH, 1))
    return text[starts + np.arange(CONTEXT + 1)]


def normalize(x: jax.Array) -> jax.Array:
    """Scales each vector to a root mean square of one."""
    return x * jax.lax.rsqrt(jnp.mean(x * x, axis=-1, keepdims=True) + 1e-5)


def attention(x: jax.Array, block: PyTree) -> jax.Array:
    """Applies causal self-attention."""
    q, k, v = jnp.split((x @ block["qkv"]).reshape(BATCH, CONTEXT, HEADS, -1), 3, axis=-1)
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) * q.shape[-1] ** -0.5
    visible = jnp.tril(jnp.ones((CONTEXT, CONTEXT), bool))
    weights = jax.nn.softmax(jnp.where(visible, scores, -1e30))
    return jnp.einsum("bhqk,bkhd->bqhd", weights, v).reshape(x.shape) @ block["proj"]


def loss_of(params: PyTree, batch: jax.Array) -> jax.Array:
    """Returns the cross entropy of predicting each next token."""
    inputs, labels = batch[:, :-1], batch[:, 1:]
    x = jnp.take(params["tokens"], inputs, axis=0) + params["positions"]
    for block in params["blocks"]:
        x += attention(normalize(x), block)
        x += jax.nn.gelu(normalize(x) @ block["up"]) @ block["down"]
    log_probs = jax.nn.log_softmax(normalize(x) @ params["tokens"].T)
    return -jnp.take_along_axis(log_probs, labels[..., None], axis=-1).mean()


def train_step(state: PyTree, batch: jax.Array) -> tuple[PyTree, jax.Array]:
    """Takes one step of gradient descent with momentum."""
    loss, grads = jax.value_and_grad(loss_of)(state["params"], batch)
    velocity = jax.tree.map(lambda v, g: MOMENTUM * v + g, state["velocity"], grads)
    params = jax.tree.map(lambda p, v: p - LEARNING_RATE * v, state["params"], velocity)
    return {"params": params, "velocity": velocity}, loss


def relative_error(got: Any, want: Any) -> float:
    """Returns the largest difference, as a share of the largest value."""
    return float(np.abs(np.asarray(got) - want).max() / np.abs(want).max())


def main() -> int:
    """Trains the model twice over, with dtensor and with JAX on one device."""
    step = dtensor.jit(
        train_step,
        mesh=MESH,
        in_shardings=(STATE_SPECS, P("data")),
        out_shardings=(STATE_SPECS, P()),
        donate_argnums=0,
    )
    jax_step = jax.jit(train_step)

    rng = np.random.default_rng(0)
    state = jax_state = initial_state(rng)
    batches = [sample_batch(rng) for _ in range(STEPS)]

    size = sum(weight.size for weight in jax.tree.leaves(state["params"]))
    print(f"A GPT of {LAYERS} layers and {size:,} parameters, on the mesh {MESH}.\n")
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
