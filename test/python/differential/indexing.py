"""Gathers and scatters, with every dimension number, and as NumPy spells them."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from .draw import replaced
from .op import op

INDEX_TYPES = ["int32", "int32", "int32", "uint32", "int8", "uint8", "int16"]


@dataclass(frozen=True)
class _Access:
    """Windows of a table, which a gather reads and a scatter writes."""

    sizes: tuple[int, ...]
    """The size of a window in each dim of the table."""
    indexed: tuple[int, ...]
    """The dim of the table that each entry of an index vector stands for."""
    batch_shape: tuple[int, ...]
    """The shape of the indices, less the index vector."""
    windows_shape: tuple[int, ...]
    """The shape of a gather's result, and of a scatter's updates."""
    numbers: tuple[tuple[int, ...], ...]
    """The dimension numbers, which gather and scatter list in the same order."""


def _access(draw, x):
    roles = [
        draw.choice(["window", "window", "collapsed", "collapsed", "batch"] if size else ["window"])
        for size in x.shape
    ]
    if set(roles) == {"batch"}:
        roles[draw.dim(x)] = "collapsed"
    window, collapsed, batch = (
        tuple(dim for dim, role in enumerate(roles) if role == wanted)
        for wanted in ("window", "collapsed", "batch")
    )
    sizes = [1] * x.rank
    for dim in window:
        sizes[dim] = draw.choice([x.shape[dim], draw.randint(min(x.shape[dim], 1), x.shape[dim])])
    indexed = [dim for dim in window + collapsed if draw.chance(0.4 if dim in window else 0.9)]
    indexed = tuple(draw.shuffled(indexed or (collapsed + window)[:1]))

    batch_sizes = [x.shape[dim] for dim in batch]
    room = 1000 / max(math.prod(sizes) * math.prod(batch_sizes), 1)
    batch_sizes += draw.shape(draw.choice([0, 1, 1, 1, 2]), min(room, 24))
    order = draw.shuffled(range(len(batch_sizes)))
    batch_shape = tuple(batch_sizes[source] for source in order)
    index_batch = tuple(map(order.index, range(len(batch))))

    offsets = tuple(sorted(draw.sample(range(len(order) + len(window)), len(window))))
    shape = list(batch_shape)
    for position, dim in zip(offsets, window, strict=True):
        shape.insert(position, sizes[dim])
    numbers = (offsets, collapsed, indexed, batch, index_batch)
    return _Access(tuple(sizes), indexed, batch_shape, tuple(shape), numbers)


def _indices(draw, x, access):
    """Index vectors, some of them out of range."""
    most = max(x.shape[dim] - access.sizes[dim] for dim in access.indexed)
    shape = (*access.batch_shape, len(access.indexed))
    dtype = draw.choice(INDEX_TYPES)
    # XLA checks a scatter's bounds in the type of its indices, which must therefore hold them.
    return draw.argument(shape, dtype if max(x.shape) < 128 else "int32", -1, min(most + 1, 127))


def _distinct_indices(draw, x, access):
    """Index vectors whose windows do not overlap. Some lie past the end of the table."""
    steps = [(x.shape[dim], max(access.sizes[dim], 1)) for dim in access.indexed]
    starts = list(itertools.product(*(range(0, size - step + 1, step) for size, step in steps)))
    count = math.prod(access.batch_shape)
    extra = range(max(count - len(starts), 1))
    starts += [tuple(size + step * index for size, step in steps) for index in extra]
    indices = np.array(draw.sample(starts, count), np.int32)
    return draw.literal(indices.reshape(*access.batch_shape, len(steps)))


@op(weight=4)
def gather(draw, x):
    access = _access(draw, x)
    return (
        f"lax.gather({x}, {_indices(draw, x, access)}, lax.GatherDimensionNumbers{access.numbers}, "
        f"{access.sizes}, mode={draw.choice(['clip', 'fill'])!r}, fill_value=1)"
    )


def _scatter(draw, x, name):
    access = _access(draw, x)
    return (
        f"lax.{name}({x}, {_indices(draw, x, access)}, {draw.like(x, access.windows_shape)}, "
        f"lax.ScatterDimensionNumbers{access.numbers}, mode={draw.choice(['clip', 'drop'])!r})"
    )


@op(kinds="iufc", effect="grows", weight=3)
def scatter_add(draw, x):
    return _scatter(draw, x, draw.choice(["scatter_add", "scatter_add", "scatter_sub"]))


@op(kinds="biuf", effect="compares", differentiable=False)
def scatter_extremum(draw, x):
    return _scatter(draw, x, draw.choice(["scatter_min", "scatter_max"]))


@op(kinds="iu", effect="grows")
def scatter_mul(draw, x):
    return _scatter(draw, x, "scatter_mul")


@op(weight=2)
def scatter_set(draw, x):
    access = _access(draw, x)
    indices = _distinct_indices(draw, x, access)
    updates = draw.argument(access.windows_shape, x.dtype, 101, 120)
    return (
        f"lax.scatter({x}, {indices}, {updates}, lax.ScatterDimensionNumbers{access.numbers}, "
        f"mode='drop', unique_indices={draw.chance()})"
    )


@op(kinds="iufc", empty=False, effect="grows", differentiable=False)
def scatter_apply(draw, x):
    dim = draw.dim(x)
    indices = draw.argument((draw.size(8),), "int32", -1, x.shape[dim])
    return f"{x}.at[{':, ' * dim}{indices}].apply(lambda element: element + 1)"


@op(empty=False)
def take(draw, x):
    dim = draw.dim(x)
    size, mode = x.shape[dim], draw.choice(["clip", "wrap", "fill"])
    indices = draw.argument(draw.shape(draw.randint(0, 2), 12), "int32", -size - 1, size + 1)
    return f"jnp.take({x}, {indices}, {dim}, mode={mode!r}, fill_value=1)"


@op(empty=False)
def take_along_axis(draw, x):
    dim = draw.dim(x)
    indices = draw.argument(replaced(x.shape, dim, draw.size(8)), "int32", 0, x.shape[dim] - 1)
    mode = draw.choice(["fill", "promise_in_bounds"])
    return f"jnp.take_along_axis({x}, {indices}, {dim}, mode={mode!r})"


def _subscript(draw, x):
    """Arrays of indices for some dims, and slices for the others."""
    dims, shape = draw.dims(x), draw.shape(draw.randint(1, 2), 12)
    return ", ".join(
        str(draw.argument(shape, "int32", -size, size - 1))
        if dim in dims
        else draw.choice([":", ":", "1:", "::2", "::-1"])
        for dim, size in enumerate(x.shape)
    )


@op(empty=False)
def index_by_arrays(draw, x):
    return f"{x}[{_subscript(draw, x)}]"


@op(kinds="iufc", empty=False, effect="grows")
def add_by_arrays(draw, x):
    where = _subscript(draw, x)
    ((shape, _),) = draw.types_of(f"{x}[{where}]", x)
    return f"{x}.at[{where}].add({draw.like(x, shape)})"


@op(kinds="iufc", effect="grows")
def segment_sum(draw, x):
    count = draw.size(12, empty=False)
    segments = draw.argument(x.shape[:1], "int32", -1, count)
    if draw.chance(0.3):
        return f"jax.ops.segment_sum({x}, jnp.sort({segments}), {count}, indices_are_sorted=True)"
    return f"jax.ops.segment_sum({x}, {segments}, {count})"
