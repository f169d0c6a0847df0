"""Translates StableHLO's collectives and device ids, which may only span manual axes."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from dtensor.importer import build
from dtensor.importer.attributes import name_of
from dtensor.importer.constants import evaluate_integer
from dtensor.importer.device_groups import DeviceGroups
from dtensor.importer.exchanges import Exchange, coordinate, look_up, zeros_like
from dtensor.importer.grids import Digit, Grid
from dtensor.importer.locations import error_at
from dtensor.importer.manual import Region, Regions
from dtensor.importer.rewriting import (
    OpIndex,
    Rewrite,
    Value,
    Values,
    apply_rewrite,
    body_of,
    integer_attribute,
    is_used,
    yielded_by,
)
from dtensor.importer.shardings import MeshMap
from dtensor.importer.tensor_types import element_of, is_bool, is_unsigned, shape_of

_PERMUTE = "stablehlo.collective_permute"
_BROADCAST = "stablehlo.collective_broadcast"
# With a channel, these list replicas and span all their partitions, unless they say otherwise.
_ACROSS_REPLICAS = frozenset(
    {"stablehlo.all_gather", "stablehlo.all_reduce", "stablehlo.reduce_scatter"}
)
_OF_BOOLEANS = {
    **dict.fromkeys(("add", "maximum", "or"), "any"),
    **dict.fromkeys(("and", "minimum", "multiply"), "all"),
}
_OF_COMPLEX = {"add": "sum", "multiply": "prod"}
_OF_UNSIGNED = {**_OF_COMPLEX, "maximum": "umax", "minimum": "umin"}
_OF_SIGNED = {**_OF_COMPLEX, "maximum": "max", "minimum": "min"}


def translate(ops: OpIndex, regions: Regions) -> None:
    """Replaces each collective, `partition_id` and `replica_id`."""
    translator = _Translator(ops.root, regions)
    rewrites: dict[str, Rewrite] = {
        **dict.fromkeys(_COLLECTIVES, translator.rewrite_collective),
        "stablehlo.partition_id": translator.rewrite_partition_id,
        "stablehlo.replica_id": translator.rewrite_replica_id,
    }
    ops.rewrite(rewrites)


class _Translator:
    def __init__(self, module: ir.Operation, regions: Regions) -> None:
        self._module = module
        self._regions = regions
        self._exchanges: dict[object, Exchange] = {}

    def rewrite_collective(self, op: ir.Operation) -> Values:
        exchange = self._exchange(op)

        def translated(operand: Value, result: Value) -> Value:
            if 0 in shape_of(result) or not exchange.groups.rows:
                return zeros_like(result)
            operand = build.convert(operand, element_of(result))  # A reducer may be wider.
            if not exchange.groups.line.axes:
                return operand
            return _COLLECTIVES[op.name](op, exchange, operand)

        results = list(map(translated, op.operands, op.results))
        if [each.type for each in results] != op.results.types:
            raise error_at(op, f"cannot import '{op.name}': its types do not suit its groups")
        return results

    def rewrite_replica_id(self, op: ir.Operation) -> Values:
        self._region(op)
        return [zeros_like(op.result)]

    def rewrite_partition_id(self, op: ir.Operation) -> Values:
        region = self._region(op)
        for user in {use.owner.operation for use in op.result.uses}:
            _read_digits(user, op.result, region)
        if not is_used(op.result) or region.mesh.size == 1:
            return [zeros_like(op.result)]
        axes = [axis for axis, size in region.mesh.sizes if size > 1]
        _require_manual(op, axes, region)
        position = coordinate(region.map, axes)
        device = look_up(region.mesh.devices, position) if region.mesh.devices else position
        return [build.convert(device, element_of(op.result))]

    def _region(self, op: ir.Operation) -> Region:
        """Returns the region around `op`. JAX makes none for axes of size 1."""
        if self._count("mhlo.num_replicas") not in (None, 1):
            raise error_at(op, f"cannot import '{op.name}' in a module with several replicas")
        if region := self._regions.around(op):
            return region
        if not (count := self._count("mhlo.num_partitions")):
            raise _outside(op)
        mesh = Grid.of({"devices": count})
        return Region(mesh, frozenset(), MeshMap(mesh, mesh))

    def _count(self, name: str) -> int | None:
        is_there = name in self._module.attributes
        return integer_attribute(self._module, name) if is_there else None

    def _exchange(self, op: ir.Operation) -> Exchange:
        region = self._region(op)
        table = op.attributes["source_target_pairs" if op.name == _PERMUTE else "replica_groups"]
        key = (region, table, op.name, _has_channel(op), "use_global_device_ids" in op.attributes)
        if key not in self._exchanges:
            try:
                groups = DeviceGroups.of(_device_ids(op, table, region.mesh), region.mesh)
            except ValueError as error:
                raise error_at(op, f"cannot import '{op.name}': {error}") from None
            _require_manual(op, list(groups.line.axes), region)
            if op.name not in (_PERMUTE, _BROADCAST) and not groups.is_partition:
                raise error_at(op, f"cannot import '{op.name}': each device must be in one group")
            self._exchanges[key] = Exchange(groups, region.map)
        return self._exchanges[key]


def _outside(op: ir.Operation) -> Exception:
    return error_at(op, f"cannot import '{op.name}' outside a manual region, such as a shard_map")


def _require_manual(op: ir.Operation, axes: list[str], region: Region) -> None:
    for axis in axes:
        if not region.manual:
            raise _outside(op)
        if axis not in region.manual:
            raise error_at(op, f"cannot import '{op.name}' along '{axis}', which is not manual")


def _has_channel(op: ir.Operation) -> bool:
    handle = op.attributes.get("channel_handle")
    return handle is not None and stablehlo.ChannelHandle(handle).handle > 0


def _groups_along_axes(table: ir.Attribute, mesh: Grid) -> list[list[int]]:
    """Returns the groups that span some axes of `mesh`, as JAX writes them from 0.11."""
    listed = ir.ArrayAttr(stablehlo.ReplicaGroupMeshAxesAttr(table).axes)
    axes = [stablehlo.AxisRefAttr(each) for each in listed]
    if any(axis.name not in mesh.axes or axis.sub_axis_info is not None for axis in axes):
        raise ValueError("its groups must be lists of ids, or whole axes of its region's mesh")
    spanned = [list(mesh.axes).index(axis.name) for axis in axes]
    ids = np.reshape(mesh.ids, tuple(mesh.axes.values()))
    ids = np.moveaxis(ids, spanned, range(-len(spanned), 0))
    return list(ids.reshape(-1, math.prod(mesh.axes[axis.name] for axis in axes)).tolist())


def _device_ids(op: ir.Operation, table: ir.Attribute, mesh: Grid) -> list[list[int]]:
    """Returns the devices in each group or pair of `op`, in a module with one replica."""
    if str(table).startswith("#stablehlo.replica_group_mesh_axes"):
        return _groups_along_axes(table, mesh)
    if not isinstance(table, ir.DenseIntElementsAttr):
        raise ValueError("its groups must be lists of ids")
    # Groups of unequal sizes are padded with -1.
    padded = np.array([table[index] for index in range(len(table))], np.int64)
    padded = padded.reshape(ir.ShapedType(table.type).shape)
    rows = [[each for each in row if each >= 0] for row in padded.tolist() if row]
    everyone = [sorted(mesh.ids)]
    if not rows and op.name == _PERMUTE:
        return []
    lists_devices = op.name not in _ACROSS_REPLICAS or "use_global_device_ids" in op.attributes
    # Modules that are written by hand leave out the channel. An id above 0 is still no replica's.
    if (lists_devices and _has_channel(op)) or any(map(any, rows)):
        return rows or everyone
    return everyone if _has_channel(op) else [[device] for device in mesh.ids]


def _read_digits(division: ir.Operation, device: Value, region: Region) -> None:
    """Turns each `device / stride % size` through `division` into a coordinate.

    That is how JAX asks for an `axis_index`. A coordinate tells the compiler which devices agree.
    """
    stride = _divisor(division, "stablehlo.divide", device)
    if stride is None or region.mesh.devices:
        return

    def rewrite(remainder: ir.Operation) -> Values | None:
        size = _divisor(remainder, "stablehlo.remainder", division.result)
        if size is None or not region.mesh.has([Digit(stride, size)]):
            return None
        axes = region.mesh.axes_of([Digit(stride, size)])
        if not axes:
            return [zeros_like(device)]
        if not region.manual.issuperset(map(name_of, axes)) or not region.map.covers([axes]):
            return None
        return [build.convert(coordinate(region.map, axes), element_of(device))]

    for user in {use.owner.operation for use in division.result.uses}:
        apply_rewrite(user, rewrite)
    if not is_used(division.result):
        division.erase()


def _divisor(op: ir.Operation, name: str, dividend: Value) -> int | None:
    """Returns the positive constant by which `op` divides `dividend`, if it has this name."""
    if op.name != name or op.operands[0] != dividend:
        return None
    return evaluate_integer(op.operands[1]) or None


def _reduction_of(op: ir.Operation) -> str | None:
    """Returns the dialect's name for the reducer of `op`, if it has one."""
    body = body_of(op)
    (result,) = yielded_by(body)
    if isinstance(result.owner, ir.Block) or set(result.owner.operands) != set(body.arguments):
        return None
    element = element_of(result)
    if is_bool(element):
        names = _OF_BOOLEANS
    elif isinstance(element, ir.ComplexType):
        names = _OF_COMPLEX
    else:
        names = _OF_UNSIGNED if is_unsigned(element) else _OF_SIGNED
    return names.get(result.owner.operation.name.removeprefix("stablehlo."))


def _apply_reducer(op: ir.Operation, lhs: Value, rhs: Value) -> Value:
    """Combines the elements of two tensors by the reducer of `op`."""
    dims = build.i64_array(range(len(shape_of(lhs))))
    mapped = build.create("stablehlo.map", [lhs, rhs], [lhs.type], 1, dimensions=dims)
    copy = op.clone().operation
    body_of(copy).append_to(mapped.regions[0])
    copy.erase()
    return mapped.result


def _all_reduce(op: ir.Operation, exchange: Exchange, operand: Value) -> Value:
    return exchange.all_reduce(operand, _reduction_of(op), partial(_apply_reducer, op))


def _reduce_scatter(op: ir.Operation, exchange: Exchange, operand: Value) -> Value:
    dim = integer_attribute(op, "scatter_dimension")
    return exchange.reduce_scatter(operand, dim, _reduction_of(op), partial(_apply_reducer, op))


def _all_gather(op: ir.Operation, exchange: Exchange, operand: Value) -> Value:
    return exchange.all_gather(operand, integer_attribute(op, "all_gather_dim"))


def _all_to_all(op: ir.Operation, exchange: Exchange, operand: Value) -> Value:
    dims = (integer_attribute(op, f"{role}_dimension") for role in ("split", "concat"))
    return exchange.all_to_all(operand, *dims)


_COLLECTIVES: dict[str, Callable[[ir.Operation, Exchange, Value], Value]] = {
    "stablehlo.all_gather": _all_gather,
    "stablehlo.all_reduce": _all_reduce,
    "stablehlo.all_to_all": _all_to_all,
    "stablehlo.reduce_scatter": _reduce_scatter,
    _BROADCAST: lambda _, exchange, operand: exchange.broadcast(operand),
    _PERMUTE: lambda _, exchange, operand: exchange.permute(operand, exchange.groups.rows),
}
