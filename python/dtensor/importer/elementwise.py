"""Translates the commonest arithmetic to `arith` and `math` ops on whole tensors.

jaxlib's pass would make a `linalg.generic` of each, with a region, two ops in it and an empty
tensor. Most of a training step is such arithmetic, and every later stage takes time for each op.
"""

from functools import cache

from jaxlib.mlir import ir

from dtensor.importer.rewriting import OpIndex

_ON_FLOATS = {
    "stablehlo.add": "arith.addf",
    "stablehlo.divide": "arith.divf",
    "stablehlo.multiply": "arith.mulf",
    "stablehlo.negate": "arith.negf",
    "stablehlo.sqrt": "math.sqrt",
    "stablehlo.subtract": "arith.subf",
}


def translate(ops: OpIndex) -> None:
    """Replaces those ops on floats. Those of rank 0 stay, as a reducer's must become scalar."""
    is_eligible = cache(_is_array_of_floats)
    for op in ops.find(_ON_FLOATS):
        old = op.result
        if is_eligible(type_ := old.type):
            place = ir.InsertionPoint(op)
            new = ir.Operation.create(
                _ON_FLOATS[op.name], [type_], list(op.operands), loc=op.location, ip=place
            )
            old.replace_all_uses_with(new.operation.result)
            op.erase()
    ops.invalidate()


def _is_array_of_floats(type_: ir.RankedTensorType) -> bool:
    return type_.rank != 0 and isinstance(type_.element_type, ir.FloatType)
