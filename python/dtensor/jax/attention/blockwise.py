"""Attention in plain JAX, one block of queries against one block of keys at a time.

This is the online softmax of FlashAttention-2 (Dao, 2023). Every pair of blocks is visited, hidden
or not, so the flops and the memory follow from the shapes alone.
"""

from collections.abc import Callable
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata

from dtensor.importer.attention import SHARE
from dtensor.jax.attention.cudnn import fused_share
from dtensor.jax.attention.problem import (
    DIMS,
    HIDDEN,
    Arrays,
    Rows,
    Settings,
    accumulator,
    visible,
    widen,
)

# The most queries, and the most keys, in a block.
BLOCK = 512


@dataclass(frozen=True)
class _Block:
    """One of the equal blocks that cover a sequence.

    If they do not divide it, the last is moved back to fit, so that nothing is padded. For example,
    blocks of 3 among 7 start at 0, 3 and 4, and in the last only position 6 is `fresh`.
    """

    dim: str
    length: int
    index: Array

    @staticmethod
    def count(length: int) -> int:
        return -(-length // BLOCK)

    @property
    def size(self) -> int:
        return -(-self.length // self.count(self.length))

    @property
    def start(self) -> Array:
        return jnp.minimum(self.index * self.size, self.length - self.size)

    @property
    def positions(self) -> Array:
        return self.start + lax.iota(jnp.int32, self.size)

    @property
    def fresh(self) -> Array:
        return self.positions >= self.index * self.size

    def read(self, arrays: Arrays) -> Arrays:
        """Returns this block of each array. One that is the same all along the dim stays whole."""
        return arrays | {
            name: lax.dynamic_slice_in_dim(
                arrays[name], self.start, self.size, axis, allow_negative_indices=False
            )
            for name, axis in self._axes(arrays).items()
        }

    def write(self, arrays: Arrays, blocks: Arrays) -> Arrays:
        """Returns the arrays with what `read` gives replaced by `blocks`."""
        return blocks | {
            name: lax.dynamic_update_slice_in_dim(
                arrays[name], blocks[name], self.start, axis, allow_negative_indices=False
            )
            for name, axis in self._axes(arrays).items()
        }

    def _axes(self, arrays: Arrays) -> dict[str, int]:
        return {
            name: axis
            for name, array in arrays.items()
            for axis, dim in enumerate(DIMS[name], array.ndim - len(DIMS[name]))
            if dim == self.dim and array.shape[axis] > self.size
        }


def _over_blocks(
    length: int, body: Callable[[Array, Arrays], Arrays], start: Arrays, share: float
) -> Arrays:
    """Runs a loop, which a plan for GPUs prices as the fused kernel that they run in its place."""
    results: Arrays = lax.fori_loop(0, _Block.count(length), body, start)
    if _Block.count(length) > 1:  # Otherwise JAX emits no loop.
        results = set_xla_metadata(results, **{SHARE: share})
    return results


def forward(settings: Settings, rows: Rows, arrays: Arrays) -> Arrays:
    """Returns the output and the statistics of the softmax."""
    query, key = arrays["query"], arrays["key"]
    length, key_length, wide = query.shape[-3], key.shape[-3], accumulator(query)
    share = fused_share(settings, rows, arrays)
    # A finite start keeps NaN away when a bias of -inf hides a row's first block.
    lowest = np.finfo(wide.name).min

    def start(query: Array) -> Arrays:
        zeros = jnp.zeros_like(query, wide)
        total = zeros[..., 0].mT
        return {"output": zeros, "maximum": total + lowest, "total": total}

    def attend(i: Array, results: Arrays) -> Arrays:
        queries = _Block("queries", length, i)
        strip = queries.read(arrays)

        def add_keys(j: Array, sums: Arrays) -> Arrays:
            keys = _Block("keys", key_length, j)
            tile = keys.read(strip)
            scores, _ = _scores(settings, tile, rows.first + queries.positions, keys.positions)
            scores = jnp.where(widen(keys.fresh, tile), scores, -jnp.inf)
            maximum = jnp.maximum(sums["maximum"], scores.max(-1))
            decay = jnp.exp(sums["maximum"] - maximum)
            weights = jnp.exp(scores - maximum[..., None])
            return {
                "output": sums["output"] * decay.mT[..., None] + _mix(weights, tile["value"]),
                "maximum": maximum,
                "total": sums["total"] * decay + weights.sum(-1),
            }

        sums = _over_blocks(key_length, add_keys, start(strip["query"]), share)
        output = sums["output"] / sums["total"].mT[..., None]
        return queries.write(results, sums | {"output": output.astype(query.dtype)})

    blank = start(query) | {"output": jnp.zeros_like(query)}
    return _over_blocks(length, attend, blank, share)


def backward(settings: Settings, rows: Rows, arrays: Arrays) -> Arrays:
    """Returns the gradients. All but the query's are sums over the queries, and are left wide."""
    query, key = arrays["query"], arrays["key"]
    length, key_length, wide = query.shape[-3], key.shape[-3], accumulator(query)
    share = fused_share(settings, rows, arrays)

    def add_queries(i: Array, gradients: Arrays) -> Arrays:
        queries = _Block("queries", length, i)
        strip = queries.read(arrays)

        def add_keys(j: Array, sums: Arrays) -> Arrays:
            keys = _Block("keys", key_length, j)
            tile = keys.read(strip)
            scores, seen = _scores(settings, tile, rows.first + queries.positions, keys.positions)
            fresh = widen(queries.fresh[:, None] & keys.fresh[None, :], tile)
            weights = jnp.exp(scores - tile["maximum"][..., None]) / tile["total"][..., None]
            weights = jnp.where(fresh, weights, 0)
            slopes = _compare(tile["cotangent"], tile["value"]) - mean_slope[..., None]
            slopes = jnp.where(seen, weights * slopes, 0)
            parts = {
                "query": _mix(slopes, tile["key"]) * settings.scale,
                "key": _spread(slopes, tile["query"], key.shape[-2]) * settings.scale,
                "value": _spread(weights, tile["cotangent"], key.shape[-2]),
            }
            if settings.bias_gradient:
                shared = tuple(axis for axis, size in enumerate(tile["bias"].shape) if size == 1)
                parts["bias"] = slopes.sum(shared, keepdims=True)
            return keys.write(sums, {name: x + parts[name] for name, x in keys.read(sums).items()})

        # The gradient of a softmax subtracts the weighted mean of its cotangents.
        mean_slope = (strip["cotangent"].astype(wide) * strip["output"].astype(wide)).sum(-1).mT
        sums = {name: x.astype(wide) for name, x in queries.read(gradients).items()}
        sums = _over_blocks(key_length, add_keys, sums, share)
        return queries.write(gradients, sums | {"query": sums["query"].astype(query.dtype)})

    zeros = {name: jnp.zeros_like(arrays[name], wide) for name in settings.gradients}
    zeros["query"] = jnp.zeros_like(query)
    return _over_blocks(length, add_queries, zeros, share)


def _scores(settings: Settings, tile: Arrays, queries: Array, keys: Array) -> tuple[Array, Array]:
    """Returns the scores of the queries and keys at these positions, and which are visible."""
    scores = _compare(tile["query"], tile["key"]) * settings.scale
    if "bias" in tile:
        scores += tile["bias"].astype(scores.dtype)
    seen = visible(settings, tile, queries, keys)
    return jnp.where(seen, scores, HIDDEN), seen


def _compare(queries: Array, keys: Array) -> Array:
    """Returns [heads, queries, keys], from the product of each query with each key of its group."""
    grouped = _group(queries, -2, keys.shape[-2])
    products = _contract("...tkgf,...skf->...kgts", grouped, keys)
    return lax.collapse(products, products.ndim - 4, products.ndim - 2)


def _mix(weights: Array, values: Array) -> Array:
    """Returns [queries, heads, features], from a weighted sum over the keys."""
    mixed = _contract("...kgts,...skf->...tkgf", _group(weights, -3, values.shape[-2]), values)
    return lax.collapse(mixed, mixed.ndim - 3, mixed.ndim - 1)


def _spread(weights: Array, queries: Array, key_heads: int) -> Array:
    """Returns [keys, key heads, features], from a weighted sum over the queries of each group."""
    weights, queries = _group(weights, -3, key_heads), _group(queries, -2, key_heads)
    return _contract("...kgts,...tkgf->...skf", weights, queries)


def _group(array: Array, axis: int, key_heads: int) -> Array:
    """Splits the dim of heads into the key heads and the group that shares each."""
    return array.reshape(*array.shape[:axis], key_heads, -1, *array.shape[axis + 1 :])


def _contract(subscripts: str, left: Array, right: Array) -> Array:
    """Multiplies in the type of `right`, and sums in at least 32 bits."""
    left = left.astype(right.dtype)
    return jnp.einsum(subscripts, left, right, preferred_element_type=accumulator(right))
