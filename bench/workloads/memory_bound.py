"""Programs whose time memory traffic decides. They are timed, and have no targets for bytes."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import PartitionSpec as P

from .llama import Config, attend, project_qkv, swiglu
from .nn import rms_norm
from .tensor import PyTree, Tensor, constant, gain, indices, specs_of, weight
from .workload import Workload, define

SMOLLM = Config(1, seq=256, width=576, hidden=1536, heads=9, kv_heads=3, vocab=49152, layers=30)
"""The sizes of SmolLM2-135M, for one sequence."""


def rolls_3d(size: int = 128, sweeps: int = 20) -> Workload:
    """Diffusion on a periodic cube, as a seven-point stencil of rolls."""

    def sweep(_: Array, u: Array) -> Array:
        neighbours = sum(jnp.roll(u, shift, axis) for axis in range(3) for shift in (1, -1))
        return u + 0.1 * (neighbours - 6 * u)

    def diffuse(u: Array) -> Array:
        return jax.lax.fori_loop(0, sweeps, sweep, u)

    grid = Tensor((size,) * 3, P("x"))
    return define("rolls_3d", diffuse, (grid,), grid.spec, {"x": 2}, None, size)


def _decode(c: Config, cache: PyTree, params: PyTree, token: Array, position: Array) -> PyTree:
    x, visible, updated = params["embed"][token][:, None], jnp.arange(c.seq) <= position, []
    for layer, old in zip(params["layers"], cache, strict=True):
        q, *new = project_qkv(c, x, layer, position[None])
        k, v = map(
            partial(jax.lax.dynamic_update_slice_in_dim, start_index=position, axis=1), old, new
        )
        updated.append((k, v))
        x = x + attend(c, q, k, v, visible) @ layer["wo"]
        x = x + swiglu(x, layer)
    logits = rms_norm(x[:, 0], params["final_norm"]) @ params["embed"].T
    return updated, jnp.argmax(logits, -1)


def smollm_decode(c: Config = SMOLLM) -> Workload:
    """One token of a Llama with unrolled layers and random weights, on a device a KV head."""
    d, kv, column, row = c.width, c.kv_heads * c.head_dim, P(None, "model"), P("model")
    layer = {
        "attn_norm": gain((d,)),
        "wq": weight((d, d), column),
        "wk": weight((d, kv), column),
        "wv": weight((d, kv), column),
        "wo": weight((d, d), row),
        "mlp_norm": gain((d,)),
        "w_gate": weight((d, c.hidden), column),
        "w_up": weight((d, c.hidden), column),
        "w_down": weight((c.hidden, d), row),
    }
    embed = weight((c.vocab, d), row, fan_in=d)
    params = {"embed": embed, "layers": [layer] * c.layers, "final_norm": gain((d,))}
    held = Tensor((c.batch, c.seq, c.kv_heads, c.head_dim), P(None, None, "model"))
    cache, position = [(held, held)] * c.layers, Tensor((), P(), constant(c.seq // 2), np.int32)
    args, outs = (cache, params, indices((c.batch,), c.vocab), position), (specs_of(cache), P())
    return define("smollm_decode", partial(_decode, c), args, outs, {"model": c.kv_heads}, None, c)


MEMORY_BOUND: dict[str, Callable[[], Workload]] = {
    "rolls_3d": rolls_3d,
    "smollm_decode": smollm_decode,
}
