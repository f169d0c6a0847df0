"""Random meshes and layouts, and a model of which device holds which elements."""

import math
import random
from dataclasses import dataclass

import numpy as np

Device = tuple[str, int]
"""A kind and an id."""

GRIDS = [(), (1,), (2,), (3,), (4,), (5,), (2, 2), (2, 3), (3, 2), (1, 3), (4, 2), (2, 2, 2)]


@dataclass(frozen=True)
class Mesh:
    name: str
    axes: dict[str, int]
    ids: list[int]
    kind: str

    @property
    def devices(self) -> list[Device]:
        """The device at each position."""
        return [(self.kind, number) for number in self.ids]

    def __str__(self) -> str:
        axes = [f"{name} = {size}" for name, size in self.axes.items()]
        kind = [f"kind = {self.kind}"] if self.kind else []
        entries = [f'"{self.name}"', *axes, f"devices = {self.ids}", *kind]
        return f"#dtensor.mesh<{', '.join(entries)}>"


@dataclass(frozen=True)
class Layout:
    mesh: Mesh
    dims: list[list[str]]

    def box(self, shape: tuple[int, ...], position: int) -> tuple[slice, ...]:
        """The elements that the device at `position` holds, without padding."""
        axes = self.mesh.axes
        coordinates = dict(zip(axes, np.unravel_index(position, tuple(axes.values())), strict=True))
        box = []
        for size, names in zip(shape, self.dims, strict=True):
            index = 0
            for name in names:
                index = index * axes[name] + int(coordinates[name])
            block = -(-size // math.prod(axes[name] for name in names))
            box.append(slice(min(size, index * block), min(size, (index + 1) * block)))
        return tuple(box)

    def holds(self, shape: tuple[int, ...], device: Device) -> np.ndarray:
        """Marks the elements that `device` holds."""
        mask = np.zeros(shape, bool)
        if device in self.mesh.devices:
            mask[self.box(shape, self.mesh.devices.index(device))] = True
        return mask

    def __str__(self) -> str:
        dims = ", ".join(f"({', '.join(names)})" if names else "_" for names in self.dims)
        return f"<{self.mesh}, [{dims}]>"


def random_meshes(rng: random.Random, count: int) -> list[Mesh]:
    """Meshes that may be apart, overlap, or be the same devices in another order."""
    meshes: list[Mesh] = []
    kinds = rng.choice([[""], ["cpu"], ["cpu", "gpu"]])
    for index in range(count):
        if meshes and rng.random() < 0.2:
            axes, pool = meshes[-1].axes, meshes[-1].ids
        else:
            grid = rng.choice(GRIDS)
            axes = dict(zip(rng.sample("xyz", len(grid)), grid, strict=True))
            first = rng.choice([0, 0, 2, 10])
            pool = list(range(first, first + math.prod(grid) + rng.choice([0, 2])))
        size = math.prod(axes.values())
        ids = rng.sample(pool, size) if rng.random() < 0.6 else pool[:size]
        meshes.append(Mesh(f"m{index}", axes, ids, rng.choice(kinds)))
    return meshes


def random_layout(rng: random.Random, mesh: Mesh, rank: int) -> Layout:
    """Puts most axes of `mesh` on some dim, in any order."""
    dims: list[list[str]] = [[] for _ in range(rank)]
    for name in rng.sample(list(mesh.axes), len(mesh.axes)):
        if dims and rng.random() < 0.7:
            rng.choice(dims).append(name)
    return Layout(mesh, dims)
