"""What a kernel of attention is given, and which keys each query sees.

The forward kernel takes the operands, and returns `output`, `maximum` and `total`. The last two are
each query's greatest score, and the sum of `exp(score - maximum)`. They are kept apart because the
log-sum-exp rounds the second away in a row whose scores are all hugely negative. The backward
kernel takes all of those and the output's `cotangent`, and returns gradients by operand name.
"""

import functools
from dataclasses import dataclass
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

Arrays = dict[str, Array]
Implementation = Literal["xla", "cudnn"] | None

# The dims of each array, after the batch dims that they all have. A bias or a mask may have size 1
# in any dim, and it or a list of lengths may be absent.
DIMS = {
    "query": ("queries", "heads", "features"),
    "key": ("keys", "key_heads", "features"),
    "value": ("keys", "key_heads", "features"),
    "bias": ("heads", "queries", "keys"),
    "mask": ("heads", "queries", "keys"),
    "query_lengths": (),
    "key_lengths": (),
    "output": ("queries", "heads", "features"),
    "maximum": ("heads", "queries"),
    "total": ("heads", "queries"),
    "cotangent": ("queries", "heads", "features"),
}

# The score that `jax.nn` gives to a hidden key. It is finite, so a query that sees no key gets the
# mean of all values.
HIDDEN = float(np.float32(-0.7) * np.finfo(np.float32).max)


@jax.tree_util.register_static
@dataclass(frozen=True)
class Settings:
    """The part of a call that is known when it is traced.

    Attributes:
        scale: The factor on the product of a query and a key.
        before: How far before its own position a query sees, or None for no limit.
        after: How far after it. That is 0 in causal attention.
        implementation: The kernel that the user asked for, if any.
        bias_gradient: Whether the backward kernel returns a gradient for the bias.
    """

    scale: float
    before: int | None
    after: int | None
    implementation: Implementation
    bias_gradient: bool = False

    @property
    def gradients(self) -> tuple[str, ...]:
        """The operands whose gradients the backward kernel returns."""
        return ("query", "key", "value", *["bias"] * self.bias_gradient)


class Rows(NamedTuple):
    """Where a shard's queries lie in the sequence: from `first`, among `total` on all devices."""

    first: Array | int
    total: int


def accumulator(array: Array) -> np.dtype[np.generic]:
    """Returns the type in which the elements of an array are summed."""
    return np.dtype(jnp.promote_types(array.dtype, jnp.float32))


def visible(settings: Settings, arrays: Arrays, queries: Array, keys: Array) -> Array:
    """Says which keys each query sees, in a shape that broadcasts to that of their scores.

    Args:
        settings: Gives the window.
        arrays: Gives the lengths, and the part of the mask for these queries and keys.
        queries: The position of each query in the whole sequence.
        keys: The position of each key.
    """
    queries, keys = queries[:, None], keys[None, :]
    conditions = [arrays["mask"]] if "mask" in arrays else []
    if settings.before is not None:
        conditions.append(queries - keys <= settings.before)
    if settings.after is not None:
        conditions.append(keys - queries <= settings.after)
    for name, positions in (("query_lengths", queries), ("key_lengths", keys)):
        if name in arrays:
            conditions.append(widen(positions, arrays) < arrays[name][..., None, None, None])
    everything = widen(jnp.ones((), bool), arrays)
    return functools.reduce(jnp.logical_and, (widen(c, arrays) for c in conditions), everything)


def visible_share(settings: Settings, rows: Rows, arrays: Arrays) -> float:
    """Returns the share of a shard's scores that are in the window, on the last device."""
    length, key_length = arrays["query"].shape[-3], arrays["key"].shape[-3]
    queries = np.arange(rows.total - length, rows.total)
    first = np.clip(0 if settings.before is None else queries - settings.before, 0, key_length)
    end = np.clip(
        key_length if settings.after is None else queries + settings.after + 1, 0, key_length
    )
    return float(np.mean(np.maximum(end - first, 1))) / key_length


def count_flops(arrays: Arrays, key_length: int) -> int:
    """Returns the matrix work if every query sees so many keys. A gradient has five products."""
    return 2 * (5 if "cotangent" in arrays else 2) * arrays["query"].size * key_length


def widen(array: Array, arrays: Arrays) -> Array:
    """Adds leading dims of size 1, up to the rank of the scores."""
    return jax.lax.broadcast_to_rank(array, arrays["query"].ndim)
