"""Layouts without the names of axes: for each dim, the digits of a position that split it.

The same split can be stated on meshes of different shapes. `P("x")` on `{"x": 8}` is the digit
with stride 1 and size 8, which on `{"a": 2, "b": 4}` is `P(("a", "b"))`.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from jax.sharding import PartitionSpec

from dtensor.errors import Error
from dtensor.importer.attributes import mesh_axes
from dtensor.layout import axes_of
from dtensor.mesh import MESH_ATTRIBUTE, Mesh

_STRING = r'"(?:[^"\\]|\\.)*"'
_MESH_NAME = re.compile(rf"#dtensor\.mesh<({_STRING}),")
_DEVICES = re.compile(rf"{_STRING}|devices = \[([\d, ]*)\]")
_KIND = re.compile(r"kind = ([A-Za-z_]\w*)>$")
_ENTRY = re.compile(rf"({_STRING}|[\w$.]+|\?)(?::\((\d+)\)(\d+))?|[()\]]")


class Digit(NamedTuple):
    """A mesh axis, or a factor of one, as a digit of a device's position."""

    stride: int
    size: int


def block_at(position: int, digits: Sequence[Digit]) -> tuple[int, int]:
    """Returns which block of a dim the device at `position` holds, and the number of blocks."""
    index, count = 0, 1
    for digit in digits:
        index = index * digit.size + position // digit.stride % digit.size
        count *= digit.size
    return index, count


def block_range(index: int, count: int, size: int) -> slice:
    """Returns the part of a dim that is in one of its `count` blocks."""
    step = -(-size // count)
    return slice(min(index * step, size), min((index + 1) * step, size))


def digit_of(axis: str, axes: Mapping[str, int]) -> Digit:
    """Returns the digit that is a device's index along one of the `axes` of a mesh."""
    minor = list(axes.values())[list(axes).index(axis) + 1 :]
    return Digit(math.prod(minor), axes[axis])


def spec_of(dims: Iterable[Sequence[str]]) -> PartitionSpec:
    """Returns the `PartitionSpec` that splits each dim over these axes."""
    entries: list[Any] = [tuple(axes) or None for axes in dims]
    return PartitionSpec(*entries)


def splits_alike(first: PartitionSpec, second: PartitionSpec, axes: Mapping[str, int]) -> bool:
    """Says whether two specs of one rank are equal, apart from axes that have only one device."""

    def splitting(spec: PartitionSpec) -> list[list[str]]:
        return [[axis for axis in axes_of(entry) or () if axes.get(axis) != 1] for entry in spec]

    return splitting(first) == splitting(second)


def restated(dims: Iterable[Sequence[Digit]], axes: Mapping[str, int]) -> list[list[str]] | None:
    """Returns the `axes` that split each dim as its digits do, or None if that takes a sub-axis."""
    digits = {axis: digit_of(axis, axes) for axis, size in axes.items() if size > 1}
    names: list[list[str]] = []
    for dim in dims:
        names.append([])
        for run in _merged(dim):
            span = range(run.stride, run.stride * run.size)
            inside = [axis for axis, digit in digits.items() if digit.stride in span]
            if _merged(digits[axis] for axis in inside) != [run]:
                return None
            names[-1] += inside
    return names


def read_layout(text: str) -> tuple[Mesh, list[list[Digit]]] | None:
    """Reads a layout attribute, apart from its partial axes. A value on a lone device has none.

    Raises:
        Error: If it leaves a dim open.
    """
    found = MESH_ATTRIBUTE.search(text)
    if found is None:
        return None
    mesh = _read_mesh(found[0])
    dims: list[list[Digit]] = []
    is_nested = False
    for entry in _ENTRY.finditer(text, found.end()):
        name, presize, size = entry.groups()
        if entry[0] == "]":
            break
        if name == "?":
            raise Error("this layout leaves a dim to the partitioner")
        if not is_nested:
            dims.append([])
        if name is None:
            is_nested = entry[0] == "("
        elif name != "_":
            whole = digit_of(_unquoted(name), mesh.axes)
            count = int(size or whole.size)
            dims[-1].append(Digit(whole.stride * whole.size // int(presize or 1) // count, count))
    return mesh, dims


def _merged(digits: Iterable[Digit]) -> list[Digit]:
    """Joins the digits that are neighbours in a position too, and drops those of size 1."""
    runs: list[Digit] = []
    for digit in digits:
        if runs and runs[-1].stride == digit.stride * digit.size:
            runs[-1] = Digit(digit.stride, runs[-1].size * digit.size)
        elif digit.size > 1:
            runs.append(digit)
    return runs


def _read_mesh(text: str) -> Mesh:
    name, kind = _MESH_NAME.match(text), _KIND.search(text)
    devices = [int(id_) for ids in _DEVICES.findall(text) if ids for id_ in ids.split(",")]
    return Mesh(
        mesh_axes(text),
        devices=devices or None,
        kind=kind[1] if kind else None,
        name=_unquoted(name[1]) if name else None,
    )


def _unquoted(name: str) -> str:
    (unquoted,) = mesh_axes(f"{name} = 1")
    return unquoted
