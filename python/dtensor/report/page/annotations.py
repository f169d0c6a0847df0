"""The page's table of what each annotation costs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dtensor.report.annotations import AnnotationCost
from dtensor.report.names import summarize
from dtensor.report.page.markup import bar, cell, code, more, note, source
from dtensor.report.summary import time_mark
from dtensor.report.units import duration, size

if TYPE_CHECKING:
    from dtensor.report.plan import Plan

_MAX_PRICED = 64


def annotations_section(plan: Plan, *, at_any_cost: bool) -> Iterator[str]:
    """Yields the annotations, dearest first. Those that cost no time are folded away."""
    annotations = plan._annotations
    if not annotations:
        return
    yield "<h2>What the annotations cost</h2>"
    if not at_any_cost and not annotations.are_cheap:
        yield note("plan.html() and plan.annotation_costs() give the time that each one costs.")
        return
    yield note(
        "What is predicted to change if one annotation is left open, and the others are kept. "
        "The savings do not add up."
    )
    costs = annotations.costs(_MAX_PRICED)
    dear = [cost for cost in costs if (cost.seconds_saved or 0) > 0]
    if dear:
        yield _table(dear, plan)
    if rest := costs[len(dear) :]:
        heading = f"Those without which no faster plan was found: {len(rest):,} of {len(costs):,}"
        yield f"<details><summary>{heading}</summary>{_table(rest, plan)}</details>"
    yield more(len(annotations) - len(costs), "annotations, of the smallest tensors,")


def _table(costs: list[AnnotationCost], plan: Plan) -> str:
    html = (
        '<table class="list ruled"><tr><th>Annotation<th>Layout<th class="figure">Time saved'
        '<th class="share">Of the call<th class="figure">Traffic saved'
        '<th class="figure">Peak memory'
    )
    for cost in costs:
        what = code(summarize(cost.tensors)) if cost.tensors else source(cost.file, cost.line)
        html += f'<tr><td>{what}<td class="layout">{code(cost.layout)}'
        if cost.seconds_saved is None or cost.bytes_saved is None:
            html += '<td colspan="4" class="note">no plan was found without it'
            continue
        added = cost.memory_added
        share = cost.seconds_saved / plan.seconds if plan.seconds else 0
        html += (
            f"{cell(time_mark(plan) + duration(cost.seconds_saved))}"
            f"<td>{bar(min(share, 1)) if share > 0 else ''}{cell(size(cost.bytes_saved))}"
            f"{cell('unknown' if added is None else '+' * (added > 0) + size(added))}"
        )
    return html + "</table>"
