"""Drops signedness from types, once every op has been chosen with it in mind."""

from functools import cache

from jaxlib.mlir import ir

from dtensor.importer import build
from dtensor.importer.rewriting import OpIndex, Value, blocks_of, forward_operands
from dtensor.importer.tensor_types import integer_type, is_unsigned


def make_signless(ops: OpIndex) -> None:
    """Makes every integer signless, and removes the casts that jaxlib's pass left."""
    signless = cache(_signless)
    for op in ops.find():
        values: list[Value] = list(op.results)
        if op.regions:
            values += [argument for block in blocks_of(op) for argument in block.arguments]
        for value in values:
            value.set_type(signless(value.type))
        if op.name == "func.func":
            old = ir.FunctionType(ir.TypeAttr(op.attributes["function_type"]).value)
            new = ir.FunctionType.get([*map(signless, old.inputs)], [*map(signless, old.results)])
            op.attributes["function_type"] = ir.TypeAttr.get(new)
    ops.rewrite({"builtin.unrealized_conversion_cast": forward_operands})


def _signless(type_: ir.Type) -> ir.Type:
    if isinstance(type_, ir.RankedTensorType):
        return build.tensor_type(type_.shape, _signless(type_.element_type))
    return integer_type(ir.IntegerType(type_).width) if is_unsigned(type_) else type_
