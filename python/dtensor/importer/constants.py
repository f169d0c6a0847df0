"""Evaluates the values that do not depend on the program's arguments, such as static indices.

An array here has the rank of its tensor, but size 1 in any dim along which it is known not to
vary. So a grid of indices costs no more than its rows and columns.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from dtensor.importer.rewriting import (
    OpIndex,
    Value,
    Values,
    integer_attribute,
    integers_attribute,
    producer,
)
from dtensor.importer.tensor_types import dtype_of, element_of, is_bool, is_integer, shape_of

Array = np.ndarray[Any, Any]
_Rule = Callable[[ir.Operation, Sequence[Array]], Array]

MOST_ELEMENTS = 1 << 22
"""Of an array that `evaluate` computes."""
_DEEPEST = 64
_COMPARISONS = {
    "EQ": np.equal,
    "NE": np.not_equal,
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
}


class _UnknownError(Exception):
    """A value is not constant, or costs too much to evaluate."""


def evaluate(tensor: Value) -> Array | None:
    """Returns an array that broadcasts to the value of `tensor`, if that is known.

    Integers and booleans are computed. Floats are only moved about, since NumPy rounds differently.
    """
    known: dict[Value, Array] = {}

    def visit(value: Value, depth: int) -> Array:
        if value not in known:
            if isinstance(value.owner, ir.Block) or depth > _DEEPEST:
                raise _UnknownError
            op = value.owner.operation
            if op.name not in _RULES:
                raise _UnknownError
            operands = [visit(operand, depth + 1) for operand in op.operands]
            known[value] = np.asarray(_RULES[op.name](op, operands))
        return known[value]

    try:
        with np.errstate(over="ignore"):
            return visit(tensor, 0)
    except _UnknownError:
        return None


def evaluate_integer(tensor: Value) -> int | None:
    """Returns the value of an integer tensor of rank 0, if it is known."""
    array = evaluate(tensor)
    return None if array is None else int(array)


def erase_unused_expressions(ops: OpIndex) -> None:
    """Erases what `evaluate` has made needless: the ops that it knows and that nothing reads."""
    ops.erase_unused([op for op in ops.find(_RULES) if "dtensor.group" not in op.attributes])


def fold_broadcast(op: ir.Operation) -> Values | None:
    """Makes the broadcast of a number a constant, which elementwise ops then take as a scalar."""
    source = producer(op.operands[0], "stablehlo.constant")
    if source is None or isinstance(element_of(op.result), ir.ComplexType):
        return None
    elements = source.attributes["value"]
    if not isinstance(elements, ir.DenseElementsAttr) or not elements.is_splat:
        return None
    splat = ir.DenseElementsAttr.get_splat(op.result.type, elements.get_splat_value())
    return [ir.Operation.create(source.name, [op.result.type], attributes={"value": splat}).result]


def complex_parts(constant: ir.Operation) -> list[ir.FloatAttr]:
    """Returns the real and imaginary parts of a complex constant of rank 0."""
    # The bindings cannot return a complex attribute, which prints as `dense<(re,im)>`.
    text = str(constant.get_asm(use_local_scope=True))
    parts = text.partition("(")[2].partition(")")[0].split(",")
    part_type = ir.ComplexType(element_of(constant.result)).element_type
    return [ir.FloatAttr(ir.Attribute.parse(f"{part} : {part_type}")) for part in parts]


def _afford(shape: Sequence[int]) -> None:
    if math.prod(shape) > MOST_ELEMENTS:
        raise _UnknownError


def _constant(op: ir.Operation, _: Sequence[Array]) -> Array:
    element = element_of(op.result)
    if isinstance(element, ir.ComplexType):
        if shape_of(op.result):
            raise _UnknownError
        real, imaginary = (part.value for part in complex_parts(op))
        return np.array(complex(real, imaginary), dtype_of(element))
    elements = op.attributes["value"]
    if not isinstance(elements, ir.DenseElementsAttr):
        raise _UnknownError
    if isinstance(element, ir.FloatType) and elements.is_splat:  # NumPy cannot view a `bf16`.
        number = ir.FloatAttr(elements.get_splat_value()).value
        return np.full([1] * len(shape_of(op.result)), number, dtype_of(element))
    if isinstance(element, ir.FloatType) or dtype_of(element).kind not in "biu":
        raise _UnknownError
    array = np.asarray(elements)
    return np.array(array[(slice(1),) * array.ndim] if elements.is_splat else array)


def _iota(op: ir.Operation, _: Sequence[Array]) -> Array:
    along = integer_attribute(op, "iota_dimension")
    shape = [size if dim == along else 1 for dim, size in enumerate(shape_of(op.result))]
    _afford(shape)
    if not is_integer(element_of(op.result)):
        raise _UnknownError
    return np.arange(shape[along]).astype(dtype_of(element_of(op.result))).reshape(shape)


def _broadcast(op: ir.Operation, operands: Sequence[Array]) -> Array:
    dims = integers_attribute(op, "broadcast_dimensions")
    new_dims = [dim for dim in range(len(shape_of(op.result))) if dim not in dims]
    return np.expand_dims(operands[0].transpose(np.argsort(dims)), new_dims)


def _reshape(op: ir.Operation, operands: Sequence[Array]) -> Array:
    old, new = shape_of(op.operands[0]), shape_of(op.result)
    if [size for size in old if size != 1] == [size for size in new if size != 1]:
        held = (held for held, size in zip(operands[0].shape, old, strict=True) if size != 1)
        return operands[0].reshape([1 if size == 1 else next(held) for size in new])
    _afford(old)
    return np.broadcast_to(operands[0], old).reshape(new)


def _reverse(op: ir.Operation, operands: Sequence[Array]) -> Array:
    return np.flip(operands[0], tuple(integers_attribute(op, "dimensions")))


def _slice(op: ir.Operation, operands: Sequence[Array]) -> Array:
    bounds = (integers_attribute(op, key) for key in ("start_indices", "limit_indices", "strides"))
    ranges = zip(map(slice, *bounds), operands[0].shape, strict=True)
    return operands[0][tuple(slice(None) if held == 1 else each for each, held in ranges)]


def _concatenate(op: ir.Operation, operands: Sequence[Array]) -> Array:
    dim = integer_attribute(op, "dim" if op.name == "tensor.concat" else "dimension")
    shape = [max(held) for held in zip(*(part.shape for part in operands), strict=True)]

    def with_size(tensor: Value) -> list[int]:
        return [*shape[:dim], shape_of(tensor)[dim], *shape[dim + 1 :]]

    _afford(with_size(op.result))
    parts = map(np.broadcast_to, operands, map(with_size, op.operands))
    return np.concatenate(list(parts), dim)


def _convert(op: ir.Operation, operands: Sequence[Array]) -> Array:
    source, target = element_of(op.operands[0]), element_of(op.result)
    if source != target and not all(is_integer(each) or is_bool(each) for each in (source, target)):
        raise _UnknownError
    return operands[0].astype(dtype_of(target))


def _compare(op: ir.Operation, operands: Sequence[Array]) -> Array:
    direction = stablehlo.ComparisonDirectionAttr(op.attributes["comparison_direction"]).value
    return _elementwise(_COMPARISONS[direction])(op, operands)


def _remainder(lhs: Array, rhs: Array) -> Array:
    if not rhs.all():
        raise _UnknownError
    return np.asarray(np.fmod(lhs, rhs))


def _elementwise(function: Callable[..., Any]) -> _Rule:
    def rule(_: ir.Operation, operands: Sequence[Array]) -> Array:
        if any(operand.dtype.kind not in "biu" for operand in operands):
            raise _UnknownError
        _afford(np.broadcast_shapes(*(operand.shape for operand in operands)))
        return np.asarray(function(*operands))

    return rule


_RULES: dict[str, _Rule] = {
    "dtensor.layout": lambda _, operands: operands[0],
    "stablehlo.abs": _elementwise(np.abs),
    "stablehlo.add": _elementwise(np.add),
    "stablehlo.and": _elementwise(np.bitwise_and),
    "stablehlo.broadcast_in_dim": _broadcast,
    "stablehlo.clamp": _elementwise(lambda low, x, high: np.minimum(np.maximum(x, low), high)),
    "stablehlo.compare": _compare,
    "stablehlo.concatenate": _concatenate,
    "stablehlo.constant": _constant,
    "stablehlo.convert": _convert,
    "stablehlo.divide": _elementwise(lambda lhs, rhs: (lhs - _remainder(lhs, rhs)) // rhs),
    "stablehlo.iota": _iota,
    "stablehlo.maximum": _elementwise(np.maximum),
    "stablehlo.minimum": _elementwise(np.minimum),
    "stablehlo.multiply": _elementwise(np.multiply),
    "stablehlo.negate": _elementwise(np.negative),
    "stablehlo.not": _elementwise(np.invert),
    "stablehlo.or": _elementwise(np.bitwise_or),
    "stablehlo.remainder": _elementwise(_remainder),
    "stablehlo.reshape": _reshape,
    "stablehlo.reverse": _reverse,
    "stablehlo.select": _elementwise(np.where),
    "stablehlo.sign": _elementwise(np.sign),
    "stablehlo.slice": _slice,
    "stablehlo.subtract": _elementwise(np.subtract),
    "stablehlo.transpose": lambda op, xs: xs[0].transpose(integers_attribute(op, "permutation")),
    "stablehlo.xor": _elementwise(np.bitwise_xor),
    "tensor.concat": _concatenate,
}
