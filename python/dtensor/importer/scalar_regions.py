"""Clears tensors of rank 0 out of the regions that compute on elements."""

from collections.abc import Sequence

from jaxlib.mlir import ir

from dtensor.importer import build
from dtensor.importer.constants import complex_parts
from dtensor.importer.locations import error_at
from dtensor.importer.rewriting import (
    OpIndex,
    Value,
    Values,
    body_of,
    inline_block,
)
from dtensor.importer.tensor_types import element_of, shape_of

_REGION_OWNERS = frozenset({"dtensor.scan", "dtensor.scatter", "dtensor.sort", "linalg.generic"})
_SCAFFOLDING = frozenset(
    {"arith.constant", "tensor.cast", "tensor.empty", "tensor.extract", "tensor.from_elements"}
)


def scalarize_regions(ops: OpIndex) -> None:
    """Leaves only scalar arithmetic in reducers, comparators and the bodies of linalg ops."""
    for generic in ops.find({"linalg.generic"}):
        if generic.parent is not None and generic.parent.name in _REGION_OWNERS:
            ops.apply(generic, _inline_generic)
    scaffolding = ops.find(_SCAFFOLDING)
    _bypass(scaffolding)
    ops.invalidate()
    ops.erase_unused(scaffolding)


def _inline_generic(op: ir.Operation) -> Values:
    if any(shape_of(operand) for operand in op.operands):
        raise error_at(op, "cannot import a reducer or comparator that computes on arrays")
    elements = inline_block(body_of(op), [build.extract(operand) for operand in op.operands])
    return [build.wrap(element) for element in elements]


def _bypass(scaffolding: Sequence[ir.Operation]) -> None:
    """Redirects the users of casts that do nothing, and of elements that are known as scalars."""
    sources: dict[Value, ir.Operation] = {}
    for op in scaffolding:
        if op.name in ("arith.constant", "tensor.from_elements"):
            sources[op.result] = op
        elif op.name == "tensor.cast" and op.operands[0].type == op.result.type:
            op.result.replace_all_uses_with(op.operands[0])
        elif op.name == "tensor.extract" and len(op.operands) == 1 and op.operands[0] in sources:
            source = sources[op.operands[0]]
            with ir.InsertionPoint(op), op.location:
                element = source.operands[0] if source.operands else _scalar_constant(source)
            op.result.replace_all_uses_with(element)


def _scalar_constant(constant: ir.Operation) -> Value:
    """Returns the element of a constant tensor of rank 0."""
    element = element_of(constant.result)
    if isinstance(element, ir.ComplexType):
        pair = ir.ArrayAttr.get(complex_parts(constant))
        return build.value("complex.constant", [], element, value=pair)
    elements = constant.attributes["value"]
    if not isinstance(elements, ir.DenseElementsAttr):
        return build.extract(constant.result)
    return build.value("arith.constant", [], element, value=elements.get_splat_value())
