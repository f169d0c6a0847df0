"""Translates the ops that move elements to ops that keep their structure."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from dtensor.importer import build, slices
from dtensor.importer.locations import error_at
from dtensor.importer.rewriting import (
    Rewrite,
    Value,
    Values,
    body_of,
    find_ops,
    inline_block,
    integer_attribute,
    is_set,
    is_used,
    yielded_by,
)
from dtensor.importer.tensor_types import element_of, integer_type, is_unsigned, shape_of


def _rewrite_gather(op: ir.Operation) -> Values:
    table, indices = op.operands
    numbers = stablehlo.GatherDimensionNumbers(op.attributes["dimension_numbers"])
    dims = _indexing_dims(
        table,
        op.result,
        window_dims=numbers.offset_dims,
        collapsed_dims=numbers.collapsed_slice_dims,
        batching=dict(
            zip(numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True)
        ),
        indexed_dims=numbers.start_index_map,
        vector_dim=numbers.index_vector_dim,
    )
    indices = _index_vectors(indices, numbers.index_vector_dim)
    return [_gather(table, indices, shape_of(op.result), dims)]


def _gather(table: Value, indices: Value, shape: Sequence[int], dims: slices.IndexingDims) -> Value:
    if region := slices.gathered_region(table, indices, shape, dims):
        return region.read(table, shape)
    indices, dims = slices.with_batch_dims(table, indices, dims)
    result_type = build.tensor_type(shape, element_of(table))
    return build.value("dtensor.gather", [table, indices], result_type, **dims.attributes())


def _rewrite_scatter(op: ir.Operation) -> Values:
    count = len(op.results)
    operands = list(op.operands)
    tables, indices, updates = operands[:count], operands[count], operands[count + 1 :]
    numbers = stablehlo.ScatterDimensionNumbers(op.attributes["scatter_dimension_numbers"])
    dims = _indexing_dims(
        tables[0],
        updates[0],
        window_dims=numbers.update_window_dims,
        collapsed_dims=numbers.inserted_window_dims,
        batching=dict(
            zip(numbers.input_batching_dims, numbers.scatter_indices_batching_dims, strict=True)
        ),
        indexed_dims=numbers.scattered_dims_to_operand_dims,
        vector_dim=numbers.index_vector_dim,
    )
    indices = _index_vectors(indices, numbers.index_vector_dim)
    # The region may compute in a wider type than the operands have.
    elements = [element_of(result) for result in op.results]
    tables, updates = (list(map(build.convert, each, elements)) for each in (tables, updates))
    shape = shape_of(updates[0])
    if slices.drops_all_updates(tables[0], indices, shape, dims):
        return tables

    def combined(read: Callable[[Value], Value]) -> Values:
        body = body_of(op)
        if yielded_by(body) == list(body.arguments)[count:]:
            return updates
        inputs = [*map(read, tables), *updates]
        return build.elementwise(inputs, elements, partial(inline_block, body))

    if region := slices.scattered_region(tables[0], indices, shape, dims):
        news = combined(partial(region.read, shape=shape))
        return list(map(region.write, tables, news))
    if all(_is_independent(op, position) for position in range(count)):
        return [
            _scatter(table, indices, update, dims, _combiner(op, position))
            for position, (table, update) in enumerate(zip(tables, updates, strict=True))
        ]
    if not is_set(op.attributes, "unique_indices"):
        raise error_at(
            op,
            f"cannot import '{op.name}' whose results depend on each other, "
            "unless it has 'unique_indices'",
        )
    news = combined(partial(_gather, indices=indices, shape=shape, dims=dims))
    return [
        _scatter(table, indices, new, dims, lambda old_and_new: old_and_new[1:])
        for table, new in zip(tables, news, strict=True)
    ]


def _scatter(
    table: Value,
    indices: Value,
    updates: Value,
    dims: slices.IndexingDims,
    combiner: build.ScalarBody,
) -> Value:
    indices, dims = slices.with_batch_dims(table, indices, dims)
    operands = [table, indices, updates]
    scatter = build.create("dtensor.scatter", operands, [table.type], 1, **dims.attributes())
    build.add_dtensor_body(scatter, [element_of(table)] * 2, element_of(table), combiner)
    return scatter.result


def _is_independent(scatter: ir.Operation, position: int) -> bool:
    """Tells whether the result at `position` depends on no other table, nor on its updates."""
    body = body_of(scatter)
    count = len(scatter.results)
    foreign: set[Value] = {
        argument for index, argument in enumerate(body.arguments) if index % count != position
    }
    for inner in body.operations:
        if any(not foreign.isdisjoint(nested.operands) for nested in find_ops(inner.operation)):
            foreign.update(inner.results)
    return yielded_by(body)[position] not in foreign


def _combiner(scatter: ir.Operation, position: int) -> build.ScalarBody:
    """Returns the part of a scatter's region that computes the result at `position`."""

    def combine(old_and_new: Values) -> Values:
        copy = scatter.clone().operation
        body = body_of(copy)
        arguments = [build.constant(0, element_of(argument)) for argument in body.arguments]
        arguments[position :: len(scatter.results)] = old_and_new
        ops = list(body.operations)[:-1]
        result = inline_block(body, arguments)[position]
        copy.erase()
        for op in reversed(ops):
            if not any(each == result or is_used(each) for each in op.results):
                op.erase()
        return [result]

    return combine


def _indexing_dims(
    table: Value,
    windows: Value,
    *,
    window_dims: Sequence[int],
    collapsed_dims: Sequence[int],
    batching: dict[int, int],
    indexed_dims: Sequence[int],
    vector_dim: int,
) -> slices.IndexingDims:
    """Restates StableHLO's dimension numbers as those of `dtensor.gather` and `dtensor.scatter`.

    Args:
        table: The tensor that is indexed.
        windows: The result of a gather, or the updates of a scatter.
        window_dims: The dims of `windows` that walk within one window.
        collapsed_dims: The dims of `table` that have no counterpart in `windows`.
        batching: For each batching dim of `table`, the matching dim of the indices.
        indexed_dims: The dim of `table` for each component of an index vector.
        vector_dim: The dim of the indices that walks an index vector.
    """
    index_dims = [dim for dim in range(len(shape_of(windows))) if dim not in window_dims]
    remaining_window_dims = iter(window_dims)
    table_dims = []
    for dim in range(len(shape_of(table))):
        if dim in batching:
            table_dims.append(index_dims[batching[dim] - (batching[dim] > vector_dim)])
        else:
            table_dims.append(
                slices.COLLAPSED if dim in collapsed_dims else next(remaining_window_dims)
            )
    return slices.IndexingDims(table_dims, index_dims, indexed_dims)


def _index_vectors(indices: Value, vector_dim: int) -> Value:
    """Returns `indices` as signed integers, with the index vector in the last dim."""
    indices = _as_signed(indices)
    shape = shape_of(indices)
    if vector_dim == len(shape):
        return build.reshape(indices, [*shape, 1])
    others = [dim for dim in range(len(shape)) if dim != vector_dim]
    return build.transpose(indices, [*others, vector_dim])


def _as_signed(indices: Value) -> Value:
    """Widens unsigned indices. One that no signed type holds stays past the end of any table."""
    element = element_of(indices)
    if not is_unsigned(element):
        return indices
    width = ir.IntegerType(element).width
    if width == 64:
        largest = build.constant(np.iinfo(np.int64).max, element)
        indices = build.binary("minimum", indices, build.fill(largest, shape_of(indices)))
    return build.convert(indices, integer_type(32 if width < 32 else 64))


def _rewrite_dynamic_slice(op: ir.Operation) -> Values:
    tensor, *starts = op.operands
    return [slices.extract_slice(tensor, _clamped_ranges(starts, op.result, tensor))]


def _rewrite_dynamic_update_slice(op: ir.Operation) -> Values:
    tensor, update, *starts = op.operands
    return [slices.insert_slice(update, tensor, _clamped_ranges(starts, update, tensor))]


def _clamped_ranges(starts: Values, part: Value, whole: Value) -> list[slices.Range]:
    return list(map(slices.clamped_range, map(_as_signed, starts), shape_of(part), shape_of(whole)))


def _rewrite_sort(op: ir.Operation) -> Values:
    rank = len(shape_of(op.operands[0]))
    dim = integer_attribute(op, "dimension") if "dimension" in op.attributes else -1
    sort = build.create(
        "dtensor.sort", list(op.operands), op.results.types, 1, dimension=build.i64(dim % rank)
    )
    comparator = body_of(op)
    build.add_dtensor_body(
        sort,
        [element_of(argument) for argument in comparator.arguments],
        integer_type(1),
        lambda elements: inline_block(comparator, elements),
    )
    return list(sort.results)


def _rewrite_concatenate(op: ir.Operation) -> Values:
    parts = [operand for operand in op.operands if 0 not in shape_of(operand)]
    return [build.concatenate(parts, integer_attribute(op, "dimension"))]


def _rewrite_get_dimension_size(op: ir.Operation) -> Values:
    size = shape_of(op.operands[0])[integer_attribute(op, "dimension")]
    return [build.constant(size, element_of(op.result))]


REWRITES: dict[str, Rewrite] = {
    "stablehlo.concatenate": _rewrite_concatenate,
    "stablehlo.dynamic_slice": _rewrite_dynamic_slice,
    "stablehlo.dynamic_update_slice": _rewrite_dynamic_update_slice,
    "stablehlo.gather": _rewrite_gather,
    "stablehlo.get_dimension_size": _rewrite_get_dimension_size,
    "stablehlo.scatter": _rewrite_scatter,
    "stablehlo.sort": _rewrite_sort,
}
