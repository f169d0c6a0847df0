"""Emits slices, and finds the gathers and scatters that are slices.

A slice with static offsets moves only the elements that change device, so each offset is static
whenever it can be.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxlib.mlir import ir

from dtensor.importer import build
from dtensor.importer.constants import Array, evaluate, evaluate_integer
from dtensor.importer.rewriting import Value, Values, integer_attribute, producer
from dtensor.importer.tensor_types import element_of, shape_of

COLLAPSED = -1


@dataclass(frozen=True)
class IndexingDims:
    """The `table_dims`, `index_dims` and `indexed_dims` of our gather or scatter."""

    table: Sequence[int]
    index: Sequence[int]
    indexed: Sequence[int]

    def attributes(self) -> dict[str, ir.Attribute]:
        """Returns the attributes of the op."""
        return {f"{name}_dims": build.i64_array(dims) for name, dims in vars(self).items()}


@dataclass(frozen=True)
class Range:
    """The elements that a slice takes from one dim. A negative step ends at `start`."""

    start: int | Value
    size: int
    step: int = 1


def clamped_range(start: Value, size: int, extent: int) -> Range:
    """Returns `size` elements from a signed `start`, moved to lie within a dim of `extent`."""
    known = 0 if size == extent else evaluate_integer(start)
    if known is not None:
        return Range(min(max(known, 0), extent - size), size)
    index = ir.IndexType.get()
    offset = build.value("arith.index_cast", [build.extract(start)], index)
    offset = build.value("arith.maxsi", [offset, build.index_constant(0)], index)
    offset = build.value("arith.minsi", [offset, build.index_constant(extent - size)], index)
    return Range(offset, size)


def extract_slice(tensor: Value, ranges: Sequence[Range]) -> Value:
    """Returns a slice of `tensor`, with all its dims."""
    shape = [each.size for each in ranges]
    if shape != shape_of(tensor):
        result_type = build.tensor_type(shape, element_of(tensor))
        tensor = _slice_op("tensor.extract_slice", [tensor], result_type, ranges)
    return _oriented(tensor, ranges)


def insert_slice(update: Value, tensor: Value, ranges: Sequence[Range]) -> Value:
    """Returns `tensor` with a slice replaced."""
    update = _oriented(update, ranges)
    if update.type == tensor.type:
        return update
    return _slice_op("tensor.insert_slice", [update, tensor], tensor.type, ranges)


def _slice_op(
    name: str, tensors: Sequence[Value], result_type: ir.Type, ranges: Sequence[Range]
) -> Value:
    starts = [each.start for each in ranges]
    dynamic = [start for start in starts if not isinstance(start, int)]
    unknown = ir.ShapedType.get_dynamic_stride_or_offset()
    return build.value(
        name,
        [*tensors, *dynamic],
        result_type,
        static_offsets=build.i64_array([s if isinstance(s, int) else unknown for s in starts]),
        static_sizes=build.i64_array([each.size for each in ranges]),
        static_strides=build.i64_array([abs(each.step) for each in ranges]),
        operandSegmentSizes=ir.DenseI32ArrayAttr.get([1] * len(tensors) + [len(dynamic), 0, 0]),
    )


def _oriented(tensor: Value, ranges: Sequence[Range]) -> Value:
    return build.reverse(tensor, [dim for dim, each in enumerate(ranges) if each.step < 0])


@dataclass(frozen=True)
class Region:
    """A slice of a table that holds just what a gather reads or a scatter writes.

    Attributes:
        ranges: What it takes from each dim of the table.
        window_dims: For each dim of the table of which it takes several elements, the dim of the
            gather's result, or of the scatter's updates, that walks them.
    """

    ranges: Sequence[Range]
    window_dims: Sequence[int]

    def read(self, table: Value, shape: Sequence[int]) -> Value:
        """Returns the slice as the gather's result, which has `shape`."""
        order = np.argsort(self.window_dims).tolist()
        return _rearranged(extract_slice(table, self.ranges), order, shape)

    def write(self, table: Value, windows: Value) -> Value:
        """Returns `table` with the slice replaced by something shaped like the updates."""
        order = np.argsort(np.argsort(self.window_dims)).tolist()
        update = _rearranged(windows, order, [each.size for each in self.ranges])
        return insert_slice(update, table, self.ranges)


def _rearranged(tensor: Value, order: list[int], shape: Sequence[int]) -> Value:
    """Permutes the dims that have several elements, and adds and drops the others."""
    if order == sorted(order) and shape_of(tensor) == list(shape):
        return tensor
    squeezed = build.reshape(tensor, [size for size in shape_of(tensor) if size != 1])
    return build.reshape(build.transpose(squeezed, order), shape)


def gathered_region(
    table: Value, indices: Value, shape: Sequence[int], dims: IndexingDims
) -> Region | None:
    """Returns the slice that a gather with a result of `shape` reads, if it reads a slice."""
    sizes, extents = _window_sizes(shape, dims), shape_of(table)
    *grid, count = shape_of(indices)
    starts: dict[int, Array | Range] = {}
    for position, (dim, known) in enumerate(zip(dims.indexed, _components(indices), strict=True)):
        if known is not None:
            starts[dim] = np.clip(known, 0, extents[dim] - sizes[dim])
        elif math.prod(grid) == 1:
            start = extract_slice(build.reshape(indices, [count]), [Range(position, 1)])
            starts[dim] = clamped_range(build.reshape(start, []), sizes[dim], extents[dim])
        else:
            return None
    return _region(starts, shape, dims)


def scattered_region(
    table: Value, indices: Value, shape: Sequence[int], dims: IndexingDims
) -> Region | None:
    """Returns the slice that a scatter with updates of `shape` writes, if it drops none of them."""
    sizes, extents = _window_sizes(shape, dims), shape_of(table)
    starts: dict[int, Array | Range] = {}
    for dim, known in zip(dims.indexed, _components(indices), strict=True):
        if known is None or known.min() < 0 or known.max() > extents[dim] - sizes[dim]:
            return None
        starts[dim] = known
    return _region(starts, shape, dims)


def drops_all_updates(
    table: Value, indices: Value, shape: Sequence[int], dims: IndexingDims
) -> bool:
    """Tells whether every window of a scatter is known to be out of bounds."""
    sizes, extents = _window_sizes(shape, dims), shape_of(table)
    return any(
        known is not None and ((known < 0) | (known > extents[dim] - sizes[dim])).all()
        for dim, known in zip(dims.indexed, _components(indices), strict=True)
    )


def with_batch_dims(table: Value, indices: Value, dims: IndexingDims) -> tuple[Value, IndexingDims]:
    """Makes a batch dim of each index that only counts through its dim, as in `x[arange(n), i]`."""
    table_dims, kept = list(dims.table), []
    for position, (dim, known) in enumerate(zip(dims.indexed, _components(indices), strict=True)):
        progression = None if known is None else _progression(known)
        if (
            progression is not None
            and progression[1] == Range(0, shape_of(table)[dim])
            and table_dims[dim] == COLLAPSED
            and dims.index[progression[0]] not in table_dims
        ):
            table_dims[dim] = dims.index[progression[0]]
        else:
            kept.append(position)
    if len(kept) in (0, len(dims.indexed)):
        return indices, dims
    vectors = build.concatenate(
        [_component(indices, position) for position in kept], len(dims.index)
    )
    return vectors, IndexingDims(table_dims, dims.index, [dims.indexed[each] for each in kept])


def _window_sizes(shape: Sequence[int], dims: IndexingDims) -> list[int]:
    return [1 if dim == COLLAPSED or dim in dims.index else shape[dim] for dim in dims.table]


def _parts(indices: Value) -> Values:
    """Returns the tensors that the index vectors are joined from; none if they are not joined."""
    concat = producer(indices, "tensor.concat")
    if concat is None or integer_attribute(concat, "dim") != len(shape_of(indices)) - 1:
        return []
    return list(concat.operands)


def _component(indices: Value, position: int) -> Value:
    """Returns one component of the index vectors, as vectors of length 1."""
    for part in _parts(indices):
        if position < shape_of(part)[-1]:
            return _component(part, position)
        position -= shape_of(part)[-1]
    grid = [Range(0, size) for size in shape_of(indices)[:-1]]
    return extract_slice(indices, [*grid, Range(position, 1)])


def _components(indices: Value) -> list[Array | None]:
    """Returns each component of the index vectors, if it is known, over their other dims."""
    count = shape_of(indices)[-1]
    if pin := producer(indices, "dtensor.layout"):
        return _components(pin.operands[0])
    if parts := _parts(indices):
        return [component for part in parts for component in _components(part)]
    known = evaluate(indices)
    if known is None:
        return [None] * count
    vectors = np.broadcast_to(known.astype(np.int64), (*known.shape[:-1], count))
    return [vectors[..., position] for position in range(count)]


def _region(
    starts: dict[int, Array | Range], shape: Sequence[int], dims: IndexingDims
) -> Region | None:
    """Returns a region if each dim of the indices steps evenly along its own dim of the table."""
    ranges, window_dims = [], []
    for dim, size in enumerate(_window_sizes(shape, dims)):
        window_dim = dims.table[dim]
        start = starts.get(dim, Range(0, 1 if window_dim == COLLAPSED else shape[window_dim]))
        if isinstance(start, Range):
            taken = start
        elif (start == start.flat[0]).all():
            taken = Range(int(start.flat[0]), size)
        elif size == 1 and (progression := _progression(start)):
            along, taken = progression
            window_dim = dims.index[along]
        else:
            return None
        ranges.append(taken)
        if taken.size != 1:
            window_dims.append(window_dim)
    if sorted(window_dims) != [dim for dim, size in enumerate(shape) if size != 1]:
        return None
    return Region(ranges, window_dims)


def _progression(starts: Array) -> tuple[int, Range] | None:
    """Returns the one dim along which `starts` varies, and its range, if the steps are equal."""
    steps = [np.unique(np.diff(starts, axis=dim)) for dim in range(starts.ndim)]
    varying = [dim for dim, each in enumerate(steps) if each.any()]
    if len(varying) != 1 or len(steps[varying[0]]) != 1:
        return None
    (dim,) = varying
    return dim, Range(int(starts.min()), starts.shape[dim], int(steps[dim][0]))
