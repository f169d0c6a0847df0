"""The sentences on time and memory that open both the text and the page."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from dtensor.report.source import source_line
from dtensor.report.traffic import UNKNOWN
from dtensor.report.units import duration

if TYPE_CHECKING:
    from dtensor.report.plan import Plan
    from dtensor.report.time import Time

_MAX_CHUNKS = 3
_RECOMPUTED = {
    "attention": "attention kernel",
    "products": "matrix product",
    "others": "cheaper op",
    "collectives": "collective",
}


def time_mark(plan: Plan) -> str:
    """Returns the mark that the plan's times carry."""
    return UNKNOWN if plan.time and not plan.time.is_exact else ""


def time_split(time: Time) -> str:
    """Says what the time is spent on."""
    return (
        f"{duration(time.compute)} compute, {duration(time.memory)} memory traffic, "
        f"{duration(time.communication)} exposed communication"
    )


def levers_sentence(plan: Plan) -> str:
    """Says what the plan chunks and runs again to fit its memory limit, if anything."""
    levers = plan._report["levers"]
    chunks = list(dict.fromkeys(_chunking(plan, chunk) for chunk in levers["chunks"]))
    clauses = chunks[:_MAX_CHUNKS]
    if rest := chunks[_MAX_CHUNKS:]:
        clauses.append(f"chunks {_counted(len(rest), 'more region')}")
    counts = levers["recomputed"]
    if again := [_counted(counts[key], noun) for key, noun in _RECOMPUTED.items() if key in counts]:
        clauses.append(f"runs {listed(again)} again")
    return f"To fit in memory, it {listed(clauses)}." if clauses else ""


def _chunking(plan: Plan, chunk: dict[str, Any]) -> str:
    count = f"in {chunk['count']:,} chunks"
    if chunk["argument"] is not None:
        return f"takes {plan._name('argument', chunk['argument'])} {count} along dim {chunk['dim']}"
    if chunk["file"] is None:
        return f"works {count}"
    return f"works {count} at {source_line(chunk['file'], chunk['line'])}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(items: list[str]) -> str:
    """Returns `a, b and c`."""
    return " and ".join(filter(None, (", ".join(items[:-1]), items[-1])))
