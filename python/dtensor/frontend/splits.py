"""Layouts without the names of axes: for each dim, the digits of a position that split it.

The same split can be stated on meshes of different shapes. `P("x")` on `{"x": 8}` is the digit
with stride 1 and size 8, which on `{"a": 2, "b": 4}` is `P(("a", "b"))`.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from jax.sharding import PartitionSpec

from dtensor.compiler import describe
from dtensor.errors import Error
from dtensor.importer import ImportedProgram
from dtensor.layout import axes_of
from dtensor.mesh import Mesh


class Digit(NamedTuple):
    """A mesh axis, or a factor of one, as a digit of a device's position."""

    stride: int
    size: int


class Splits(NamedTuple):
    """What a layout attribute says."""

    mesh: Mesh
    dims: list[list[Digit]]
    is_partial: bool
    is_closed: bool
    """Whether it leaves no dim to the partitioner."""
    text: str
    """Its short form, such as `[x, _]`."""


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


def read_mesh(attribute: str) -> Mesh:
    """Returns the mesh in the text of a mesh or layout attribute."""
    mesh = describe(attribute)["mesh"]
    axes = {axis["name"]: axis["size"] for axis in mesh["axes"]}
    return Mesh(axes, mesh["devices"] or None, mesh["kind"] or None, mesh["name"] or None)


def read_layout(attribute: str) -> Splits | None:
    """Reads the text of a layout attribute, which is empty for a value on a lone device."""
    if not attribute:
        return None
    layout = describe(attribute)["layout"]
    dims = [[Digit(**digit) for digit in dim] for dim in layout["dims"]]
    is_partial = bool(layout["partial"])
    return Splits(read_mesh(attribute), dims, is_partial, layout["is_closed"], layout["text"])


def meshes_of(program: ImportedProgram) -> set[Mesh]:
    """Returns every mesh that a global program names."""
    meshes = set()
    for attribute in program.placements:
        with suppress(Error):  # Partitioning reports a bad attribute, at its line.
            meshes.add(read_mesh(attribute))
    return meshes


def _merged(digits: Iterable[Digit]) -> list[Digit]:
    """Joins the digits that are neighbours in a position too, and drops those of size 1."""
    runs: list[Digit] = []
    for digit in digits:
        if runs and runs[-1].stride == digit.stride * digit.size:
            runs[-1] = Digit(digit.stride, runs[-1].size * digit.size)
        elif digit.size > 1:
            runs.append(digit)
    return runs
