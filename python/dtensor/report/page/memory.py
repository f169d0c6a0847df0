"""The page's chart of what a device holds."""

import math
from collections.abc import Iterator
from html import escape

from dtensor.compiler import Json
from dtensor.report.page.markup import (
    MAX_MESHES,
    figure,
    line_of,
    mesh_name,
    more,
    note,
    source,
)
from dtensor.report.units import size

_MAX_STEPS = 300
_CHART_HEIGHT = 200


def memory_section(report: Json) -> Iterator[str]:
    """Yields a chart for each mesh, and the largest tensors at its peak."""
    yield "<h2>Memory over time</h2>"
    if report["memory"] is None:
        yield note("The memory of this program cannot be predicted.")
        return
    yield note(
        "What a device is predicted to hold, from the liveness of its tensors. The dark band is "
        "the arguments and results, and red is the peak. Point at a bar for its source line."
    )
    stages = list(zip(report["meshes"], report["memory"]["meshes"], strict=True))
    for mesh, stage in stages[:MAX_MESHES]:
        if len(stages) > 1:
            yield f"<h3>{escape(mesh_name(mesh))}</h3>"
        yield _chart(stage)
        yield '<table class="list" style="width:auto"><tr><th>Largest at the peak'
        yield '<th class="figure">Bytes<th>From'
        for buffer in stage["largest"]:
            place = buffer["file"], buffer["line"]
            origin = "an argument or a result" if buffer["boundary"] else source(*place)
            yield (
                f"<tr><td><code>{escape(buffer['type'])}</code>"
                f"{figure(buffer['bytes'])}<td>{origin}"
            )
        yield "</table>"
    yield more(len(stages) - MAX_MESHES, "meshes")


def _chart(stage: Json) -> str:
    """Draws a bar for the highest of each run of samples, so that no peak is lost."""
    samples = stage["timeline"] or [{"bytes": stage["boundary_bytes"], "file": None, "line": None}]
    run = math.ceil(len(samples) / _MAX_STEPS)
    steps = [
        max(samples[start : start + run], key=lambda sample: sample["bytes"])
        for start in range(0, len(samples), run)
    ]
    top, highest = max(stage["peak_memory"], 1), max(steps, key=lambda step: step["bytes"])

    def bar(x: int, width: int, held: int, kind: str, tip: str) -> str:
        height = _CHART_HEIGHT * held / top
        return (
            f'<rect class="{kind}" x="{x}" y="{_CHART_HEIGHT - height:.1f}" width="{width}" '
            f'height="{height:.1f}"><title>{held:,} bytes: {escape(tip)}</title></rect>'
        )

    bars = [
        bar(x, 1, step["bytes"], "peak" if step is highest else "", line_of(step))
        for x, step in enumerate(steps)
    ]
    bars.append(bar(0, len(steps), stage["boundary_bytes"], "boundary", "arguments and results"))
    ticks = "".join(f"<span>{size(held)}</span>" for held in (0, top // 2, top))
    return (
        f'<div class="chart"><div class="ticks up note">{ticks}</div>'
        f'<svg viewBox="0 0 {len(steps)} {_CHART_HEIGHT}" preserveAspectRatio="none" role="img" '
        f'aria-label="Memory over time">{"".join(bars)}</svg><div></div>'
        '<div class="ticks note"><span>start of the call</span><span>end</span></div></div>'
    )
