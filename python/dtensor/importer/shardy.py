"""Reads Shardy's meshes and shardings, and reduces its ops to those that say where a value is."""

from collections.abc import Mapping, Sequence
from functools import cache

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import sdy

from dtensor.importer import build, hlo_regions, hlo_sharding
from dtensor.importer.attributes import Axis, SubAxis
from dtensor.importer.grids import Grid
from dtensor.importer.loading import blaming
from dtensor.importer.rewriting import (
    OpIndex,
    Rewrite,
    Value,
    Values,
    body_of,
    inline_block,
)
from dtensor.importer.shardings import DimSharding, Sharding

ATTRIBUTE = "sdy.sharding"

REWRITES: dict[str, Rewrite] = {"sdy.mesh": lambda _: []}
"""Drops the meshes, once every sharding has been translated."""

_RULE = "sdy.sharding_rule"
_CALLEES = {"func.call": "callee", "stablehlo.composite": "decomposition"}


def declared_meshes(module: ir.Operation) -> dict[str, Grid | None]:
    """Returns each `sdy.mesh` by its symbol, or `None` for one that has no devices."""
    return {
        ir.StringAttr(op.attributes["sym_name"]).value: _grid(op.attributes["mesh"])
        for op in body_of(module).operations
        if op.operation.name == "sdy.mesh"
    }


def read_sharding(attribute: ir.Attribute, declared: Mapping[str, Grid | None]) -> Sharding:
    """Returns what the sharding of one value says."""
    sharding = sdy.TensorShardingAttr(attribute)
    mesh = sharding.mesh_or_ref
    return Sharding(
        declared[mesh.value] if isinstance(mesh, ir.FlatSymbolRefAttr) else _grid(mesh),
        tuple(map(_dim, sharding.dimension_shardings)),
        summed=tuple(map(_axis, sharding.unreduced_axes)),
        replicated=tuple(map(_axis, sharding.replicated_axes)),
    )


def shardings_in(op: ir.Operation, name: str) -> list[ir.Attribute]:
    """Returns the sharding of each value in a list of them, which `op` need not have."""
    if name not in op.attributes:
        return []
    return list(sdy.TensorShardingPerValueAttr(op.attributes[name]).shardings)


def _grid(attribute: ir.Attribute) -> Grid | None:
    mesh = sdy.MeshAttr(attribute)
    axes = {axis.name: axis.size for axis in map(sdy.MeshAxisAttr, mesh.axes)}
    return Grid.of(axes, mesh.device_ids) if axes or mesh.device_ids else None


def _dim(attribute: ir.Attribute) -> DimSharding:
    dim = sdy.DimensionShardingAttr(attribute)
    return DimSharding(tuple(map(_axis, dim.axes)), not dim.is_closed, dim.priority or 0)


def _axis(attribute: ir.Attribute) -> Axis:
    axis = sdy.AxisRefAttr(attribute)
    if axis.sub_axis_info is None:
        return str(axis.name)
    part = sdy.SubAxisInfoAttr(axis.sub_axis_info)
    return SubAxis(axis.name, part.pre_size, part.size)


def normalize(ops: OpIndex) -> None:
    """Leaves only those of Shardy's ops and attributes that say where a value is.

    The shardings of calls and of their callees become constraints, so that they outlive inlining.
    """
    hlo_regions.restate_regions(ops)
    symbols = ir.SymbolTable(ops.root)

    @cache
    def signature(callee: str) -> tuple[list[ir.Attribute | None], list[ir.Attribute | None]]:
        function = symbols[callee].operation
        return _in_signature(function, "arg_attrs"), _in_signature(function, "res_attrs")

    for op in ops.find():
        # The rule of a custom call is all that is known of it. Other ops have rules of our own.
        if _RULE in op.attributes and op.name != "stablehlo.custom_call":
            del op.attributes[_RULE]
    for call in ops.find(_CALLEES):
        callee = ir.FlatSymbolRefAttr(call.attributes[_CALLEES[call.name]]).value
        if _constrain_call(call, *signature(callee)):
            ops.invalidate()
    rewrites = {
        "sdy.constant": _rewrite_constant,
        "sdy.data_flow_edge": _rewrite_edge,
        "sdy.func_data_flow_edge": _rewrite_edge,
        "sdy.named_computation": inline_computation,
    }
    ops.rewrite(rewrites)


def inline_computation(op: ir.Operation) -> Values:
    """The rewrite of a computation whose body has the types of its operands and results."""
    arguments = _constrained(list(op.operands), shardings_in(op, "in_shardings"))
    return _constrained(inline_block(body_of(op), arguments), shardings_in(op, "out_shardings"))


def _rewrite_constant(op: ir.Operation) -> Values:
    constant = build.value("stablehlo.constant", [], op.result.type, value=op.attributes["value"])
    return _constrained([constant], shardings_in(op, ATTRIBUTE))


def _rewrite_edge(op: ir.Operation) -> Values:
    own = [op.attributes["sharding"]] if "sharding" in op.attributes else []
    return _constrained([op.operands[0]], own or shardings_in(op, ATTRIBUTE))


def _in_signature(function: ir.Operation, key: str) -> list[ir.Attribute | None]:
    """Returns the sharding of each argument or result, or an empty list if none has one."""
    if key not in function.attributes:
        return []
    shardings = [
        next((each[name] for name in (ATTRIBUTE, hlo_sharding.ATTRIBUTE) if name in each), None)
        for each in map(ir.DictAttr, ir.ArrayAttr(function.attributes[key]))
    ]
    return shardings if any(each is not None for each in shardings) else []


def _constrain_call(
    call: ir.Operation,
    arguments: Sequence[ir.Attribute | None],
    results: Sequence[ir.Attribute | None],
) -> bool:
    """Puts constraints around a call, its callee's and then its own, and tells if there are any."""
    own = shardings_in(call, ATTRIBUTE)
    if not own and hlo_sharding.ATTRIBUTE in call.attributes:
        with blaming(call):
            elements = hlo_sharding.elements_of(call.attributes[hlo_sharding.ATTRIBUTE])
        own = list(map(ir.StringAttr.get, elements))
    if arguments:
        with ir.InsertionPoint(call), call.location:
            for position, operand in enumerate(_constrained(list(call.operands), arguments)):
                call.operands[position] = operand
    if results or own:
        uses = [[(use.owner, use.operand_number) for use in each.uses] for each in call.results]
        with ir.InsertionPoint.after(call), call.location:
            values = _constrained(_constrained(list(call.results), results), own)
        for value, users in zip(values, uses, strict=True):
            for user, position in users:
                user.operands[position] = value
    return bool(arguments or results or own)


def _constrained(values: Values, shardings: Sequence[ir.Attribute | None]) -> Values:
    """Emits a constraint on each tensor that has a sharding, be that Shardy's or XLA's."""

    def constrain(value: Value, sharding: ir.Attribute | None) -> Value:
        if sharding is None or not isinstance(value.type, ir.RankedTensorType):
            return value
        if not isinstance(sharding, ir.StringAttr):
            return build.value("sdy.sharding_constraint", [value], value.type, sharding=sharding)
        attributes = {
            "call_target_name": ir.StringAttr.get("Sharding"),
            hlo_sharding.ATTRIBUTE: sharding,
        }
        return build.value("stablehlo.custom_call", [value], value.type, **attributes)

    return list(map(constrain, values, shardings)) if len(values) == len(shardings) else values
