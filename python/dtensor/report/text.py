"""A plan as text for a terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dtensor.report.traffic import LEGEND, Flow, flows, merged, total, weakest_mark

if TYPE_CHECKING:
    from dtensor.report.plan import Plan

_MAX_UNMERGED = 12
_MAX_ROWS = 50


def plan_text(plan: Plan, peak_memory: int | None, *, several_meshes: bool) -> str:
    """Returns the totals, a table of the collectives, and the warnings."""
    rows = flows(plan.collectives)
    sent = f"{weakest_mark(rows)}{plan.bytes_sent:,}"
    totals = f"Each device sends {sent} bytes and does {plan.flops:,} flops a call"
    if several_meshes:
        totals += ", at most"
    peak = "unknown" if peak_memory is None else f"{peak_memory:,} bytes"
    lines = [totals + ("." if rows else ", with no collectives.")]
    lines.append(f"Predicted peak memory is {peak}.")
    if len(rows) > _MAX_UNMERGED:
        lines.append(f"The {len(plan.collectives):,} collectives, by source line and reason:")
        rows = merged(rows)
    if rows:
        lines += _table(rows[:_MAX_ROWS])
    if rest := rows[_MAX_ROWS:]:
        lines.append(f"  {len(rest):,} more rows send {total(rest):,} bytes; the JSON has them.")
    if plan.fallbacks:
        most = sum(op.bytes for op in plan.fallbacks)
        lines.append(f"If a scale is infinite, {most:,} more bytes are sent each time it is used.")
    marks = {row.mark for row in rows}
    lines += [f"{mark} {meaning}" for mark, meaning in LEGEND.items() if mark in marks]
    return "\n".join([*lines, *map(str, plan.warnings)])


def _table(rows: list[Flow]) -> list[str]:
    """Gives each row three lines at most, so that it fits a terminal."""
    figures = [(f"{row.mark}{row.bytes:,}", f"{row.mark}{row.runs:,}") for row in rows]
    widths = [max(map(len, column)) for column in zip(("bytes", "runs"), *figures, strict=True)]

    def line(sent: str, runs: str, text: str) -> str:
        return f"  {sent:>{widths[0]}}  {runs:>{widths[1]}}  {text}"

    lines = [line("bytes", "runs", "collective")]
    for row, (sent, runs) in zip(rows, figures, strict=True):
        place = "" if row.line == "unknown" else f" at {row.line}"
        lines.append(line(sent, runs, row.op + place))
        lines += [line("", "", f"  {text}") for text in (row.change, row.reason) if text]
    return lines
