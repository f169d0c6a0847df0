"""Restates the manual regions of programs that predate Shardy as Shardy's.

There, a region is a call whose operands and results pass through custom calls:

    @Sharding {tiles} -> @SPMDFullToShardShape -> call -> @Sharding -> @SPMDShardToFullShape {tiles}

Those name no axes, so the region is on a mesh with one axis, and the tilings are its sub-axes.
"""

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import sdy

from dtensor.importer import build, hlo_sharding
from dtensor.importer.attributes import Axis, SubAxis
from dtensor.importer.custom_calls import target_of
from dtensor.importer.grids import Grid
from dtensor.importer.loading import blaming
from dtensor.importer.locations import error_at
from dtensor.importer.rewriting import OpIndex, Value, integer_attribute, is_used, producer
from dtensor.importer.shardings import MeshMap
from dtensor.importer.tensor_types import shape_of

_CALL = "stablehlo.custom_call"
_ENTER, _LEAVE = "SPMDFullToShardShape", "SPMDShardToFullShape"
_BOUNDARIES = frozenset(
    {_ENTER, _LEAVE, "xla.sdy.GlobalToLocalShape", "xla.sdy.LocalToGlobalShape"}
)
_AXIS = "devices"


def restate_regions(ops: OpIndex) -> None:
    """Makes each region an `sdy.manual_computation`, and refuses any boundary that is left."""
    if not _boundaries(ops):
        return
    if "mhlo.num_partitions" in ops.root.attributes:
        mesh = Grid.of({_AXIS: integer_attribute(ops.root, "mhlo.num_partitions")})
        for call in ops.find({"func.call"}):
            _restate(call, mesh)
        ops.invalidate()
    for op in _boundaries(ops):
        raise error_at(
            op,
            f"cannot import '{target_of(op)}': a manual region must be an sdy.manual_computation, "
            "or one call that is manual over all devices",
        )


def _boundaries(ops: OpIndex) -> list[ir.Operation]:
    return [op for op in ops.find({_CALL}) if target_of(op) in _BOUNDARIES]


def _restate(call: ir.Operation, mesh: Grid) -> None:
    entries = [op for each in call.operands if (op := _maker(each, _ENTER)) and _is_manual(op)]
    sources = [op for each in entries if (op := _maker(each.operands[0], "Sharding"))]
    marks = [op for each in call.results if (op := _reader(each, "Sharding")) and _is_manual(op)]
    exits = [op for each in marks if (op := _reader(each.result, _LEAVE))]
    is_complete = (len(sources), len(exits)) == (len(call.operands), len(call.results))
    if not is_complete or not (sources or exits):
        return

    with ir.InsertionPoint(call), call.location:
        region = build.create(
            "sdy.manual_computation",
            [each.operands[0] for each in sources],
            [each.result.type for each in exits],
            1,
            in_shardings=_shardings(sources, mesh),
            out_shardings=_shardings(exits, mesh),
            manual_axes=sdy.ManualAxesAttr.get([ir.StringAttr.get(_AXIS)]),
        )
        body = build.add_block(region.regions[0], [each.type for each in call.operands])
        with ir.InsertionPoint(body):
            callee = call.attributes["callee"]
            inner = build.create(call.name, list(body.arguments), call.results.types, callee=callee)
            build.create("sdy.return", list(inner.results))
    for op, result in zip(exits, region.results, strict=True):
        op.result.replace_all_uses_with(result)
    for op in (*exits, *marks, call, *dict.fromkeys(entries), *dict.fromkeys(sources)):
        if not any(map(is_used, op.results)):
            op.erase()


def _maker(value: Value, target: str) -> ir.Operation | None:
    """Returns the custom call that makes `value`, if it has this target."""
    op = producer(value, _CALL)
    return op if op is not None and _is_conversion(op, target) else None


def _reader(value: Value, target: str) -> ir.Operation | None:
    """Returns the one op that reads `value`, if it is a custom call with this target."""
    users = [use.owner.operation for use in value.uses]
    is_call = len(users) == 1 and users[0].name == _CALL
    return users[0] if is_call and _is_conversion(users[0], target) else None


def _is_conversion(call: ir.Operation, target: str) -> bool:
    is_unary = len(call.operands) == len(call.results) == 1
    return is_unary and target_of(call) == target and hlo_sharding.ATTRIBUTE in call.attributes


def _is_manual(op: ir.Operation) -> bool:
    return op.attributes[hlo_sharding.ATTRIBUTE] == ir.StringAttr.get("{manual}")


def _shardings(ops: list[ir.Operation], mesh: Grid) -> ir.Attribute:
    """Returns the tiling of the result of each op as a sharding on `mesh`."""
    declared = sdy.MeshAttr.get([sdy.MeshAxisAttr.get(_AXIS, mesh.size)])
    shardings = []
    for op in ops:
        with blaming(op):
            (text,) = hlo_sharding.elements_of(op.attributes[hlo_sharding.ATTRIBUTE])
            tiling = hlo_sharding.parse(text, len(shape_of(op.result)))
            to_mesh = MeshMap((tiling and tiling.mesh) or mesh, mesh)
            if tiling is None or not to_mesh.covers(tiling.axis_lists):
                raise ValueError(f"cannot import a manual region with the sharding {text}")
        dims = [list(map(_reference, dim.axes)) for dim in to_mesh.restate(tiling).dims]
        closed = [sdy.DimensionShardingAttr.get(dim, is_closed=True) for dim in dims]
        shardings.append(sdy.TensorShardingAttr.get(declared, closed))
    return sdy.TensorShardingPerValueAttr.get(shardings)


def _reference(axis: Axis) -> ir.Attribute:
    if isinstance(axis, SubAxis):
        return sdy.AxisRefAttr.get(axis.name, sdy.SubAxisInfoAttr.get(axis.presize, axis.size))
    return sdy.AxisRefAttr.get(axis)
