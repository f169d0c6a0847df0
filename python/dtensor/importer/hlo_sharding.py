"""Reads XLA's `mhlo.sharding` strings, which list devices and name no mesh axes.

Every function raises `ValueError` for a sharding that it cannot translate.
"""

import itertools
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from dtensor.compiler import limits
from dtensor.importer.attributes import Axis, SubAxis

_NUMBERS = r"\d+(?:,\d+)*"
_TILED = re.compile(
    rf"devices=\[(?P<tiles>{_NUMBERS})\]"
    rf"(?:<=\[(?P<shape>{_NUMBERS})\](?:T\((?P<order>{_NUMBERS})\))?|(?P<devices>{_NUMBERS}))"
    r"(?P<copies> last_tile_dim_replicate| last_tile_dims=\{replicated\})?"
)
_METADATA = re.compile(r" metadata=\{(?:[^{}]|\{[^{}]*\})*\}")
_ELEMENT = re.compile(r"\{((?:[^{}]|\{[^{}]*\})*)\}")


@dataclass(frozen=True)
class _Run:
    """`size` devices whose ids are `stride` apart: an axis, or a part of one, of some mesh."""

    stride: int
    size: int

    @property
    def span(self) -> int:
        """The stride of the next larger axis."""
        return self.stride * self.size


@dataclass(frozen=True)
class Tiling:
    """For each dim of a tensor, the runs of devices that split it, major first.

    A tensor that is whole on every device has no entries, and `device_count` is `None`.
    """

    text: str
    dims: tuple[tuple[_Run, ...], ...] = ()
    device_count: int | None = None

    def dims_on(self, mesh: Mapping[str, int], rank: int) -> list[list[Axis]]:
        """Returns the axes of `mesh` that split each dim."""
        if self.device_count is None:
            return [[] for _ in range(rank)]
        if len(self.dims) != rank:
            raise ValueError(f"the sharding {self.text} does not suit a tensor of rank {rank}")
        if self.device_count != (available := math.prod(mesh.values())):
            raise ValueError(
                f"the sharding {self.text} needs {self.device_count} devices, "
                f"and the mesh has {available}"
            )
        return [[axis for run in dim for axis in self._axes_of(run, mesh)] for dim in self.dims]

    def _axes_of(self, run: _Run, mesh: Mapping[str, int]) -> list[Axis]:
        axes: list[Axis] = []
        span = math.prod(mesh.values())
        for name, size in mesh.items():
            stride = span // size
            low, high = max(stride, run.stride), min(span, run.span)
            if low < high:
                if low % stride or high % low or span % high or low % run.stride or run.span % high:
                    raise ValueError(f"the sharding {self.text} does not follow the mesh's axes")
                is_whole = high // low == size
                axes.append(name if is_whole else SubAxis(name, span // high, high // low))
            span = stride
        return axes


def parse(attribute: ir.Attribute) -> list[Tiling | None]:
    """Returns the tiling of each value that `attribute` covers, or `None` where it is left open."""
    text = ir.StringAttr(attribute).value.strip()
    plain = _METADATA.sub("", text)
    elements = _ELEMENT.findall(plain[1:-1] if plain.startswith("{{") else plain)
    if text and not elements:
        raise ValueError(f"cannot import the sharding {text!r}")
    return [_parse_element(element) for element in elements] or [Tiling(text)]


def common_axes(tilings: Iterable[Tiling], device_count: int) -> dict[str, int]:
    """Returns the fewest mesh axes, major first, that can state all of `tilings`."""
    strides = {1, device_count}
    for tiling in tilings:
        strides.add(tiling.device_count or 1)
        strides.update(end for dim in tiling.dims for run in dim for end in (run.stride, run.span))
    steps = list(itertools.pairwise(sorted(strides, reverse=True)))
    if any(span % stride for span, stride in steps):
        raise ValueError("no one mesh can state all the shardings of this module")
    return {f"axis{index}": span // stride for index, (span, stride) in enumerate(steps)}


def _parse_element(element: str) -> Tiling | None:
    text = f"{{{element}}}"
    if element == "replicated":
        return Tiling(text)
    if element == "unknown" or element.startswith("maximal"):
        return None
    match = _TILED.fullmatch(element)
    if match is None:
        raise ValueError(f"cannot import the sharding {text}")
    devices = _device_grid(match, text)
    dims = [_runs_along(devices, dim) for dim in range(devices.ndim)]
    if not _reproduces(dims, devices):
        raise ValueError(f"the devices of the sharding {text} are in the order of no mesh")
    return Tiling(text, tuple(dims[:-1] if match["copies"] else dims), devices.size)


def _device_grid(match: re.Match[str], text: str) -> NDArray[np.int64]:
    """Returns the device that holds each tile."""
    tiles, shape, order, listed = (
        [int(number) for number in match[group].split(",")] if match[group] else []
        for group in ("tiles", "shape", "order", "devices")
    )
    count = math.prod(tiles)
    is_permutation = not order or sorted(order) == list(range(len(shape)))
    if count == 0 or count != (len(listed) or math.prod(shape)) or not is_permutation:
        raise ValueError(f"the sharding {text} does not have one device for each tile")
    if count > limits().devices:
        raise ValueError(f"the sharding {text} has more than {limits().devices} devices")
    if listed:
        devices = np.array(listed, np.int64)
    else:
        devices = (
            np.arange(count, dtype=np.int64).reshape(shape).transpose(order or range(len(shape)))
        )
    devices = devices.reshape(tiles)
    # The order among the devices that hold the same tile has no meaning.
    return np.sort(devices, axis=-1) if match["copies"] else devices


def _runs_along(devices: NDArray[np.int64], dim: int) -> tuple[_Run, ...]:
    """Returns the runs, major first, that the first line of devices along `dim` suggests."""
    ids = np.moveaxis(devices, dim, -1).reshape(-1, devices.shape[dim])[0].tolist()
    runs = []
    while len(ids) > 1:
        stride = ids[1] - ids[0]
        size = next((i for i, id_ in enumerate(ids) if id_ != ids[0] + i * stride), len(ids))
        runs.append(_Run(stride, size))
        ids = ids[::size]
    return tuple(reversed(runs))


def _reproduces(dims: list[tuple[_Run, ...]], devices: NDArray[np.int64]) -> bool:
    """Tells whether these runs number the tiles as `devices` does, each device once."""
    ids = np.zeros(1, np.int64)
    for run in itertools.chain.from_iterable(dims):
        ids = np.add.outer(ids, run.stride * np.arange(run.size)).ravel()
    return np.array_equal(ids, devices.ravel()) and np.array_equal(
        np.sort(ids), np.arange(ids.size)
    )
