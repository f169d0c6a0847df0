"""The training step of a language model of any size, with an expert's layouts or with none."""

import csv
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax import Array
from jax.sharding import PartitionSpec as P

from .nn import cross_entropy, rms_norm
from .optim import adam_state, adam_update, train_out_specs
from .tensor import PyTree, gain, indices, weight
from .workload import Workload, constrain, define

Attention = Callable[..., Array]  # as jax.nn.dot_product_attention


@dataclass(frozen=True)
class Model:
    layers: int
    width: int
    hidden: int
    gated: bool
    heads: int
    kv_heads: int
    vocab: int
    tied: bool
    seq: int
    batch: int  # sequences in a step, over all devices


@dataclass(frozen=True)
class Strategy:
    dp: int = 1
    fsdp: int = 1
    tp: int = 1
    sequence_parallel: bool = False
    zero1: bool = False  # Adam's moments are split over dp
    micro: int | None = None  # sequences that a replica takes at a time; None for all
    remat: Literal["none", "attention", "full"] = "none"


TINY = Model(2, 32, 48, True, 4, 2, 64, False, seq=16, batch=8)
LLAMA_8B = Model(32, 4096, 14336, True, 32, 8, 128256, False, seq=8192, batch=128)
LLAMA_70B = Model(80, 8192, 28672, True, 64, 8, 128256, False, seq=8192, batch=512)


def _params(m: Model, rows: Any) -> PyTree:
    n, d, kv = m.layers, m.width, m.kv_heads * m.width // m.heads
    column, row = P(None, rows, "tp"), P(None, "tp", rows)
    layers = {
        "norms": gain((n, 2, d)),
        "q": weight((n, d, d), column),
        "k": weight((n, d, kv), column),
        "v": weight((n, d, kv), column),
        "o": weight((n, d, d), row),
        "up": weight((n, d, m.hidden), column),
        "down": weight((n, m.hidden, d), row),
    }
    if m.gated:
        layers["gate"] = layers["up"]
    table = weight((m.vocab, d), P("tp", rows), fan_in=d)
    return {"embed": table, "layers": layers, "norm": gain((d,))} | (
        {} if m.tied else {"head": table}
    )


def _step(
    m: Model, s: Strategy, attention: Attention, stream: P | None, columns: P | None = None
) -> Callable[..., PyTree]:
    def project(x: Array, w: Array) -> Array:
        return constrain(x @ w, columns)

    def attend(q: Array, k: Array, v: Array) -> Array:
        return attention(q, k, v, is_causal=True)

    def block(x: Array, w: PyTree) -> tuple[Array, None]:
        w = jax.tree.map(lambda a: a.astype(jnp.bfloat16), w)
        h = rms_norm(x, w["norms"][0])
        by_head = (*x.shape[:2], -1, m.width // m.heads)
        q, k, v = (project(h, w[name]).reshape(by_head) for name in "qkv")
        mixed = (jax.checkpoint(attend) if s.remat == "attention" else attend)(q, k, v)
        x = constrain(x + constrain(mixed.reshape(x.shape), columns) @ w["o"], stream)
        h = rms_norm(x, w["norms"][1])
        if m.gated:
            inner = jax.nn.silu(project(h, w["gate"])) * project(h, w["up"])
        else:
            inner = jax.nn.gelu(project(h, w["up"]))
        return constrain(x + constrain(inner, columns) @ w["down"], stream), None

    def loss(params: PyTree, tokens: Array) -> Array:
        x = constrain(params["embed"].astype(jnp.bfloat16)[tokens[:, :-1]], stream)
        x, _ = jax.lax.scan(
            jax.checkpoint(block) if s.remat == "full" else block, x, params["layers"]
        )
        head = params["embed" if m.tied else "head"].astype(jnp.bfloat16)
        return cross_entropy(project(rms_norm(x, params["norm"]), head.T), tokens[:, 1:])

    def step(state: PyTree, tokens: Array) -> PyTree:
        def accumulate(total: PyTree, part: Array) -> tuple[PyTree, None]:
            found = jax.value_and_grad(loss)(state["params"], part)
            return jax.tree.map(lambda t, f: t + f / len(tokens), total, found), None

        if tokens.ndim == 2:
            value, grads = jax.value_and_grad(loss)(state["params"], tokens)
        else:
            zeros = jax.tree.map(jnp.zeros_like, (0.0, state["params"]))
            (value, grads), _ = jax.lax.scan(accumulate, zeros, tokens)
        state, norm = adam_update(state, grads)
        return state, {"loss": value, "grad_norm": norm}

    return step


def expert(
    m: Model,
    s: Strategy,
    attention: Attention = jax.nn.dot_product_attention,
    *,
    megatron: bool = False,
) -> Workload:
    """The model with its layouts, microbatches and recomputation written out by hand.

    With `megatron`, the activations inside a block are split by columns too, as in the published
    runs. Without it, a partitioner may gather the weights instead.
    """
    data = ("dp", "fsdp")
    state = adam_state(_params(m, "fsdp"), _params(m, ("fsdp", "dp") if s.zero1 else "fsdp"))
    at_once = s.micro * s.dp * s.fsdp if s.micro else m.batch
    tokens = indices((at_once, m.seq + 1), m.vocab, P(data))
    if at_once < m.batch:
        tokens = replace(tokens, shape=(m.batch // at_once, *tokens.shape), spec=P(None, data))
    stream = P(data, "tp" if s.sequence_parallel else None)
    step = _step(m, s, attention, stream, P(data, None, "tp") if megatron else None)
    mesh = {"dp": s.dp, "fsdp": s.fsdp, "tp": s.tp}
    return define(
        "llm", step, (state, tokens), train_out_specs(state), mesh, None, m, tolerance=0.1
    )


def plain(m: Model, attention: Attention = jax.nn.dot_product_attention) -> Workload:
    """The model as for one device. Use its `fn` and its arguments, not its mesh or specs."""
    return replace(expert(m, Strategy()), fn=_step(m, Strategy(), attention, None))


def published(path: Path) -> dict[str, tuple[Model, Strategy, dict[str, str]]]:
    """The rows of a table like hardware/runs.tsv, by name."""

    def build(kind: Any, row: dict[str, str]) -> Any:
        cells = {f.name: row[f.name] for f in fields(kind)}
        return kind(**{name: int(c) if c.isdigit() else c for name, c in cells.items()})

    with path.open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return {row["name"]: (build(Model, row), build(Strategy, row), row) for row in rows}
