"""Attention by cuDNN's fused kernels, with the values that `jax.nn` gives without them.

JAX's public function hides the backward kernel, and brings a partitioning of its own. So this
module binds the two private primitives beneath it.

cuDNN puts the causal diagonal at the first query and the first key. A shard whose queries start
later is therefore done in two parts, which are merged by their log-sum-exps. With 6 keys, and
queries 2 and 3:

    key      0 1 2 3 4 5
    query 2  a a b . . .      a: all keys, under a padding mask of length 2
    query 3  a a b b . .      b: keys 2 and 3, under a causal mask
"""

import functools
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax._src.cudnn import fused_attention_stablehlo as fused
from jax.experimental.xla_metadata import set_xla_metadata

from dtensor.importer.attention import BATCH_DIMS, FLOPS
from dtensor.jax.attention.problem import (
    HIDDEN,
    Arrays,
    Rows,
    Settings,
    count_flops,
    visible,
    visible_share,
)

# A log-sum-exp that makes every weight zero, for a query that is to add nothing to the gradients.
_SILENT = 1e30
_HOPPER = (9, 0)


def refusal(
    settings: Settings, rows: Rows, arrays: Arrays, capability: tuple[int, ...] | None = None
) -> str | None:
    """Says why cuDNN cannot take this shard, or returns None if it can.

    It is asked for GPUs of this compute `capability`, or else for those of this process.
    """
    query = arrays["query"]
    if query.dtype not in (jnp.float16, jnp.bfloat16):
        return f"it takes float16 and bfloat16, not {query.dtype}"
    if "bias" in arrays:
        return "it takes no bias"
    if reason := _refusal_of_pattern(settings, rows, arrays):
        return reason
    capability, features = capability or _compute_capability(), query.shape[-1]
    if capability < (8, 0):
        return "JAX finds no cuDNN 9.11 or later, with a GPU of compute capability 8.0 or more"
    if features % 8 or (features > 128 and (features, capability) != (256, _HOPPER)):
        return f"heads must have a multiple of 8 features, at most 128, and these have {features}"
    return None


def fused_share(settings: Settings, rows: Rows, arrays: Arrays) -> float:
    """Returns the share of the scores that cuDNN would compute, or 0 if it could run on no GPU."""
    if settings.implementation == "xla" or refusal(settings, rows, arrays, _HOPPER):
        return 0
    return visible_share(settings, rows, arrays)


def _refusal_of_pattern(settings: Settings, rows: Rows, arrays: Arrays) -> str | None:
    """Says why `_parts` cannot describe which keys each query sees."""
    length, key_length = arrays["query"].shape[-3], arrays["key"].shape[-3]
    if min(length, key_length) < 2:
        return "it needs two queries on each device, and two keys"
    if "mask" in arrays:
        if arrays["mask"].shape[-2:] != (length, key_length) or length % 2 or key_length % 2:
            return "a mask must span the queries and the keys, and both must be even in number"
        return None
    if (settings.before, settings.after) == (None, None):
        return None
    if settings.after != 0 or (settings.before or 0) < 0:
        return "a window must end at the query's own position"
    if rows.total > key_length:
        return "causal attention needs as many keys as queries"
    if settings.before is not None and (length < rows.total or "key_lengths" in arrays):
        return "a window goes with neither key lengths nor a split sequence"
    return None


def _compute_capability() -> tuple[int, ...]:
    """Returns that of this process's GPUs, or zero if it has none or lacks a recent cuDNN."""
    try:
        version, device = fused.check_cudnn_version(), jax.local_devices(backend="cuda")[0]
    except RuntimeError:
        return (0, 0)
    return tuple(map(int, device.compute_capability.split("."))) if version >= 91100 else (0, 0)


@dataclass(frozen=True)
class _Part:
    """One call of a kernel: all of a shard's queries, against `size` keys from `start`.

    Attributes:
        lengths: How many of those keys each sequence has, if it may have fewer. It may be zero.
        seen: Which keys each query sees, if that takes a mask.
        window: How many keys a query sees, up to its own position.
    """

    start: Array | int
    size: int
    causal: bool = False
    window: int | None = None
    lengths: Array | None = None
    seen: Array | None = None

    @property
    def may_be_empty(self) -> bool:
        return self.lengths is not None or self.seen is not None

    def cut(self, keys: Array) -> Array:
        return lax.dynamic_slice_in_dim(keys, self.start, self.size, 1)

    def paste(self, gradient: Array, keys: Array) -> Array:
        """Returns a gradient of all keys from that of the part, in which padding is undefined."""
        if self.lengths is not None:
            present = lax.iota(jnp.int32, self.size)[None, :] < self.lengths[:, None]
            gradient = jnp.where(present[..., None, None], gradient, 0)
        whole = lax.dynamic_update_slice_in_dim(jnp.zeros_like(keys), gradient, self.start, 1)
        return whole.astype(jnp.float32)

    def occupied(self) -> Array:
        """Says which queries see a key, in a shape that broadcasts to [batch, heads, queries]."""
        if self.seen is not None:
            return self.seen.any(-1)
        if self.lengths is not None:
            return self.lengths[:, None, None] > 0
        return jnp.ones((1, 1, 1), bool)

    def bind(
        self, primitive: Any, scale: float, arrays: Arrays, *more: Array, **flags: bool
    ) -> Any:
        """Calls a kernel. A query that sees no key is shown some, to keep its results finite."""
        query = arrays["query"]
        unused = bias = query_lengths = key_lengths = jnp.zeros(0, query.dtype)
        if self.seen is not None:
            shown = self.seen | ~self.occupied()[..., None]
            bias = jnp.where(shown, 0, fused.get_large_negative_number(query.dtype))
        masks = (fused.MaskType.NO_MASK, fused.MaskType.CAUSAL)
        if self.lengths is not None:
            masks = (fused.MaskType.PADDING, fused.MaskType.PADDING_CAUSAL)
            query_lengths = jnp.full_like(self.lengths, query.shape[1])
            key_lengths = jnp.clip(self.lengths, 1, self.size)
        keys, values = self.cut(arrays["key"]), self.cut(arrays["value"])
        before = None if self.window is None else self.window - 1
        window = Settings(scale, before, 0 if self.causal else None, "cudnn")
        share = visible_share(window, Rows(0, query.shape[1]), {"query": query, "key": keys})
        hints = {FLOPS: share * count_flops(arrays, self.size), BATCH_DIMS: 1}
        with set_xla_metadata(**hints):
            return primitive.bind(
                *(query, keys, values, bias, query_lengths, key_lengths),
                *[unused] * 4,  # These are the offsets of packed sequences, and the page tables.
                *more,
                scale=scale,
                seed=0,
                dropout_rate=0.0,
                variadic_args=(self.seen is not None, False),  # Any bias needs no gradient.
                mask_type=masks[self.causal],
                layout=fused.AttentionLayout.BTNH.value,
                sliding_window_length=self.window,
                **flags,
            )


def _parts(settings: Settings, rows: Rows, arrays: Arrays) -> list[_Part]:
    """Returns calls that between them show each query each of its keys once."""
    batch, length = arrays["query"].shape[:2]
    key_length, lengths = arrays["key"].shape[1], arrays.get("key_lengths")
    causal = settings.after == 0
    if "mask" in arrays:
        queries, keys = rows.first + lax.iota(jnp.int32, length), lax.iota(jnp.int32, key_length)
        # The mask says it all, but the causal kernel skips the blocks above the diagonal.
        causal &= length == rows.total == key_length
        return [_Part(0, key_length, causal, seen=visible(settings, arrays, queries, keys))]
    if not causal:
        return [_Part(0, key_length, lengths=lengths)]
    window = None if settings.before is None or settings.before >= length else settings.before + 1
    rest = None if lengths is None else lengths - rows.first
    diagonal = _Part(rows.first, length, causal, window, rest)
    if length == rows.total:
        return [diagonal]
    earlier = jnp.full(batch, rows.first, jnp.int32)
    earlier = earlier if lengths is None else jnp.minimum(earlier, lengths)
    return [diagonal, _Part(0, key_length, lengths=earlier)]


def forward(settings: Settings, rows: Rows, arrays: Arrays) -> Arrays:
    """Returns the output and the statistics of the softmax."""
    batch, arrays = _merge_batch_dims(arrays)
    value, heads = arrays["value"], arrays["query"].shape[2]
    parts, outputs, sums = _parts(settings, rows, arrays), [], []
    for part in parts:
        output, log_sum = part.bind(
            fused._dot_product_attention_fwd_p, settings.scale, arrays, is_training=True
        )
        outputs.append(output)
        sums.append(jnp.where(part.occupied(), log_sum, HIDDEN))

    output, log_sum = outputs[0], functools.reduce(jnp.logaddexp, sums)
    if len(parts) > 1:
        shares = [jnp.exp(each - log_sum).mT[..., None] for each in sums]
        output = functools.reduce(jnp.add, map(jnp.multiply, shares, outputs)).astype(value.dtype)
    total = jnp.ones_like(log_sum)
    if all(part.may_be_empty for part in parts):
        # A query that sees no key gets the mean of all values.
        blind = log_sum <= HIDDEN
        mean = jnp.repeat(value.mean(1, keepdims=True), heads // value.shape[2], axis=2)
        output = jnp.where(blind.mT[..., None], mean, output)
        total = jnp.where(blind, value.shape[1], total)
    return _split_batch_dims(batch, {"output": output, "maximum": log_sum, "total": total})


def backward(settings: Settings, rows: Rows, arrays: Arrays) -> Arrays:
    """Returns the gradients. All but the query's are sums over the queries, and are left wide."""
    batch, arrays = _merge_batch_dims(arrays)
    query, key, cotangent = arrays["query"], arrays["key"], arrays["cotangent"]
    log_sum, blind = arrays["maximum"] + jnp.log(arrays["total"]), arrays["maximum"] <= HIDDEN
    parts, terms = _parts(settings, rows, arrays), []
    for part in parts:
        # Given the statistics and the output of the whole, a part gives its term of each gradient.
        statistics = jnp.where(part.occupied() & ~blind, log_sum, _SILENT)
        saved = (statistics, arrays["output"], cotangent)
        dq, dk, dv = part.bind(fused._dot_product_attention_bwd_p, settings.scale, arrays, *saved)
        terms.append((dq, part.paste(dk, key), part.paste(dv, key)))

    dq, dk, dv = (functools.reduce(jnp.add, each) for each in zip(*terms, strict=True))
    if all(part.may_be_empty for part in parts):
        spread = jnp.where(blind.mT[..., None], cotangent, 0).sum(1, jnp.float32) / key.shape[1]
        dv += spread.reshape(len(query), 1, key.shape[2], -1, key.shape[3]).sum(3)
    return _split_batch_dims(batch, {"query": dq, "key": dk, "value": dv})


def _merge_batch_dims(arrays: Arrays) -> tuple[tuple[int, ...], Arrays]:
    """Returns the shape of the batch, and the arrays with the one batch dim that cuDNN takes."""
    batch = arrays["query"].shape[:-3]

    def merge(array: Array) -> Array:
        if any(size > 1 for size in array.shape[: len(batch)]):
            array = jnp.broadcast_to(array, batch + array.shape[len(batch) :])
        return lax.collapse(array, 0, len(batch))

    return batch, {name: merge(array) for name, array in arrays.items()}


def _split_batch_dims(batch: tuple[int, ...], arrays: Arrays) -> Arrays:
    return {name: array.reshape(batch + array.shape[1:]) for name, array in arrays.items()}
