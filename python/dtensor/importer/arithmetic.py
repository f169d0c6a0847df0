"""Restates the arithmetic that jaxlib's lowering to linalg would compute differently from XLA."""

from collections.abc import Callable
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from dtensor.importer import build
from dtensor.importer.rewriting import OpIndex, Rewrite, Value, Values
from dtensor.importer.tensor_types import (
    dtype_of,
    element_of,
    integer_limits,
    integer_type,
    is_bool,
    is_integer,
    is_unsigned,
    shape_of,
)

_LOGIC = {
    "stablehlo.add": "or",
    "stablehlo.maximum": "or",
    "stablehlo.minimum": "and",
    "stablehlo.multiply": "and",
}
_ALGORITHM_FIELDS: dict[str, Callable[[Any], ir.Attribute]] = {
    "lhs_precision_type": ir.TypeAttr.get,
    "rhs_precision_type": ir.TypeAttr.get,
    "accumulation_type": ir.TypeAttr.get,
    "lhs_component_count": build.i64,
    "rhs_component_count": build.i64,
    "num_primitive_operations": build.i64,
    "allow_imprecise_accumulation": ir.BoolAttr.get,
}


def accumulator_type(contraction: ir.Operation) -> ir.Type:
    """Returns the element type in which a product or convolution multiplies and adds.

    That is the result's type, unless converting to it would lose a part of a float or a complex
    operand, or make a boolean of an integer. Nothing is added in 8 bits or fewer.
    """
    result = element_of(contraction.result)
    operands = [element_of(each) for each in contraction.operands[:2]]
    floats = [part for part in map(_part_of, [result, *operands]) if isinstance(part, ir.FloatType)]
    if not floats:
        return integer_type(64) if is_bool(result) and any(map(is_integer, operands)) else result
    widest = max(floats, key=lambda each: each.width)
    if any(isinstance(each, ir.ComplexType) for each in operands):
        return ir.ComplexType.get(widest)
    mixes_half_types = any(each.width == widest.width and each != widest for each in floats)
    return ir.F32Type.get() if mixes_half_types or _is_small_float(widest) else widest


def _part_of(element_type: ir.Type) -> ir.Type:
    """Returns the type of the two parts of a complex number, and any other type as it is."""
    return element_type.element_type if isinstance(element_type, ir.ComplexType) else element_type


def _complex_to_real(name: str, tensor: Value) -> Value:
    """Emits `real`, `imag` or `abs`."""
    real_type = build.tensor_type(shape_of(tensor), _part_of(element_of(tensor)))
    return build.value(f"stablehlo.{name}", [tensor], real_type)


def precision_of(product: ir.Operation) -> dict[str, ir.Attribute]:
    """Returns the attributes that tell XLA how precisely to compute a product or convolution."""
    attributes: dict[str, ir.Attribute] = {}
    config = ir.ArrayAttr(product.attributes.get("precision_config") or ir.ArrayAttr.get([]))
    levels = [stablehlo.PrecisionAttr(each).value.lower() for each in config]
    if set(levels) - {"default"}:
        attributes["dtensor.precision"] = ir.ArrayAttr.get(list(map(ir.StringAttr.get, levels)))
    if "algorithm" in product.attributes:
        algorithm = stablehlo.DotAlgorithm(product.attributes["algorithm"])
        attributes["dtensor.algorithm"] = ir.DictAttr.get(
            {field: wrap(getattr(algorithm, field)) for field, wrap in _ALGORITHM_FIELDS.items()}
        )
    return attributes


def _rewrite_dot_general(op: ir.Operation) -> Values | None:
    """Linalg converts operands to the result's type as signed numbers, and never to complex.

    jaxlib's pass drops the precision, but copies the attributes that it does not know.
    """
    result, precision = element_of(op.result), precision_of(op)
    accumulator = accumulator_type(op)
    if not precision and all(element_of(each) == result == accumulator for each in op.operands):
        return None
    operands = [
        each if _widens_implicitly(each, accumulator) else build.convert(each, accumulator)
        for each in op.operands
    ]
    product = build.value(
        op.name,
        operands,
        build.tensor_type(shape_of(op.result), accumulator),
        dot_dimension_numbers=op.attributes["dot_dimension_numbers"],
        **precision,
    )
    return [_convert(product, result)]


def _widens_implicitly(operand: Value, accumulator: ir.Type) -> bool:
    element = element_of(operand)
    if isinstance(element, ir.FloatType):
        return isinstance(accumulator, ir.FloatType)
    return is_integer(element) and not is_unsigned(element) and is_integer(accumulator)


def _rewrite_convert(op: ir.Operation) -> Values:
    return [_convert(op.operands[0], element_of(op.result))]


def _convert(tensor: Value, target: ir.Type) -> Value:
    """Converts as XLA does: a float that is out of an integer's range is not undefined."""
    source = element_of(tensor)
    if isinstance(source, ir.ComplexType) and is_integer(target):
        return _convert(_complex_to_real("real", tensor), target)
    if isinstance(source, ir.FloatType) and is_integer(target):
        return build.elementwise([tensor], [target], lambda numbers: [_saturate(target, *numbers)])[
            0
        ]
    if source != target and _is_small_float(source) and _is_small_float(target):
        tensor = build.convert(tensor, ir.F32Type.get())
    return build.convert(tensor, target)


def _is_small_float(element_type: ir.Type) -> bool:
    return isinstance(element_type, ir.FloatType) and element_type.width <= 8


def _saturate(target: ir.Type, number: Value) -> Value:
    """Converts a float to the nearest integer towards zero that `target` has, and NaN to zero."""
    if ir.FloatType(element_of(number)).width < 32:
        number = build.convert(number, ir.F32Type.get())
    source = element_of(number)
    limits = integer_limits(dtype_of(target))
    # Both thresholds are zero or a power of two, so they are exact as floats.
    is_low = build.compare("LE", number, build.constant(limits.min, source))
    is_high = build.compare("GE", number, build.constant(limits.max + 1, source))
    result = build.convert(number, target)
    result = build.select(is_low, build.constant(limits.min, target), result)
    result = build.select(is_high, build.constant(limits.max, target), result)
    return build.select(build.compare("NE", number, number), build.constant(0, target), result)


def _rewrite_bitcast(op: ir.Operation) -> Values | None:
    """jaxlib's pass crashes on complex numbers, which can be cast only to other complex numbers."""
    operand, element = op.operands[0], element_of(op.result)
    if element_of(operand) == element:
        return [operand]
    if not isinstance(element, ir.ComplexType):
        return None
    shape, part = shape_of(operand), element.element_type
    halves = [
        build.reshape(_complex_to_real(name, operand), [*shape, 1]) for name in ("real", "imag")
    ]
    shape = shape_of(op.result)
    pairs = build.concatenate(halves, len(shape_of(operand)))
    pairs = build.value(op.name, [pairs], build.tensor_type([*shape, 2], part))

    def half(index: int) -> Value:
        column = build.value(
            "stablehlo.slice",
            [pairs],
            build.tensor_type([*shape, 1], part),
            start_indices=build.i64_array([0] * len(shape) + [index]),
            limit_indices=build.i64_array([*shape, index + 1]),
            strides=build.i64_array([1] * (len(shape) + 1)),
        )
        return build.reshape(column, shape)

    return [build.value("stablehlo.complex", [half(0), half(1)], op.result.type)]


def _rewrite_log1p(op: ir.Operation) -> Values | None:
    """Upstream's expansion for complex numbers cancels near -1, where adding 1 is exact."""
    element = element_of(op.result)
    if not isinstance(element, ir.ComplexType):
        return None

    def log1p(numbers: Values) -> Values:
        shifted = build.binary("add", numbers[0], build.constant(1, element))
        distance = _complex_to_real("abs", shifted)
        twice = build.binary("add", distance, distance)
        is_near = build.compare("LT", twice, build.constant(1, element.element_type))
        near_pole = build.value("stablehlo.log", [shifted], shifted.type)
        return [build.select(is_near, near_pole, build.value(op.name, numbers, shifted.type))]

    return build.elementwise(list(op.operands), [element], log1p)


def _rewrite_as_logic(op: ir.Operation) -> Values:
    """On booleans, StableHLO's arithmetic is logic and not arithmetic modulo 2."""
    return [build.binary(_LOGIC[op.name], *op.operands)]


def _rewrite_constant(op: ir.Operation) -> Values | None:
    """Holds booleans as bytes, since jaxlib and LLVM 22 print large `i1` arrays differently."""
    if not is_bool(element_of(op.result)):
        return None
    elements = op.attributes["value"]
    if not isinstance(elements, ir.DenseElementsAttr) or elements.is_splat:
        return None
    shape = shape_of(op.result)
    as_bytes = ir.DenseElementsAttr.get(np.asarray(elements).astype(np.int8).data)
    numbers = build.value(op.name, [], build.tensor_type(shape, integer_type(8)), value=as_bytes)
    return [build.convert(numbers, element_of(op.result))]


REWRITES: dict[str, Rewrite] = {
    "stablehlo.bitcast_convert": _rewrite_bitcast,
    "stablehlo.constant": _rewrite_constant,
    "stablehlo.convert": _rewrite_convert,
    "stablehlo.dot_general": _rewrite_dot_general,
    "stablehlo.log_plus_one": _rewrite_log1p,
}


def correct(ops: OpIndex) -> None:
    """Restates all such ops."""
    on_booleans = [op for op in ops.find(_LOGIC) if is_bool(element_of(op.result))]
    ops.rewrite(REWRITES)
    for op in on_booleans:
        ops.apply(op, _rewrite_as_logic)
