"""Translates the custom calls whose meaning is known."""

from jaxlib.mlir import ir

from dtensor.importer import build
from dtensor.importer.loading import parse_attribute
from dtensor.importer.locations import error_at
from dtensor.importer.rewriting import Rewrite, Value, Values
from dtensor.importer.tensor_types import element_of, shape_of


def target_of(call: ir.Operation) -> str:
    """Returns the name that a custom call calls."""
    return ir.StringAttr(call.attributes["call_target_name"]).value


def config_of(call: ir.Operation) -> str:
    """Returns the `backend_config` of a custom call, if it is a string."""
    config = call.attributes.get("backend_config")
    return config.value if isinstance(config, ir.StringAttr) else ""


def _rewrite_allocation(call: ir.Operation) -> Values:
    """Gives `lax.empty` the zeros that it has on the CPU, so that runs repeat."""
    return [
        build.fill(build.constant(0, element_of(result)), shape_of(result))
        for result in call.results
    ]


def _rewrite_copy_to_mesh(call: ir.Operation) -> Values:
    operand = _only_operand(call)
    layout = parse_attribute(config_of(call), "layout", call)
    return [build.value("dtensor.copy_to_mesh", [operand], operand.type, layout=layout)]


def _rewrite_copy_like(call: ir.Operation) -> Values:
    operands: Values = list(call.operands)
    if len(operands) != 2 or call.results.types != [operands[0].type]:
        raise error_at(
            call,
            "the custom call 'dtensor.copy_like' must return the type of the first of two operands",
        )
    return [build.value("dtensor.copy_like", operands, operands[0].type)]


def _rewrite_identity(call: ir.Operation) -> Values:
    return [_only_operand(call)]


def _only_operand(call: ir.Operation) -> Value:
    operands: Values = list(call.operands)
    if len(operands) != 1 or call.results.types != [operands[0].type]:
        raise error_at(
            call, f"the custom call '{target_of(call)}' must return the type of its one operand"
        )
    return operands[0]


PLACEMENTS: dict[str, Rewrite] = {
    "LayoutConstraint": _rewrite_identity,  # Asks for an order of the dims in memory.
    "Sharding": _rewrite_identity,  # Its sharding is an attribute like that of any other op.
    "annotate_device_placement": _rewrite_identity,  # Asks for a kind of memory.
    "dtensor.copy_like": _rewrite_copy_like,
    "dtensor.copy_to_mesh": _rewrite_copy_to_mesh,
}
"""The calls that return their first operand, and only say where it is to be."""

TARGETS: dict[str, Rewrite] = {"AllocateBuffer": _rewrite_allocation, **PLACEMENTS}

REWRITES: dict[str, Rewrite] = {
    "stablehlo.custom_call": lambda call: TARGETS[target_of(call)](call),
}
