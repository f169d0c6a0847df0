"""The page's table of collectives, by source line."""

from collections.abc import Iterator
from html import escape

from dtensor.report.names import summarize
from dtensor.report.page.markup import bar, code, figure, more, note, source
from dtensor.report.traffic import Flow, by_line, merged, shared_reasons, total, weakest_mark

_MAX_LINES, _MAX_FLOWS_OF_LINE = 60, 6


def traffic_section(all_flows: list[Flow]) -> Iterator[str]:
    """Yields a bar for each source line, over its collectives."""
    yield "<h2>Traffic by source line</h2>"
    if not all_flows:
        yield note("There are no collectives.")
        return
    groups = by_line(merged(all_flows))
    notes = shared_reasons(
        flow for group in groups[:_MAX_LINES] for flow in group[:_MAX_FLOWS_OF_LINE]
    )
    spelled: set[str] = set()
    yield '<table class="list"><tr><th>Collective<th class="figure">Bytes'
    yield '<th class="figure">Runs<th>Tensors and layouts<th>Why'
    for group in groups[:_MAX_LINES]:
        yield (
            f'<tr class="line"><td colspan="5">{source(*group[0].place)}'
            f'<tr><td class="op">{bar(total(group) / max(total(groups[0]), 1))}'
        )
        yield figure(total(group), weakest_mark(group)) if len(group) > 1 else ""
        yield from _rows(group, notes, spelled)
    yield "</table>"
    if hidden := groups[_MAX_LINES:]:
        yield more(len(hidden), f"lines, which send {sum(map(total, hidden)):,} bytes,")


def _rows(group: list[Flow], notes: dict[str, str], spelled: set[str]) -> Iterator[str]:
    """Yields the rows of a line, and adds their reasons to those that have been `spelled` out."""
    for flow in group[:_MAX_FLOWS_OF_LINE]:
        names = summarize(flow.names)
        reason = escape(flow.reason)
        if number := notes.get(flow.reason):
            again = f'<span title="{reason}">as {number}</span>'
            reason = again if flow.reason in spelled else f"{number} {reason}"
        yield (
            f'<tr><td class="op">{code(flow.op)}'
            f"{figure(flow.bytes, flow.mark)}{figure(flow.runs, flow.mark)}"
            f'<td class="change"><div class="name">{code(names)}</div>{code(flow.change)}'
            f'<td class="note">{reason}'
        )
        spelled.add(flow.reason)
    if rest := group[_MAX_FLOWS_OF_LINE:]:
        yield f'<tr><td class="op note">{len(rest):,} more{figure(total(rest), weakest_mark(rest))}'
