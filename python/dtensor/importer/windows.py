"""Translates convolutions and the other ops that slide a window over a tensor.

Each becomes a pad and a `linalg.generic` that reads it at `position * stride + offset * dilation`,
with a loop for each dim. So every batch and feature dim can stay split.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from dtensor.importer import build
from dtensor.importer.arithmetic import accumulator_type, precision_of
from dtensor.importer.rewriting import (
    Rewrite,
    Value,
    Values,
    body_of,
    inline_block,
    integer_attribute,
    integers_attribute,
)
from dtensor.importer.scans import scan_of
from dtensor.importer.tensor_types import element_of, integer_type, shape_of

_ASSOCIATIVE = "dtensor.associative"
_NO_OFFSET = -1


@dataclass(frozen=True)
class _Padding:
    """How many elements go before, after and between those of one dim. Negative ends cut."""

    low: int = 0
    high: int = 0
    interior: int = 0


@dataclass(frozen=True)
class _Window:
    """The size, stride and dilation of a window in each dim of a tensor."""

    sizes: Sequence[int]
    strides: Sequence[int]
    dilations: Sequence[int]

    @property
    def shape(self) -> list[int]:
        """The sizes that need a loop."""
        return [size for size in self.sizes if size != 1]

    def reduce(
        self,
        inputs: Values,
        stencil: Value,
        outputs: Values,
        body: build.ScalarBody,
        *,
        is_associative: bool = False,
    ) -> Values:
        """Folds `body` over each window of `inputs` and over `stencil`, which has its `shape`."""
        positions = build.loop_indices(len(self.sizes))
        offsets = build.loop_indices(len(self.shape), first=len(positions))
        remaining_offsets = iter(offsets)
        indices = [
            position * stride + (next(remaining_offsets) * dilation if size != 1 else 0)
            for position, size, stride, dilation in zip(
                positions, self.sizes, self.strides, self.dilations, strict=True
            )
        ]
        return build.generic(
            [*inputs, stencil],
            outputs,
            [indices] * len(inputs) + [offsets] + [positions] * len(outputs),
            parallel=len(positions),
            reduced=len(offsets),
            body=body,
            attributes={_ASSOCIATIVE: ir.UnitAttr.get()} if is_associative else None,
        )


def _rewrite_reduce_window(op: ir.Operation) -> Values:
    count = len(op.results)
    _promote_operands(op)
    operands = list(op.operands)
    inputs, initial = operands[:count], operands[count:]
    window = _window_of(op)
    padding = _padding_of(op, "base_dilations", len(window.sizes))
    if count == 1 and (scan := _as_scan(op, window, padding)) is not None:
        return [scan]
    return window.reduce(
        [_pad(tensor, fill, padding) for tensor, fill in zip(inputs, initial, strict=True)],
        build.empty(window.shape, element_of(inputs[0])),
        [build.fill(each, shape_of(op.results[0])) for each in initial],
        lambda elements: inline_block(body_of(op), [*elements[-count:], *elements[:count]]),
        is_associative=True,
    )


def _as_scan(op: ir.Operation, window: _Window, padding: Sequence[_Padding]) -> Value | None:
    """Emits a scan if each window runs from one end of a dim to its own position."""
    if len(window.shape) != 1 or {*window.strides, *window.dilations} != {1}:
        return None
    (size,) = window.shape
    dim = window.sizes.index(size)
    pad, *others = padding[dim], *padding[:dim], *padding[dim + 1 :]
    is_running = pad in (_Padding(low=size - 1), _Padding(high=size - 1))
    if not is_running or size < shape_of(op.operands[0])[dim] or set(others) - {_Padding()}:
        return None
    return scan_of(op, dim, reverse=pad.high > 0)


def _rewrite_reduce(op: ir.Operation) -> Values | None:
    """Covers the two reductions that jaxlib's pass leaves: in a wider type, and over no dims."""
    _promote_operands(op)
    if dims := integers_attribute(op, "dimensions"):
        # Elements combine in the order of their indices, but the pass nests its loops as listed.
        op.attributes["dimensions"] = build.i64_array(sorted(dims))
        # StableHLO leaves the grouping open. The pass copies this to its result.
        op.attributes[_ASSOCIATIVE] = ir.UnitAttr.get()
        return None
    return list(op.operands)[: len(op.results)]


def _promote_operands(reduction: ir.Operation) -> None:
    """Converts the inputs and initial values to the types in which the region computes."""
    elements = [element_of(result) for result in reduction.results]
    for position, element in enumerate(elements * 2):
        reduction.operands[position] = build.convert(reduction.operands[position], element)


def _rewrite_select_and_scatter(op: ir.Operation) -> Values:
    """Each window selects an offset; then each element collects from the windows that chose it."""
    window = _window_of(op)
    padding = _padding_of(op, "base_dilations", len(window.sizes))
    offset_type = build.tensor_type([math.prod(window.shape)], integer_type(32))
    numbers = build.value("stablehlo.iota", [], offset_type, iota_dimension=build.i64(0))
    offsets = build.reshape(numbers, window.shape)
    selected = _select_offsets(op, window, padding, offsets)
    return _collect_from_windows(op, window, padding, offsets, selected)


def _select_offsets(
    op: ir.Operation, window: _Window, padding: Sequence[_Padding], offsets: Value
) -> Value:
    """Returns the offset that each window selects, which is never one in the padding."""
    operand, source, _ = op.operands
    zero = build.constant(0, element_of(operand))
    false, true = (build.constant(number, integer_type(1)) for number in (0, 1))

    def consider(elements: Values) -> Values:
        candidate, is_real, offset, best, best_offset = elements
        (prefers_best,) = inline_block(body_of(op, 0), [best, candidate])
        has_best = build.compare("NE", best_offset, _offset_constant(_NO_OFFSET))
        keeps = build.binary("and", has_best, prefers_best)
        takes = build.compare("GT", is_real, keeps)
        return [build.select(takes, candidate, best), build.select(takes, offset, best_offset)]

    _, selected = window.reduce(
        [_pad(operand, zero, padding), _pad(build.fill(true, shape_of(operand)), false, padding)],
        offsets,
        [build.fill(each, shape_of(source)) for each in (zero, _offset_constant(_NO_OFFSET))],
        consider,
    )
    return selected


def _collect_from_windows(
    op: ir.Operation,
    window: _Window,
    padding: Sequence[_Padding],
    offsets: Value,
    selected: Value,
) -> Values:
    """Combines into each element the source values of the windows that selected it.

    The windows' values are spread out to where those windows start. Then the windows that cover
    an element form a window themselves, in which the offsets run backwards.
    """
    _, source, initial = op.operands
    source, initial = (build.convert(each, element_of(op.result)) for each in (source, initial))
    shape = shape_of(op.result)
    spread = [
        _Padding(size - 1 - pad.low, extent + pad.low - (count - 1) * stride - 1, stride - 1)
        for extent, count, size, stride, pad in zip(
            shape, shape_of(source), window.sizes, window.strides, padding, strict=True
        )
    ]

    def collect(elements: Values) -> Values:
        update, selected_offset, backward_offset, total = elements
        last = _offset_constant(math.prod(window.shape) - 1)
        is_selected = build.compare(
            "EQ", selected_offset, build.binary("subtract", last, backward_offset)
        )
        (combined,) = inline_block(body_of(op, 1), [total, update])
        return [build.select(is_selected, combined, total)]

    ones = [1] * len(shape)
    return _Window(window.sizes, ones, ones).reduce(
        [_pad(source, initial, spread), _pad(selected, _offset_constant(_NO_OFFSET), spread)],
        offsets,
        [build.fill(initial, shape)],
        collect,
    )


def _offset_constant(number: int) -> Value:
    return build.constant(number, integer_type(32))


def _rewrite_convolution(op: ir.Operation) -> Values:
    numbers = stablehlo.ConvDimensionNumbers(op.attributes["dimension_numbers"])
    image = _padded_image(op, numbers.input_spatial_dimensions)
    kernel = _oriented_kernel(op, numbers.kernel_spatial_dimensions)
    feature_groups = integer_attribute(op, "feature_group_count")
    groups = feature_groups * integer_attribute(op, "batch_group_count")  # One of them is 1.

    # The loops are the result's dims, the group if any, the window's dims and the input feature.
    rank = len(shape_of(op.result))
    parallel = rank + (groups > 1)
    positions = build.loop_indices(rank)
    *offsets, input_feature = build.loop_indices(rank - 1, first=parallel)
    image_indices = {
        numbers.input_batch_dimension: positions[numbers.output_batch_dimension],
        numbers.input_feature_dimension: input_feature,
    }
    kernel_indices = {
        numbers.kernel_output_feature_dimension: positions[numbers.output_feature_dimension],
        numbers.kernel_input_feature_dimension: input_feature,
    }
    strides, dilations = (_factors(op, key, rank - 2) for key in ("window_strides", "rhs_dilation"))
    for dim, offset in enumerate(offsets):
        position = positions[numbers.output_spatial_dimensions[dim]]
        index = position * strides[dim] + offset * dilations[dim]
        image_indices[numbers.input_spatial_dimensions[dim]] = index
        kernel_indices[numbers.kernel_spatial_dimensions[dim]] = offset
    subscripts = [
        [indices[dim] for dim in range(rank)] for indices in (image_indices, kernel_indices)
    ] + [positions]
    shapes = [shape_of(tensor) for tensor in (image, kernel, op.result)]

    if groups > 1:
        grouped_dims = [
            numbers.input_feature_dimension
            if feature_groups > 1
            else numbers.input_batch_dimension,
            numbers.kernel_output_feature_dimension,
            numbers.output_feature_dimension,
        ]
        for shape, indices, dim in zip(shapes, subscripts, grouped_dims, strict=True):
            shape[dim : dim + 1] = [groups, shape[dim] // groups]
            indices.insert(dim, ir.AffineDimExpr.get(rank))

    element = accumulator_type(op)
    (result,) = build.generic(
        [build.reshape(image, shapes[0]), build.reshape(kernel, shapes[1])],
        [build.fill(build.constant(0, element), shapes[2])],
        subscripts,
        parallel=parallel,
        reduced=rank - 1,
        body=_multiply_add,
        attributes=precision_of(op),
    )
    return [build.convert(build.reshape(result, shape_of(op.result)), element_of(op.result))]


def _padded_image(op: ir.Operation, spatial_dims: Sequence[int]) -> Value:
    image = op.operands[0]
    spatial = dict(
        zip(spatial_dims, _padding_of(op, "lhs_dilation", len(spatial_dims)), strict=True)
    )
    padding = [spatial.get(dim, _Padding()) for dim in range(len(shape_of(image)))]
    return _pad(image, build.constant(0, element_of(image)), padding)


def _oriented_kernel(op: ir.Operation, spatial_dims: Sequence[int]) -> Value:
    kernel: Value = op.operands[1]
    if "window_reversal" not in op.attributes:
        return kernel
    flags = ir.DenseBoolArrayAttr(op.attributes["window_reversal"])
    dims = [dim for dim, is_reversed in zip(spatial_dims, flags, strict=True) if is_reversed]
    return build.reverse(kernel, dims)


def _multiply_add(elements: Values) -> Values:
    lhs, rhs, total = elements
    lhs, rhs = (build.convert(factor, element_of(total)) for factor in (lhs, rhs))
    return [build.binary("add", total, build.binary("multiply", lhs, rhs))]


def _window_of(op: ir.Operation) -> _Window:
    rank = len(shape_of(op.operands[0]))
    return _Window(
        sizes=_factors(op, "window_dimensions", rank),
        strides=_factors(op, "window_strides", rank),
        dilations=_factors(op, "window_dilations", rank),
    )


def _padding_of(op: ir.Operation, dilation_name: str, rank: int) -> list[_Padding]:
    ends = [(0, 0)] * rank
    if rank and "padding" in op.attributes:
        ends = np.asarray(op.attributes["padding"]).tolist()
    dilations = _factors(op, dilation_name, rank)
    return [
        _Padding(low, high, dilation - 1)
        for (low, high), dilation in zip(ends, dilations, strict=True)
    ]


def _factors(op: ir.Operation, name: str, rank: int) -> list[int]:
    """Returns an attribute that has a number for each dim, and is all ones when absent."""
    return integers_attribute(op, name) if name in op.attributes else [1] * rank


def _pad(tensor: Value, fill: Value, padding: Sequence[_Padding]) -> Value:
    if all(pad == _Padding() for pad in padding):
        return tensor
    shape = shape_of(tensor)
    padded_shape = [
        pad.low + size + max(size - 1, 0) * pad.interior + pad.high
        for size, pad in zip(shape, padding, strict=True)
    ]
    if 0 in shape:
        return build.fill(fill, padded_shape)
    return build.value(
        "stablehlo.pad",
        [tensor, fill],
        build.tensor_type(padded_shape, element_of(tensor)),
        edge_padding_low=build.i64_array([pad.low for pad in padding]),
        edge_padding_high=build.i64_array([pad.high for pad in padding]),
        interior_padding=build.i64_array([pad.interior for pad in padding]),
    )


REWRITES: dict[str, Rewrite] = {
    "stablehlo.convolution": _rewrite_convolution,
    "stablehlo.reduce": _rewrite_reduce,
    "stablehlo.reduce_window": _rewrite_reduce_window,
    "stablehlo.select_and_scatter": _rewrite_select_and_scatter,
}
