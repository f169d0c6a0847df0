"""A plan as one page of HTML, with no scripts and no links.

Every list on the page has a cap, so its size depends on neither the program nor the mesh.
"""

from __future__ import annotations

from collections.abc import Iterator
from html import escape
from typing import TYPE_CHECKING

from dtensor.report.page.annotations import annotations_section
from dtensor.report.page.layouts import layouts_section
from dtensor.report.page.markup import MAX_MESHES, code, mesh_name, more, note
from dtensor.report.page.memory import memory_section
from dtensor.report.page.style import STYLE
from dtensor.report.page.timeline import timeline_section
from dtensor.report.page.traffic import traffic_section
from dtensor.report.summary import levers_sentence, time_mark, time_split
from dtensor.report.traffic import LEGEND, Flow, flows, weakest_mark
from dtensor.report.units import duration, quantity, size

if TYPE_CHECKING:
    from dtensor.report.plan import Plan

_MAX_WARNINGS = 20


def plan_page(plan: Plan, title: str, *, candidates: str = "", at_any_cost: bool = True) -> str:
    """Returns the page.

    Args:
        plan: The plan.
        title: The heading.
        candidates: What `candidates_section` gives for the search that chose the plan.
        at_any_cost: Whether to price the annotations even of a large program.
    """
    report, all_flows = plan._full_report, flows(plan.collectives)
    body = [f"<h1>{escape(title)}</h1>", *_totals(plan, all_flows), candidates]
    if plan.time:
        body += timeline_section(report["time"], time_mark(plan))
        body += annotations_section(plan, at_any_cost=at_any_cost)
    body += [*traffic_section(all_flows), *memory_section(report), *layouts_section(report)]
    head = (
        '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{STYLE}</style></head><body>"
    )
    return "\n".join([head, *filter(None, body), "</body></html>\n"])


def _totals(plan: Plan, all_flows: list[Flow]) -> Iterator[str]:
    memory = plan._full_report["memory"]
    boxes = [
        (size(memory["peak_memory"]) if memory else "unknown", "predicted peak memory"),
        (weakest_mark(all_flows) + size(plan.bytes_sent), "sent"),
        (quantity(plan.flops), "flops"),
        (f"{len(plan.collectives):,}", "collectives"),
    ]
    if plan.time:
        boxes[:0] = [
            (time_mark(plan) + duration(plan.seconds or 0), "predicted time"),
            (f"{time_mark(plan)}{plan.utilization:.1%}", "predicted utilization"),
        ]
    yield '<div class="boxes">'
    yield from (f'<div class="box"><b>{escape(text)}</b>{label}</div>' for text, label in boxes)
    meshes = "; ".join(map(mesh_name, plan._report["meshes"][:MAX_MESHES]))
    yield "</div>" + note(f"For each device and call, on {meshes}.")
    if plan.time:
        yield f"<p>The predicted time is {time_split(plan.time)}.</p>"
    if levers := levers_sentence(plan):
        yield f"<p>{escape(levers)}</p>"
    marks = {time_mark(plan), *(flow.mark for flow in all_flows)}
    yield from (note(f"{mark} {meaning}") for mark, meaning in LEGEND.items() if mark in marks)
    yield from (f"<p>{code(str(each))}</p>" for each in plan.warnings[:_MAX_WARNINGS])
    yield more(len(plan.warnings) - _MAX_WARNINGS, "warnings")
