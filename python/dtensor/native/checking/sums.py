"""Bounds what another order of a long sum does to the results that depend on it.

XLA adds in a tree, so its own noise says little about a device that adds term by term.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from dtensor.importer.rewriting import (
    Value,
    body_of,
    find_ops,
    integer_attribute,
    integers_attribute,
    yielded_by,
)
from dtensor.importer.tensor_types import dtype_of, element_of, shape_of
from dtensor.native.checking.measures import is_float, limits_of

_ULPS_PER_ROOT = 4
"""The rounding errors of `n` terms add up to about the root of `n` ulps, times this at most."""
_ROUNDING_REDUCERS = frozenset({"stablehlo.add", "stablehlo.multiply"})


def reordering_errors(module: ir.Operation) -> list[float]:
    """Returns, for each result of `@main`, the relative error of the worst sum that feeds it.

    A loop, a branch or a call counts as one op, all of whose results depend on all that is in it.
    """
    symbols = ir.SymbolTable(module)
    errors: dict[Value, float] = {}

    @cache
    def worst_in(root: ir.Operation) -> float:
        worst = 0.0
        for op in find_ops(root):
            worst = max(worst, _error_of(op), *(errors.get(each, 0.0) for each in op.operands))
            if op.name in ("func.call", "stablehlo.composite"):
                name = op.attributes["callee" if op.name == "func.call" else "decomposition"]
                worst = max(worst, worst_in(symbols[ir.FlatSymbolRefAttr(name).value].operation))
        return worst

    body = body_of(symbols["main"].operation)
    for view in body.operations:
        errors.update(dict.fromkeys(view.results, worst_in(view.operation)))
    return [errors.get(result, 0.0) for result in yielded_by(body)]


def _error_of(op: ir.Operation) -> float:
    if op.name not in _TERMS or (op.regions and not find_ops(op, _ROUNDING_REDUCERS)):
        return 0.0
    dtype = dtype_of(element_of(op.results[0]))
    if not is_float(dtype):
        return 0.0
    # Floats of 16 bits are summed in `f32`.
    epsilon = min(float(limits_of(dtype).eps), float(np.finfo(np.float32).eps))
    return _ULPS_PER_ROOT * math.sqrt(_TERMS[op.name](op)) * epsilon


def _extent(tensor: Value, dims: list[int]) -> int:
    return math.prod(shape_of(tensor)[dim] for dim in dims)


def _terms_of_convolution(op: ir.Operation) -> int:
    numbers = stablehlo.ConvDimensionNumbers(op.attributes["dimension_numbers"])
    dims = [numbers.kernel_input_feature_dimension, *numbers.kernel_spatial_dimensions]
    return _extent(op.operands[1], dims)


def _terms_of_product(op: ir.Operation) -> int:
    numbers = stablehlo.DotDimensionNumbers(op.attributes["dot_dimension_numbers"])
    return _extent(op.operands[0], numbers.lhs_contracting_dimensions)


_TERMS: dict[str, Callable[[ir.Operation], int]] = {
    "chlo.scan": lambda op: _extent(op.operands[0], [integer_attribute(op, "dimension")]),
    "stablehlo.convolution": _terms_of_convolution,
    "stablehlo.dot_general": _terms_of_product,
    "stablehlo.reduce": lambda op: _extent(op.operands[0], integers_attribute(op, "dimensions")),
    "stablehlo.reduce_window": lambda op: math.prod(integers_attribute(op, "window_dimensions")),
}
