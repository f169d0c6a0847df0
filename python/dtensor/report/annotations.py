"""What each annotation costs, found by planning again without it."""

from __future__ import annotations

import json
import math
import re
from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from dtensor.compiler import Json, partition
from dtensor.errors import Error
from dtensor.frontend.progress import Progress
from dtensor.report.names import pattern_of, summarize
from dtensor.report.source import source_line

if TYPE_CHECKING:
    from dtensor import _native
    from dtensor.report.plan import Plan


# The characters of program text that a report may plan again unasked. A memory limit may take
# many solves, so it counts for more.
_CHEAP_CHARACTERS, _WEIGHT_OF_LIMIT = 500_000, 5

_LEAVE_OPEN = re.compile(r"(?<!\S)leave-open=(\S*)")
_ALL_OPEN = re.compile(r"\[(?:\?(?:, )?)*\]")


@dataclass(frozen=True)
class AnnotationCost:
    """What would change if one annotation were left open, and all others kept.

    The figures are predicted. All are None if there is no such plan, as when it would not fit.
    """

    tensors: tuple[str, ...]
    """The paths of the arguments and results that have it. Empty for a constraint."""
    file: str | None
    """For a constraint, the file that has it, if that is known."""
    line: int | None
    """Its line, likewise."""
    layout: str
    """What it asks for, such as `[x, _]`."""
    seconds_saved: float | None
    """By how much a call would be shorter. None too if the plan has no time. It is negative if the
    solver finds a worse plan without the annotation."""
    bytes_saved: int | None
    """How much less a device would send."""
    memory_added: int | None
    """By how many bytes the peak would rise. None too if the peak is unknown."""

    @property
    def label(self) -> str:
        """The tensors, or the source line."""
        if self.tensors:
            return summarize(self.tensors)
        if self.file is None:
            return "a constraint"
        return f"the constraint at {source_line(self.file, self.line)}"

    @property
    def saving(self) -> float | None:
        """The seconds saved, or the bytes where there is no time."""
        return self.bytes_saved if self.seconds_saved is None else self.seconds_saved


class _Figures(NamedTuple):
    seconds: float | None
    bytes_sent: int
    peak_memory: int | None


class Annotations:
    """The annotations of a plan's program, in groups that a user would change together."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        given = ",".join(_LEAVE_OPEN.findall(plan._options))
        self._open_keys = re.findall(r"\w+", given)
        self._costs: list[AnnotationCost] = []

    def __len__(self) -> int:
        return len(self._groups)

    @property
    def are_cheap(self) -> bool:
        """Whether the program is so small that all the costs take about a second at most."""
        weight = _WEIGHT_OF_LIMIT if "memory-limit=" in self._plan._options else 1
        return not self or weight * len(self) * len(self._plan.global_mlir) <= _CHEAP_CHARACTERS

    def costs(self, most: int | None = None) -> list[AnnotationCost]:
        """Prices the `most` first groups, each only once, and puts the dearest first."""
        progress, costs = Progress(), self._costs
        for group in self._groups[len(costs) : most]:
            with progress.stage("pricing annotations"):
                self._costs = costs = [*costs, self._price(group)]
        return sorted(costs[:most], key=lambda cost: (cost.saving is None, -(cost.saving or 0)))

    @cached_property
    def _groups(self) -> list[list[Json]]:
        """The constraints, and then the arguments and results from the largest."""
        entries = [
            entry
            for entry in self._plan._report.get("annotations", ())
            if entry["key"] not in self._open_keys and self._pins_a_dim(entry)
        ]
        groups: dict[Hashable, list[Json]] = defaultdict(list)
        arguments: dict[int, Hashable] = {}
        for entry in entries:
            role, index, key = entry["role"], entry["index"], self._group_key(entry)
            if role == "argument":
                arguments[index] = key
            elif role == "result":
                key = arguments.get(entry["replaces"], key)
            groups[key].append(entry)
        return sorted(groups.values(), key=lambda group: -sum(map(self._elements, group)))

    def _pins_a_dim(self, entry: Json) -> bool:
        # A single PRNG key has a layout only for the dims that JAX hides.
        is_scalar = entry["role"] != "constraint" and not self._shape(entry)
        return not is_scalar and not _ALL_OPEN.fullmatch(entry["layout"])

    def _group_key(self, entry: Json) -> Hashable:
        if entry["role"] == "constraint":
            return entry["file"] or entry["key"], entry["line"], entry["layout"]
        name = self._plan._name(entry["role"], entry["index"])
        return entry["role"], pattern_of(name), self._shape(entry), entry["layout"]

    def _shape(self, entry: Json) -> tuple[int, ...]:
        return self._plan._shapes[entry["role"], entry["index"]]

    def _elements(self, entry: Json) -> float:
        return math.inf if entry["role"] == "constraint" else abs(math.prod(self._shape(entry)))

    def _price(self, group: list[Json]) -> AnnotationCost:
        plan, first = self._plan, group[0]
        keys = ",".join([*self._open_keys, *(entry["key"] for entry in group)])
        options = f"{_LEAVE_OPEN.sub('', plan._options)} leave-open={keys}".strip()
        seconds = sent = memory = None
        with suppress(Error):
            old, new = self._figures, _figures_of(partition(plan.global_mlir, options))
            sent = old.bytes_sent - new.bytes_sent
            if old.seconds is not None and new.seconds is not None:
                # The same ops in another order differ by rounding.
                seconds = (
                    0.0 if math.isclose(old.seconds, new.seconds) else old.seconds - new.seconds
                )
            if old.peak_memory is not None and new.peak_memory is not None:
                memory = new.peak_memory - old.peak_memory
        if first["role"] == "constraint":
            tensors, file, line = (), first["file"], first["line"]
            return AnnotationCost(tensors, file, line, first["layout"], seconds, sent, memory)
        names = tuple(plan._name(entry["role"], entry["index"]) for entry in group)
        return AnnotationCost(names, None, None, first["layout"], seconds, sent, memory)

    @cached_property
    def _figures(self) -> _Figures:
        return _figures_of(self._plan._program)


def _figures_of(program: _native.Program) -> _Figures:
    report, peak = json.loads(program.report()), None
    with suppress(Error):
        peak = program.peak_memory()
    return _Figures(report["time"] and report["time"]["seconds"], report["bytes_sent"], peak)
