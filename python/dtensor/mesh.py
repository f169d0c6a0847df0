"""Checks the meshes that users give, and converts them for JAX and for the compiler."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import TypeAlias

import jax
from jax.sharding import AbstractMesh, AxisType

from dtensor.errors import Error
from dtensor.importer.attributes import mesh_text

MeshLike: TypeAlias = Mapping[str, int] | jax.sharding.Mesh | AbstractMesh

MAX_DEVICES = 2**31 - 1
"""A rank is a C `int` in NCCL and in MPI."""


@dataclass(frozen=True)
class Mesh:
    """Named axes, major first, and the ids of the devices if they are not 0, 1, 2 and so on."""

    axes: Mapping[str, int]
    devices: tuple[int, ...] | None = None

    @property
    def text(self) -> str:
        """The mesh as an MLIR attribute."""
        return mesh_text(self.axes, devices=self.devices)

    @property
    def abstract(self) -> AbstractMesh:
        """The mesh to trace under. Its axes are Auto, so JAX leaves all shardings to us."""
        sizes, names = tuple(self.axes.values()), tuple(self.axes)
        return AbstractMesh(sizes, names, axis_types=(AxisType.Auto,) * len(names))


def as_mesh(mesh: MeshLike) -> Mesh:
    """Checks a mesh given in any of the accepted forms."""
    if isinstance(mesh, Mapping):
        return Mesh(_checked_axes(mesh))
    if not isinstance(mesh, jax.sharding.Mesh | AbstractMesh):
        kind = type(mesh).__name__
        raise Error(f"mesh: expected a dict of axis sizes, a Mesh or an AbstractMesh, got {kind}")
    if len(set(mesh.axis_names)) < len(mesh.axis_names):
        raise Error(f"mesh: an axis name is repeated in {mesh.axis_names}")
    axes = _checked_axes(mesh.shape)
    return Mesh(axes, None if isinstance(mesh, AbstractMesh) else _checked_devices(mesh))


def _checked_axes(axes: Mapping[str, int]) -> dict[str, int]:
    if not axes:
        raise Error("mesh: needs at least one axis")
    for name, size in axes.items():
        if not isinstance(name, str) or not name:
            raise Error(f"mesh: an axis name must be a non-empty string, got {name!r}")
        if not isinstance(size, Integral) or isinstance(size, bool) or size < 1:
            raise Error(f"mesh: the size of axis {name!r} must be a positive integer, got {size!r}")
    sizes = {name: int(size) for name, size in axes.items()}
    if (count := math.prod(sizes.values())) > MAX_DEVICES:
        raise Error(f"mesh: {sizes} has {count} devices, and the limit is {MAX_DEVICES}")
    return sizes


def _checked_devices(mesh: jax.sharding.Mesh) -> tuple[int, ...] | None:
    ids = tuple(device.id for device in mesh.devices.flat)
    device, count = Counter(ids).most_common(1)[0]
    if count > 1:
        raise Error(f"mesh: device {device} appears {count} times")
    return None if ids == tuple(range(len(ids))) else ids
