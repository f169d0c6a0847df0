"""Meshes of devices: checks what users give, and converts it for JAX and for the compiler."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, TypeAlias

import jax
from jax.sharding import AbstractMesh, AxisType

from dtensor.compiler import limits
from dtensor.errors import Error
from dtensor.importer.attributes import mesh_text

_MAX_DEVICE_ID = 2**63 - 1


class Mesh:
    """A grid of devices with named axes.

    A device is its kind and its id. Two meshes are the same if their axes, devices, kinds and
    names are.
    """

    __slots__ = ("_axes", "_devices", "_kind", "_name", "_text")
    _devices: tuple[int, ...] | None

    def __init__(
        self,
        axes: MeshLike,
        devices: Iterable[int] | None = None,
        kind: str | None = None,
        name: str | None = None,
    ) -> None:
        """Checks and copies the description of a mesh.

        Args:
            axes: A dict of axis sizes, major first. Or a mesh, ours or JAX's, which then also
                supplies those of the other arguments that it has and that are left out.
            devices: The id at each position, with the last axis fastest. 0, 1, 2... by default.
            kind: The kind of the devices, such as `cpu`, in either case.
            name: What errors and the IR call the mesh.

        Raises:
            Error: If any of these is malformed.
        """
        self._axes: dict[str, int] = _checked_axes(_sizes_of(axes))
        if isinstance(axes, Mesh):
            devices = axes._devices if devices is None else devices
            kind = axes.kind if kind is None else kind
            name = axes.name if name is None else name
        elif isinstance(axes, jax.sharding.Mesh) and devices is None:
            devices = [device.id for device in axes.devices.flat]
        self._devices = None if devices is None else _checked_devices(devices, self._axes)
        self._kind = None if kind is None else _checked_kind(kind)
        self._name = None if name is None else _checked_name(name, "its name")
        self._text = mesh_text(self._axes, name=self._name, devices=self._devices, kind=self._kind)

    @property
    def axes(self) -> dict[str, int]:
        """The size of each axis, major first."""
        return dict(self._axes)

    @property
    def size(self) -> int:
        """The number of devices."""
        return math.prod(self._axes.values())

    @property
    def devices(self) -> tuple[int, ...] | range:
        """The id of the device at each position."""
        return self._devices or range(self.size)

    @property
    def kind(self) -> str | None:
        """The kind of the devices, in lower case, if one was given."""
        return self._kind

    @property
    def name(self) -> str | None:
        """The name of the mesh, if one was given."""
        return self._name

    @property
    def text(self) -> str:
        """The mesh as an MLIR attribute."""
        return self._text

    @property
    def abstract(self) -> AbstractMesh:
        """The mesh to trace under. Its axes are Auto, so JAX leaves all shardings to us."""
        sizes, names = tuple(self._axes.values()), tuple(self._axes)
        return AbstractMesh(sizes, names, axis_types=(AxisType.Auto,) * len(names))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mesh) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)

    def __repr__(self) -> str:
        given = {"devices": self._devices, "kind": self._kind, "name": self._name}
        settings = "".join(f", {key}={value!r}" for key, value in given.items() if value)
        return f"dtensor.Mesh({self._axes}{settings})"


MeshLike: TypeAlias = Mesh | Mapping[str, int] | jax.sharding.Mesh | AbstractMesh


def as_mesh(mesh: MeshLike) -> Mesh:
    """Checks a mesh given in any of the accepted forms."""
    return mesh if isinstance(mesh, Mesh) else Mesh(mesh)


def _sizes_of(mesh: MeshLike) -> Mapping[str, int]:
    if isinstance(mesh, Mesh):
        return mesh.axes
    if isinstance(mesh, Mapping):
        return mesh
    if not isinstance(mesh, jax.sharding.Mesh | AbstractMesh):
        kind = type(mesh).__name__
        raise Error(f"mesh: expected a dict of axis sizes, a Mesh or an AbstractMesh, got {kind}")
    if len(set(mesh.axis_names)) < len(mesh.axis_names):
        raise Error(f"mesh: an axis name is repeated in {mesh.axis_names}")
    return dict(mesh.shape)


def _checked_axes(axes: Mapping[str, int]) -> dict[str, int]:
    if not axes:
        raise Error("mesh: needs at least one axis")
    for name, size in axes.items():
        _checked_name(name, "an axis name")
        if not _is_integer(size) or size < 1:
            raise Error(f"mesh: the size of axis {name!r} must be a positive integer, got {size!r}")
    sizes = {name: int(size) for name, size in axes.items()}
    if (count := math.prod(sizes.values())) > limits().devices:
        raise Error(f"mesh: {sizes} has {count} devices, and the limit is {limits().devices}")
    return sizes


def _checked_devices(devices: Iterable[int], axes: dict[str, int]) -> tuple[int, ...] | None:
    """Returns the ids, or None if they are the default ones."""
    size = math.prod(axes.values())
    try:
        ids = tuple(itertools.islice(devices, size + 1))
    except TypeError:
        raise Error(f"mesh: devices must be a sequence of ids, got {devices!r}") from None
    for device in ids:
        if not _is_integer(device) or not 0 <= device <= _MAX_DEVICE_ID:
            raise Error(f"mesh: a device id must be an integer in [0, 2**63), got {device!r}")
    if len(ids) != size:
        listed = len(ids) if len(ids) < size else "more"
        raise Error(f"mesh: {axes} has {size} devices, but {listed} are listed")
    device, count = Counter(ids).most_common(1)[0]
    if count > 1:
        raise Error(f"mesh: device {device} appears {count} times")
    return None if ids == tuple(range(size)) else tuple(map(int, ids))


def _checked_kind(kind: str) -> str:
    if not isinstance(kind, str) or not (kind.isascii() and kind.isidentifier()):
        raise Error(f"mesh: its kind must be one word, such as 'cpu', got {kind!r}")
    return kind.lower()


def _checked_name(name: str, role: str) -> str:
    if not isinstance(name, str) or not name:
        raise Error(f"mesh: {role} must be a non-empty string, got {name!r}")
    return name


def _is_integer(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)
