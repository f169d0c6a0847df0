"""Removes tokens. In our IR, effects happen in the order of their ops."""

from jaxlib.mlir import ir

from dtensor.importer import build
from dtensor.importer.rewriting import Value, apply_rewrites, blocks_of, body_of, find_ops
from dtensor.importer.tensor_types import integer_type

JOINS = ("stablehlo.after_all", "stablehlo.create_token")
"""The ops that make a token and do nothing else."""


def is_token(type_: ir.Type) -> bool:
    """Tells whether this is StableHLO's type of tokens."""
    return not isinstance(type_, ir.ShapedType) and str(type_) == "!stablehlo.token"


def create() -> Value:
    """Emits a token that follows nothing."""
    return build.value("stablehlo.create_token", [], ir.Type.parse("!stablehlo.token"))


def _stand_in() -> Value:
    """Emits a boolean that stands for a token, and that nothing will read."""
    return build.constant(0, integer_type(1))


def remove_tokens(entry: ir.Operation) -> None:
    """Leaves the tokens out of the signature of `entry`, and makes booleans of all others.

    The ops with effects must have been made opaque. Loops and branches go on handing the booleans
    along, until the compiler finds that they are dead.
    """
    _remove_from_signature(entry)
    apply_rewrites(entry, dict.fromkeys(JOINS, lambda _: [_stand_in()]))
    boolean = build.tensor_type([], integer_type(1))
    for op in find_ops(entry):
        arguments = (argument for block in blocks_of(op) for argument in block.arguments)
        for value in (*op.results, *arguments):
            if is_token(value.type):
                value.set_type(boolean)


def _remove_from_signature(entry: ir.Operation) -> None:
    body = body_of(entry)
    signature = ir.FunctionType(ir.TypeAttr(entry.attributes["function_type"]).value)
    for position, type_ in reversed(list(enumerate(signature.inputs))):
        if is_token(type_):
            with ir.InsertionPoint.at_block_begin(body), entry.location:
                body.arguments[position].replace_all_uses_with(_stand_in())
            body.erase_argument(position)

    end = body.operations[len(body.operations) - 1].operation
    pairs = zip(end.operands, signature.results, strict=True)
    returned = [value for value, type_ in pairs if not is_token(type_)]
    with ir.InsertionPoint(end), end.location:
        build.create("func.return", returned)
    end.erase()

    flat = ir.FunctionType.get(body.arguments.types, [each.type for each in returned])
    entry.attributes["function_type"] = ir.TypeAttr.get(flat)
    for key, types in (("arg_attrs", signature.inputs), ("res_attrs", signature.results)):
        if key in entry.attributes:
            given = zip(ir.ArrayAttr(entry.attributes[key]), types, strict=True)
            kept = [attributes for attributes, type_ in given if not is_token(type_)]
            entry.attributes[key] = ir.ArrayAttr.get(kept)
