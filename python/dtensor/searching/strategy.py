"""What a search returns."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING, Any, TypeAlias, overload

import jax

from dtensor.errors import Error
from dtensor.machine import Machine
from dtensor.report.candidates import Candidate, candidates_section
from dtensor.report.page import plan_page
from dtensor.report.plan import Plan
from dtensor.report.summary import time_mark
from dtensor.report.traffic import LEGEND
from dtensor.report.units import duration, size
from dtensor.searching.shapes import label_of

if TYPE_CHECKING:
    from dtensor.jax import Step

AnyMesh: TypeAlias = jax.sharding.Mesh | jax.sharding.AbstractMesh
Builder: TypeAlias = Callable[[AnyMesh], "Step"]


@dataclass(frozen=True)
class Strategy:
    """A mesh, and the plan on it."""

    mesh: dict[str, int]
    """The size of each axis, major first. Consecutive devices are taken to share a host."""
    plan: Plan
    description: str
    """What it splits, chunks and recomputes, in words."""
    _builder: Builder | None = field(default=None, repr=False)

    def jit(self, mesh: AnyMesh) -> Step:
        """Returns a `dtensor.jax` step with this plan, on a JAX mesh of this shape.

        The step takes and returns the plan's layouts, so state can be fed back.
        """
        if self._builder is None:
            raise Error("this strategy was found for a file, and has no function to run")
        sizes = getattr(mesh, "axis_sizes", None)
        if sizes != tuple(self.mesh.values()):
            given = f"a {type(mesh).__name__}" if sizes is None else dict(mesh.shape)
            raise Error(f"mesh: expected a JAX mesh of the shape {self.mesh}, got {given}")
        return self._builder(mesh)


class Strategies(Sequence[Strategy]):
    """The best strategies of a search, fastest first. It prints as a table."""

    def __init__(
        self,
        found: Iterable[Strategy],
        others: Sequence[Candidate],
        machine: Machine,
        memory_limit: float | None,
    ) -> None:
        self._found = sorted(found, key=lambda each: each.plan.seconds or 0)
        self._others = others
        self._machine = machine
        self._memory_limit = memory_limit

    @overload
    def __getitem__(self, index: int) -> Strategy: ...

    @overload
    def __getitem__(self, index: slice) -> Sequence[Strategy]: ...

    def __getitem__(self, index: int | slice) -> Any:
        return self._found[index]

    def __len__(self) -> int:
        return len(self._found)

    def json(self) -> str:
        """Returns a JSON list with the `mesh`, the `description` and the `plan` of each."""
        return json.dumps(
            [
                {"mesh": each.mesh, "description": each.description, "plan": each.plan._full_report}
                for each in self
            ]
        )

    def html(self, title: str = "dtensor search") -> str:
        """Returns the page of the fastest plan, with a plot of all candidates."""
        finalists = [
            Candidate(
                label_of(tuple(each.mesh.items())),
                each.description,
                each.plan.seconds or 0,
                each.plan.peak_memory,
                fits=True,
                is_finalist=True,
            )
            for each in self
        ]
        section = candidates_section([*finalists, *self._others], self._memory_limit)
        return plan_page(self[0].plan, title, candidates=section, at_any_cost=False)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(str(self))}</pre>"

    def __repr__(self) -> str:
        rows = [("", "mesh", "time", "utilization", "peak memory", "sent")]
        for number, each in enumerate(self):
            plan = each.plan
            time = time_mark(plan) + duration(plan.seconds or 0)
            figures = time, f"{plan.utilization:.0%}", size(plan.peak_memory), size(plan.bytes_sent)
            rows.append((str(number), label_of(tuple(each.mesh.items())), *figures))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        header, *table = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        limit = "" if self._memory_limit is None else f" within {size(self._memory_limit)}"
        count = len(self) + len(self._others)
        tried = f"The best of {count} meshes" if count > 1 else "The only mesh"
        lines = [
            f"{tried}{limit}, as predicted for each {self._machine.name or 'device'} and call:",
            header,
        ]
        for row, each in zip(table, self, strict=True):
            lines += [row, f"{'':{widths[0]}}    {each.description}"]
        marks = {time_mark(each.plan) for each in self}
        lines += [f"{mark} {meaning}" for mark, meaning in LEGEND.items() if mark in marks]
        return "\n".join(lines)
