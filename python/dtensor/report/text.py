"""A plan as text for a terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dtensor.report.names import summarize
from dtensor.report.source import NO_LINE, source_text, visible
from dtensor.report.summary import levers_sentence, time_mark, time_split
from dtensor.report.traffic import (
    LEGEND,
    Flow,
    by_line,
    flows,
    merged,
    shared_reasons,
    total,
    weakest_mark,
)
from dtensor.report.units import duration, size

if TYPE_CHECKING:
    from dtensor.report.plan import Plan

_MAX_UNMERGED = 12
_MAX_ROWS = 50
_MAX_ANNOTATIONS = 5


def plan_text(plan: Plan, *, at_any_cost: bool = False) -> str:
    """Returns the totals, a table of the collectives, the dearest annotations and the warnings.

    Annotations are priced only for a small program, unless `at_any_cost` is set.
    """
    rows = flows(plan.collectives)
    lines = _totals(plan, rows)
    if len(rows) > _MAX_UNMERGED:
        lines.append(f"The {len(plan.collectives):,} collectives, by source line and reason:")
        rows = merged(rows)
        rows[:_MAX_ROWS] = [row for group in by_line(rows[:_MAX_ROWS]) for row in group]
    if rows:
        lines += _table(rows[:_MAX_ROWS])
    if rest := rows[_MAX_ROWS:]:
        lines.append(f"  {len(rest):,} more rows send {total(rest):,} bytes; the JSON has them.")
    if plan.fallbacks:
        most = sum(op.bytes for op in plan.fallbacks)
        lines.append(f"If a scale is infinite, {most:,} more bytes are sent each time it is used.")
    if plan.time and plan._annotations:
        if at_any_cost or plan._annotations.are_cheap:
            lines += _annotations(plan)
        else:
            lines.append("plan.annotation_costs() gives the time that each annotation costs.")
    marks = {time_mark(plan), *(row.mark for row in rows)}
    lines += [f"{mark} {meaning}" for mark, meaning in LEGEND.items() if mark in marks]
    return "\n".join(map(visible, [*lines, *map(str, plan.warnings)]))


def _totals(plan: Plan, rows: list[Flow]) -> list[str]:
    sent = f"{weakest_mark(rows)}{plan.bytes_sent:,}"
    totals = f"Each device sends {sent} bytes and does {plan.flops:,} flops a call"
    if len(plan._report["meshes"]) > 1:
        totals += ", at most"
    lines = [totals + ("." if rows else ", with no collectives.")]
    if plan.time:
        seconds = time_mark(plan) + duration(plan.seconds or 0)
        lines.append(f"Predicted time is {seconds}, at {plan.utilization:.1%} utilization:")
        lines.append(f"  {time_split(plan.time)}.")
    memory = plan._full_report["memory"]
    peak = "unknown" if memory is None else f"{memory['peak_memory']:,} bytes"
    return [*lines, f"Predicted peak memory is {peak}.", *filter(None, [levers_sentence(plan)])]


def _table(rows: list[Flow]) -> list[str]:
    """Gives each row a few short lines. A reason that rows share becomes a footnote."""
    figures = [(f"{row.mark}{row.bytes:,}", f"{row.mark}{row.runs:,}") for row in rows]
    widths = [max(map(len, column)) for column in zip(("bytes", "runs"), *figures, strict=True)]
    notes = shared_reasons(rows)

    def line(sent: str, runs: str, text: str) -> str:
        return f"  {sent:>{widths[0]}}  {runs:>{widths[1]}}  {text}"

    lines, last_line = [line("bytes", "runs", "collective")], NO_LINE
    for row, (sent, runs) in zip(rows, figures, strict=True):
        lines.append(line(sent, runs, row.op + ("" if row.line == NO_LINE else f" at {row.line}")))
        details = [summarize(row.names), row.change, row.reason]
        if row.reason in notes:
            details[1:] = [f"{row.change or 'see'} {notes[row.reason]}"]
        if row.line != last_line and (code := source_text(*row.place)):
            details.insert(0, f"| {code}")
        lines += [line("", "", f"  {text}") for text in details if text]
        last_line = row.line
    return lines + [f"  {number} {reason}" for reason, number in notes.items()]


def _annotations(plan: Plan) -> list[str]:
    costs = plan.annotation_costs()
    dear = [cost for cost in costs if (cost.seconds_saved or 0) > 0][:_MAX_ANNOTATIONS]
    lines = ["Predicted time saved if one annotation were left open:"] if dear else []
    for cost in dear:
        saved = time_mark(plan) + duration(cost.seconds_saved or 0)
        memory = f", for {size(added)} more memory" if (added := cost.memory_added or 0) > 0 else ""
        lines.append(f"  {saved:>8}  {cost.layout} of {cost.label}{memory}")
    if failed := sum(cost.saving is None for cost in costs):
        lines.append(f"For {failed:,} of {len(costs):,} annotations, no plan was found without it.")
    elif costs and not dear:
        lines.append("No annotation is predicted to save time if it alone were left open.")
    return lines
