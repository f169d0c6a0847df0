"""Reads what JAX has resolved for a step from the `@main` that it is building."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
from jax.interpreters import mlir
from jax.sharding import PartitionSpec
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import sdy

from dtensor.errors import Error
from dtensor.frontend.splits import restated, spec_of
from dtensor.frontend.values import Slot
from dtensor.importer.grids import Digit, Grid
from dtensor.importer.signature import is_marked_donated
from dtensor.jax.function import Function

_UNREDUCED = "a step cannot take or return a value with unreduced axes"


class Sharding(NamedTuple):
    """The layout of an argument or a result on some mesh over the step's devices."""

    axes: Mapping[str, int]
    """Those of the mesh, major first. A whole value may have none."""
    dims: Sequence[Sequence[str]]

    @property
    def digits(self) -> list[list[Digit]]:
        """Those that split each dim."""
        grid = Grid.of(self.axes)
        return [list(map(grid.digit, dim)) for dim in self.dims]

    def on(self, axes: Mapping[str, int]) -> PartitionSpec | None:
        """Returns the spec that puts the same blocks on the same devices, if `axes` have one."""
        if list(self.axes.items()) == list(axes.items()):
            return spec_of(self.dims)
        dims = restated(self.digits, axes)
        return None if dims is None else spec_of(dims)

    def __str__(self) -> str:
        return f"{spec_of(self.dims)} on the mesh {self.axes}"


class Boundary(NamedTuple):
    """What a step's caller has fixed. A sharding is None where it is left to the partitioner."""

    device_count: int
    arguments: list[Sharding | None]
    results: list[Sharding | None]
    donated: list[int]


def read_boundary(module: mlir.ModuleContext, function: Function) -> Boundary:
    """Returns the boundary of the step that `module` is the lowering of.

    Raises:
        Error: If JAX was asked for something that a plan cannot do.
    """
    if not jax.config.jax_use_shardy_partitioner:  # type: ignore[attr-defined]
        raise Error("dtensor.jax.jit needs `jax_use_shardy_partitioner`, which is JAX's default")
    if not module.all_default_mem_kind:
        raise Error("a step keeps every array in device memory, and takes no other memory kind")
    arguments, results = function.signature.arguments, function.signature.results
    for slot in (*arguments, *results):
        if not all(isinstance(size, int) for size in slot.type.shape):
            raise Error(f"{slot.name}: shapes must be static, but its type is {slot.type}")
    for slot, aval in zip(results, function.traced.jaxpr.out_avals, strict=True):
        if aval.sharding.spec.unreduced:
            raise Error(f"{slot.name}: {_UNREDUCED}")

    main = module.symbol_table["main"]
    # JAX puts its own arguments, such as the index of the platform, before the function's.
    # What the function closes over is a constant there, which each device holds whole.
    hidden = [Sharding({}, [[]] * len(each.type.shape)) for each in function.captured]
    argument_attributes = _last(len(arguments) - len(hidden), main.attributes["arg_attrs"])
    result_attributes = _last(len(results), main.attributes["res_attrs"])
    return Boundary(
        ir.IntegerAttr(module.module.operation.attributes["mhlo.num_partitions"]).value,
        [*map(_sharding_in, argument_attributes, arguments), *hidden],
        list(map(_sharding_in, result_attributes, results)),
        [index for index, each in enumerate(argument_attributes) if is_marked_donated(each)],
    )


def _last(count: int, dictionaries: Any) -> list[ir.DictAttr]:
    every = [ir.DictAttr(each) for each in ir.ArrayAttr(dictionaries)]
    return every[len(every) - count :]


def _sharding_in(attributes: ir.DictAttr, slot: Slot) -> Sharding | None:
    if "sdy.sharding" not in attributes:
        return None
    sharding = sdy.TensorShardingAttr(attributes["sdy.sharding"])
    mesh = sdy.MeshAttr(sharding.mesh_or_ref)
    if sharding.unreduced_axes:
        raise Error(f"{slot.name}: {_UNREDUCED}")
    if list(mesh.device_ids) != sorted(mesh.device_ids):
        raise Error(f"{slot.name}: its sharding has the step's devices in another order")
    dims = [
        [sdy.AxisRefAttr(axis).name for axis in sdy.DimensionShardingAttr(dim).axes]
        for dim in sharding.dimension_shardings
    ]
    axes = {axis.name: axis.size for axis in map(sdy.MeshAxisAttr, mesh.axes)}
    return Sharding(axes, dims[: len(slot.type.shape)])
