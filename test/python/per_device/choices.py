"""Picks axes, groups and reductions, mostly those that are usual for the program."""

import math
import random
from collections.abc import Sequence

from .values import INTEGER_COMBINERS, Tensor, join
from .writer import Writer


class Choices(Writer):
    def __init__(self, rng: random.Random, mesh: dict[str, int]):
        super().__init__(rng)
        self.sizes = mesh
        self.mesh = f"#dtensor.mesh<{join(f'{axis} = {size}' for axis, size in mesh.items())}>"
        self.usual_reduction = rng.choice(["sum"] * 8 + list(INTEGER_COMBINERS))
        self.usual_axes = self.any_axes() if mesh["y"] > 1 else ["x"]

    def any_axes(self) -> list[str]:
        return self.rng.choice([["x"], ["x"], ["y"], ["x", "y"], ["y", "x"]])

    def axes(self) -> list[str]:
        return self.usual_axes if self.chance(0.85) else self.any_axes()

    def count(self, axes: Sequence[str]) -> int:
        return math.prod(self.sizes[axis] for axis in axes)

    def reduction(self, type: Tensor, axes: Sequence[str] = ()) -> str:
        reduction = self.usual_reduction
        if self.chance(0.1):
            reduction = self.rng.choice(list(type.combiners))
        divides_by_three = reduction == "mean" and type.is_float and self.count(axes) % 3 == 0
        return "sum" if reduction not in type.combiners or divides_by_three else reduction

    def combiner(self, type: Tensor) -> str:
        op = type.combiners[self.reduction(type)]
        return type.op("sub") if op == type.op("add") and self.chance(0.25) else op

    def groups(self, axes: list[str]) -> str:
        """The axes, their groups as a shuffled table, or now and then unrelated groups."""
        if self.chance(0.7):
            return f"[{join(axes)}]"
        positions = list(range(self.count(list(self.sizes))))
        rows: dict[tuple[int, ...], list[int]] = {}
        for position, member in zip(positions, self.labels(positions), strict=True):
            coordinates = zip(self.sizes, divmod(position, self.sizes["y"]), strict=True)
            others = tuple(at for axis, at in coordinates if axis not in axes)
            rows.setdefault(others, []).append(member)
        return f"groups = {self.shuffled(self.shuffled(row) for row in rows.values())}"

    def labels(self, positions: list[int]) -> list[int]:
        return self.shuffled(positions) if self.chance(0.15) else positions

    def shuffled(self, items) -> list:
        items = list(items)
        self.rng.shuffle(items)
        return items

    def split(self, type: Tensor, axes: list[str]) -> tuple[str, list[int]]:
        """Spreads `axes` over the dims. Returns the text, and each dim's number of blocks."""
        dims: list[list[str]] = [[] for _ in type.shape]
        for axis in axes:
            self.rng.choice(dims).append(axis)
        names = (f"({join(dim)})" if len(dim) > 1 else join(dim) or "_" for dim in dims)
        return f"[{join(names)}]", [self.count(dim) for dim in dims]

    def small_index(self, bound: int, varies: bool) -> str:
        """An index below `bound` that only the run can tell."""
        if varies:
            source = self.scalar(f"dtensor.coordinate on {self.mesh} [{join(self.any_axes())}]")
        else:
            source = self.name()
            layout = f"#dtensor.layout<{self.mesh}, []>"
            self.arguments.append(f"{source}: index {{dtensor.layout = {layout}}}")
        return self.scalar(f"arith.remui {source}, {self.index(bound)} : index")

    def condition(self, varies: bool) -> str:
        return self.scalar(f"arith.index_cast {self.small_index(2, varies)} : index to i1")
