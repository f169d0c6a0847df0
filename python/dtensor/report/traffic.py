"""Sums a plan's collectives into rows, for the text and for the page."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from dtensor.report.collective import Collective

AT_MOST, UNKNOWN = "<=", "~"
LEGEND = {
    AT_MOST: "is a bound: a loop may end sooner, or a branch may not be taken.",
    UNKNOWN: "counts a loop or a branch once, as its runs are not known.",
}


@dataclass(frozen=True)
class Flow:
    """Tensors that move in the same way, for the same reason, from one source line."""

    line: str
    op: str
    change: str
    """The layouts before and after, or empty."""
    reason: str
    mark: str
    """`AT_MOST`, `UNKNOWN`, or empty if the figures are exact."""
    runs: int
    """How often in a call one of the tensors moves."""
    bytes: int
    """What a device sends for them in a call."""


def flows(collectives: Iterable[Collective]) -> list[Flow]:
    """Returns a flow for each tensor of each collective, in program order."""
    return [
        Flow(
            line=source_line(part.file, part.line),
            op=" ".join(filter(None, (op.kind, op.reduction, op.axes))),
            change=f"{part.before} -> {part.after}" if part.before and part.after else "",
            reason=part.reason,
            mark="" if op.times_known else AT_MOST if op.times_bounded else UNKNOWN,
            runs=op.times,
            bytes=op.times * part.bytes,
        )
        for op in collectives
        for part in op.parts
    ]


def merged(all_flows: Iterable[Flow]) -> list[Flow]:
    """Adds up the flows that differ only in their figures. The largest comes first."""
    groups = defaultdict(list)
    for flow in all_flows:
        groups[flow.line, flow.op, flow.change, flow.reason].append(flow)
    sums = (
        Flow(*key, weakest_mark(group), sum(flow.runs for flow in group), total(group))
        for key, group in groups.items()
    )
    return sorted(sums, key=lambda flow: -flow.bytes)


def total(group: Iterable[Flow]) -> int:
    """Returns what a device sends for all the flows."""
    return sum(flow.bytes for flow in group)


def weakest_mark(group: Sequence[Flow]) -> str:
    """Returns the mark that a sum of the flows has to carry."""
    marks = {flow.mark for flow in group}
    return next((mark for mark in (UNKNOWN, AT_MOST) if mark in marks), "")


def source_line(file: str | None, line: int | None) -> str:
    """Returns `file:line` without the working directory, or `unknown`."""
    return "unknown" if file is None else f"{file}:{line}".removeprefix(f"{Path.cwd()}{os.sep}")
