"""Sums a plan's collectives into rows, for the text and for the page."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from dtensor.report.collective import Collective
from dtensor.report.source import source_line

AT_MOST, UNKNOWN = "<=", "~"
LEGEND = {
    AT_MOST: "is a bound: a loop may end sooner, or a branch may not be taken.",
    UNKNOWN: "counts a loop or a branch once, as its runs are not known.",
}


@dataclass(frozen=True)
class Flow:
    """Tensors that move in the same way, for the same reason, from one source line."""

    place: tuple[str | None, int | None]
    """The file and the line."""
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
    names: tuple[str, ...]
    """What the user calls them."""

    @property
    def line(self) -> str:
        """The place as text."""
        return source_line(*self.place)


def flows(collectives: Iterable[Collective]) -> list[Flow]:
    """Returns a flow for each tensor of each collective, in program order."""
    return [
        Flow(
            place=(part.file, part.line),
            op=" ".join(filter(None, (op.kind, op.reduction, op.axes))),
            change=f"{part.before} -> {part.after}" if part.before and part.after else "",
            reason=part.reason.replace(f" on line {part.line} needs", " on this line needs"),
            mark="" if op.times_known else AT_MOST if op.times_bounded else UNKNOWN,
            runs=op.times,
            bytes=op.times * part.bytes,
            names=(part.name,),
        )
        for op in collectives
        for part in op.parts
    ]


def merged(all_flows: Iterable[Flow]) -> list[Flow]:
    """Adds up the flows that differ only in their figures. The largest comes first."""
    groups = defaultdict(list)
    for flow in all_flows:
        groups[flow.place, flow.op, flow.change, flow.reason].append(flow)
    sums = (
        Flow(
            *key,
            weakest_mark(group),
            sum(flow.runs for flow in group),
            total(group),
            tuple(name for flow in group for name in flow.names),
        )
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


def shared_reasons(rows: Iterable[Flow]) -> dict[str, str]:
    """Numbers the reasons that several rows have, so that each need be spelled out only once."""
    counts = Counter(row.reason for row in rows)
    shared = (reason for reason, count in counts.items() if reason and count > 1)
    return {reason: f"({number})" for number, reason in enumerate(shared, 1)}


def by_line(all_flows: Iterable[Flow]) -> list[list[Flow]]:
    """Groups flows by their source line. The line that sends most comes first."""
    groups = defaultdict(list)
    for flow in all_flows:
        groups[flow.place].append(flow)
    return sorted(groups.values(), key=total, reverse=True)
