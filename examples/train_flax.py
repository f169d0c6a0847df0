"""Trains a Flax model with Optax on a 2x4 mesh, saves it with Orbax, restores it and goes on.

Only the import of `jit` differs from plain JAX. With `from jax import jit` in its place, XLA
partitions the step instead of dtensor, and the losses are the same.
"""

import tempfile
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import orbax.checkpoint as ocp
from flax import nnx
from jax.sharding import AxisType
from jax.sharding import PartitionSpec as P

from dtensor.jax import jit

WIDTH, HEADS, VOCAB, CONTEXT, BATCH = 64, 4, 128, 32, 16
OPTIMIZER = optax.chain(
    optax.clip_by_global_norm(1.0), optax.adamw(optax.cosine_decay_schedule(1e-2, 50))
)

TEXT = (
    b"a tensor is split over a mesh of devices. each device holds one block of it, computes on "
    b"that block alone, and talks to the others only when a sum or a gather calls for it. "
)


def weights(*axes: str | None) -> nnx.Initializer:
    """Returns an initializer of random weights whose dims are split over `axes`."""
    return nnx.with_partitioning(nnx.initializers.normal(0.1), axes)


class Transformer(nnx.Module):
    """A language model of one layer, whose heads, hidden units and vocabulary are split."""

    def __init__(self, rngs: nnx.Rngs) -> None:
        self.tokens = nnx.Embed(VOCAB, WIDTH, embedding_init=weights("model", None), rngs=rngs)
        self.positions = nnx.Embed(CONTEXT, WIDTH, embedding_init=weights(None, None), rngs=rngs)
        self.attention_norm = nnx.LayerNorm(WIDTH, rngs=rngs)
        self.attention = nnx.MultiHeadAttention(
            HEADS,
            WIDTH,
            kernel_init=weights(None, "model", None),
            out_kernel_init=weights("model", None, None),
            use_bias=False,
            decode=False,
            rngs=rngs,
        )
        self.mlp_norm = nnx.LayerNorm(WIDTH, rngs=rngs)
        self.up = nnx.Linear(WIDTH, 4 * WIDTH, kernel_init=weights(None, "model"), rngs=rngs)
        self.down = nnx.Linear(4 * WIDTH, WIDTH, kernel_init=weights("model", None), rngs=rngs)
        self.dropout = nnx.Dropout(0.1, rngs=rngs)

    def __call__(self, tokens: jax.Array) -> jax.Array:
        """Returns the logits of the token that follows each position."""
        x = self.tokens(tokens) + self.positions(jnp.arange(CONTEXT))
        x += self.attention(self.attention_norm(x), mask=nnx.make_causal_mask(tokens))
        x += self.dropout(self.down(nnx.gelu(self.up(self.mlp_norm(x)))))
        return self.tokens.attend(x)


def loss_of(model: Transformer, batch: jax.Array) -> jax.Array:
    """Returns the cross entropy of predicting each next token."""
    logits = model(batch[:, :-1])
    return optax.softmax_cross_entropy_with_integer_labels(logits, batch[:, 1:]).mean()


@partial(jit, donate_argnames="state")
def train_step(
    graph: nnx.GraphDef, state: nnx.State, batch: jax.Array
) -> tuple[nnx.State, jax.Array]:
    """Updates the model and the optimizer from one batch."""
    model, optimizer = nnx.merge(graph, state)
    loss, grads = nnx.value_and_grad(loss_of)(model, batch)
    optimizer.update(model, grads)
    return nnx.state((model, optimizer)), loss


def batch_for(step: int) -> jax.Array:
    """Returns random windows of the text, one byte to a token, split over the `data` axis."""
    text = np.frombuffer(TEXT, np.uint8).astype(np.int32)
    starts = np.random.default_rng(step).integers(len(text) - CONTEXT, size=(BATCH, 1))
    return jax.device_put(text[starts + np.arange(CONTEXT + 1)], P("data"))


def train(folder: str, last_step: int) -> None:
    """Trains up to `last_step`, from the latest checkpoint in `folder` if there is one."""
    model = Transformer(nnx.Rngs(0))
    graph, state = nnx.split((model, nnx.Optimizer(model, OPTIMIZER, wrt=nnx.Param)))

    with ocp.CheckpointManager(folder) as checkpoints:
        done = checkpoints.latest_step() or 0
        if done:
            state = checkpoints.restore(done, args=ocp.args.StandardRestore(state))
            print(f"restored step {done}")
        for step in range(done + 1, last_step + 1):
            state, loss = train_step(graph, state, batch_for(step))
            print(f"step {step:2}: loss {loss:.6f}")
        checkpoints.save(last_step, args=ocp.args.StandardSave(state))


def main() -> None:
    """Trains in two sittings, with only the checkpoint to link them."""
    jax.config.update("jax_num_cpu_devices", 8)
    mesh = jax.make_mesh((2, 4), ("data", "model"), (AxisType.Auto, AxisType.Auto))
    with jax.set_mesh(mesh), tempfile.TemporaryDirectory() as folder:
        train(folder, last_step=20)
        train(folder, last_step=40)


if __name__ == "__main__":
    main()
