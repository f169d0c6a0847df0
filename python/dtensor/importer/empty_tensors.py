"""Removes the computations that make or read tensors with no elements."""

from jaxlib.mlir import ir

from dtensor.importer import build
from dtensor.importer.opaque import has_effect
from dtensor.importer.rewriting import OpIndex, Value, Values, find_ops
from dtensor.importer.tensor_types import element_of, shape_of


def remove_empty_computations(ops: OpIndex) -> None:
    """Replaces the StableHLO ops whose results are known because some tensor is empty."""
    for op in ops.find():
        if op.name.startswith("stablehlo.") and op.results:
            ops.apply(op, _known_results)


def _known_results(op: ir.Operation) -> Values | None:
    if all(map(_is_empty, op.results)) and not any(map(has_effect, find_ops(op))):
        return [build.empty(shape_of(result), element_of(result)) for result in op.results]
    operands = list(op.operands)
    count = len(op.results)
    match op.name:
        case "stablehlo.dot_general" | "stablehlo.convolution" if any(map(_is_empty, operands)):
            return _filled(op, [build.constant(0, element_of(op.result))])
        case "stablehlo.gather" if _is_empty(operands[0]):
            return _filled(op, [build.constant(0, element_of(op.result))])
        case "stablehlo.pad" | "stablehlo.reduce" if _is_empty(operands[0]):
            return _filled(op, operands[count:])
        case "stablehlo.select_and_scatter" if _is_empty(operands[1]):
            return _filled(op, operands[2:])
        case "stablehlo.dynamic_update_slice" if _is_empty(operands[1]):
            return operands[:1]
        case "stablehlo.scatter" if _is_empty(operands[-1]):
            return [
                build.convert(table, element_of(result))
                for table, result in zip(operands[:count], op.results, strict=True)
            ]
    return None


def _filled(op: ir.Operation, scalars: Values) -> Values:
    return [
        build.fill(build.convert(scalar, element_of(result)), shape_of(result))
        for scalar, result in zip(scalars, op.results, strict=True)
    ]


def _is_empty(tensor: Value) -> bool:
    return 0 in shape_of(tensor)
