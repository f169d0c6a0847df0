"""Flattens tuples, which modules converted from XLA's HLO use to pass several values."""

from collections.abc import Iterator

from jaxlib.mlir import ir

from dtensor.importer import build
from dtensor.importer.rewriting import (
    OpIndex,
    Value,
    Values,
    body_of,
    integer_attribute,
    producer,
)


def flatten_tuples(ops: OpIndex, entry: ir.Operation) -> None:
    """Makes each leaf of a tuple an argument or result, and reads elements where they are made."""
    signature = ir.FunctionType(ir.TypeAttr(entry.attributes["function_type"]).value)
    if any(isinstance(each, ir.TupleType) for each in (*signature.inputs, *signature.results)):
        _flatten_signature(entry, signature)
        ops.invalidate()
    ops.rewrite({"stablehlo.get_tuple_element": _rewrite_element})
    ops.erase_unused(ops.find({"stablehlo.tuple"}))


def _flatten_signature(entry: ir.Operation, signature: ir.FunctionType) -> None:
    body = body_of(entry)

    def assemble(type_: ir.Type, location: ir.Location) -> Value:
        if not isinstance(type_, ir.TupleType):
            return body.add_argument(type_, location)
        parts = [assemble(part, location) for part in _parts(type_)]
        return build.value("stablehlo.tuple", parts, type_)

    with ir.InsertionPoint.at_block_begin(body), entry.location:
        for _ in signature.inputs:
            old = body.arguments[0]
            old.replace_all_uses_with(assemble(old.type, old.location))
            body.erase_argument(0)

    terminator = body.operations[len(body.operations) - 1].operation
    with ir.InsertionPoint(terminator), terminator.location:
        results = [leaf for result in terminator.operands for leaf in _leaves(result)]
        build.create("func.return", results)
    terminator.erase()

    flat = ir.FunctionType.get(body.arguments.types, [result.type for result in results])
    entry.attributes["function_type"] = ir.TypeAttr.get(flat)
    _spread_attributes(entry, "arg_attrs", signature.inputs)
    _spread_attributes(entry, "res_attrs", signature.results)


def _spread_attributes(entry: ir.Operation, key: str, types: list[ir.Type]) -> None:
    """Keeps the attributes of tensors. Those of a tuple do not describe any one of its leaves."""

    def spread(type_: ir.Type, attributes: ir.Attribute) -> Iterator[ir.Attribute]:
        if isinstance(type_, ir.TupleType):
            for part in _parts(type_):
                yield from spread(part, ir.DictAttr.get({}))
        else:
            yield attributes

    if key in entry.attributes:
        lists = map(spread, types, ir.ArrayAttr(entry.attributes[key]))
        entry.attributes[key] = ir.ArrayAttr.get([each for group in lists for each in group])


def _parts(type_: ir.TupleType) -> list[ir.Type]:
    return [type_.get_type(position) for position in range(type_.num_types)]


def _leaves(value: Value) -> Iterator[Value]:
    if not isinstance(value.type, ir.TupleType):
        yield value
        return
    for position, part in enumerate(_parts(value.type)):
        index = ir.IntegerAttr.get(ir.IntegerType.get_signless(32), position)
        yield from _leaves(build.value("stablehlo.get_tuple_element", [value], part, index=index))


def _rewrite_element(op: ir.Operation) -> Values | None:
    source = producer(op.operands[0], "stablehlo.tuple")
    return None if source is None else [source.operands[integer_attribute(op, "index")]]
