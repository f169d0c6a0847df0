"""The shapes of mesh that a search tries, and their order."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from dtensor.machine import Machine

Shape = tuple[tuple[str, int], ...]
"""The name and the size of each axis, major first."""

SPARE_AXES = ("x", "y", "z")
"""The names of the axes that the user has not named."""

_FIRST_ROUND, _LATER_ROUNDS = 6, (2, 2)
"""How many shapes each round tries. They are fixed, so that every machine finds the same plans."""


@dataclass(frozen=True)
class Axes:
    """What the user has said of the mesh."""

    named: Mapping[str, int | None]
    """The axes that it must have, major first, with None for a size that is to be found."""
    spare: int = 0
    """How many more it may have, after those. If any, the named ones must each have two devices."""

    @classmethod
    def like(cls, mesh: Mapping[str, int], devices: int) -> "Axes":
        """Keeps a mesh that has this many devices, and of any other the names."""
        return cls(dict(mesh) if math.prod(mesh.values()) == devices else dict.fromkeys(mesh))

    @property
    def fixed_size(self) -> int:
        """The product of the sizes that are given."""
        return math.prod(size or 1 for size in self.named.values())

    @property
    def are_fixed(self) -> bool:
        """Whether there is only one such mesh."""
        return not self.spare and None not in self.named.values()


ANY_AXES = Axes({}, len(SPARE_AXES))


class Shapes:
    """Starts from the shapes of two axes, and then moves prime factors between axes of the best."""

    def __init__(self, axes: Axes, devices: int, machine: Machine) -> None:
        self._axes = axes
        self._free = [name for name, size in axes.named.items() if size is None]
        self._host = machine.devices_per_host or machine.torus_wrap or devices
        self._is_uniform = machine.torus_rank is None and devices <= self._host
        self._sizes: dict[Shape, list[tuple[int, ...]]] = {}
        if devices % axes.fixed_size == 0:
            for sizes in _factorizations(devices // axes.fixed_size, len(self._free) + axes.spare):
                self._sizes.setdefault(self._shape_of(sizes), []).append(sizes)
        if axes.spare:
            whole = (shape for shape in self._sizes if all(size > 1 for _, size in shape))
            self._sizes = {shape: self._sizes[shape] for shape in whole} or self._sizes

    def rounds(self, ranks: Mapping[Shape, tuple[bool, float]]) -> Iterator[list[Shape]]:
        """Yields the shapes of each round, of which the caller adds each to `ranks`, least best."""
        untried = sorted(self._sizes, key=self._oddness)
        yield untried[:_FIRST_ROUND]
        tried: list[Shape] = []
        for count in _LATER_ROUNDS:
            untried = [shape for shape in untried if shape not in ranks]
            best_first = sorted(ranks, key=ranks.__getitem__)
            if not best_first or best_first[0] in tried:  # The last round found nothing better.
                return
            tried = best_first
            near = (new for old in best_first for new in untried if self._are_neighbours(old, new))
            yield list(dict.fromkeys(near))[:count]

    def _shape_of(self, sizes: tuple[int, ...]) -> Shape:
        found = dict(zip(self._free, sizes, strict=False))
        named = [(name, size or found[name]) for name, size in self._axes.named.items()]
        spare = [size for size in sizes[len(found) :] if size > 1] or [1] * (not named)
        if self._is_uniform:  # Then it makes no difference which devices an axis has.
            spare.sort()
        names = (
            name
            for ticks in itertools.count()
            for letter in SPARE_AXES
            if (name := letter + "_" * ticks) not in self._axes.named
        )
        return (*named, *zip(names, spare, strict=False))

    def _oddness(self, shape: Shape) -> tuple[bool, bool, float]:
        """Prefers two axes at most, then a minor one that fits hosts, then one near their size."""
        *major, minor = [size for _, size in shape if size > 1] or [1]
        cuts_a_host = bool(self._host % minor and minor % self._host and major)
        # Axes are worth trying less far beyond a host than within it.
        distance = max(math.log(self._host / minor), 2 * math.log(minor / self._host))
        return len(major) > 1, cuts_a_host, distance if major else 0

    def _are_neighbours(self, first: Shape, second: Shape) -> bool:
        for old, new in itertools.product(self._sizes[first], self._sizes[second]):
            changes = [sorted(pair) for pair in zip(old, new, strict=True) if pair[0] != pair[1]]
            if len(changes) == 2:
                factor, rest = divmod(changes[0][1], changes[0][0])
                if not rest and len(_divisors(factor)) == 2:
                    return True
        return False


def _factorizations(number: int, count: int) -> Iterator[tuple[int, ...]]:
    """Yields each way to write `number` as a product of `count` factors in order."""
    if count == 0 and number == 1:
        yield ()
    for first in reversed(_divisors(number)) if count else ():
        yield from ((first, *rest) for rest in _factorizations(number // first, count - 1))


def _divisors(number: int) -> list[int]:
    small = [each for each in range(1, math.isqrt(number) + 1) if number % each == 0]
    return sorted({*small, *(number // each for each in small)})


def label_of(shape: Shape) -> str:
    """Returns a shape as `x=2, y=4`."""
    return ", ".join(f"{name}={size}" for name, size in shape)
