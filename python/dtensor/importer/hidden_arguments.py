"""Gives `@main` the arguments that stand for the large arrays that a JAX function closes over."""

from jaxlib.mlir import ir

from dtensor.importer.custom_calls import config_of, target_of
from dtensor.importer.exports import argument_attributes, update_signature
from dtensor.importer.locations import error_at
from dtensor.importer.rewriting import OpIndex, Value, Values, body_of

TYPES = "dtensor.hidden_arguments"
"""The attribute of a module that lists their types."""
TARGET = "dtensor.hidden_argument"
"""The custom call that returns the one whose position in that list is its `backend_config`."""


def name_of(position: int) -> str:
    """Returns what reports and errors call a hidden argument."""
    return f"captured[{position}]"


def add_hidden_arguments(ops: OpIndex, entry: ir.Operation) -> None:
    """Appends the arguments to `entry`, whose calls have been inlined, and reads them there."""
    listed = ops.root.attributes.get(TYPES)
    if listed is None:
        return
    if not isinstance(listed, ir.ArrayAttr) or not all(isinstance(t, ir.TypeAttr) for t in listed):
        raise error_at(ops.root, f"'{TYPES}' must be an array of types")
    body, empty = body_of(entry), ir.DictAttr.get({})
    own = argument_attributes(entry) or [empty] * len(body.arguments)
    hidden: dict[str, Value] = {}
    for position, each in enumerate(listed):
        name = ir.Location.name(name_of(position))
        hidden[str(position)] = body.add_argument(ir.TypeAttr(each).value, name)
    update_signature(entry, own + [empty] * len(hidden))

    def rewrite(call: ir.Operation) -> Values | None:
        if target_of(call) != TARGET:
            return None
        argument = hidden.get(config_of(call))
        if argument is None or call.results.types != [argument.type]:
            raise error_at(call, f"the custom call '{TARGET}' must return one of '{TYPES}'")
        return [argument]

    ops.rewrite({"stablehlo.custom_call": rewrite})
