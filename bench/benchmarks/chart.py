"""Draws ratios with their spread, as an SVG that needs no other file."""

import math
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from string import Template

from .ratios import Ratio

Groups = Sequence[Mapping[str, Ratio]]
"""Labelled rows, in groups. The groups after the first are summaries, and are set in bold."""

_MARGIN, _LABELS, _PLOT, _VALUES, _GUTTER = 16, 170, 250, 52, 28
_TOP, _ROW, _GROUP_GAP = 66, 20, 10
_MOST_TICKS = 6

# The chart has its own background, since a page's theme need not be the browser's. Colours are
# written out, since many SVG viewers know no CSS variables.
_COLOURS = Template("""
rect { fill: $paper }
text { fill: $ink }
.grid, .guide { stroke: $grid }
.parity { stroke: $ink }
.less { fill: $less; stroke: $less }
.more { fill: $more; stroke: $more }
""")
_LIGHT = _COLOURS.substitute(
    paper="#ffffff", ink="#1f2328", grid="#d8dee4", less="#0969da", more="#bc4c00"
)
_DARK = _COLOURS.substitute(
    paper="#0d1117", ink="#e6edf3", grid="#30363d", less="#58a6ff", more="#f0883e"
)
_STYLE = Template("""
text { font-size: 13px; font-family: system-ui, sans-serif; dominant-baseline: central }
.bold { font-weight: 600 }
.end { text-anchor: end }
.middle { text-anchor: middle }
.guide { stroke-dasharray: 1 3 }
.less, .more { stroke-width: 2 }
$light@media (prefers-color-scheme: dark) {$dark}
""").substitute(light=_LIGHT, dark=_DARK)


def ratio_chart(caption: str, panels: Mapping[str, Groups]) -> str:
    """Returns titled panels side by side, on logarithmic axes. All must have the same labels."""
    rows = list(_rows(next(iter(panels.values()))))
    bottom = rows[-1][0] + _ROW / 2
    pitch = _PLOT + _VALUES + _GUTTER
    width = 2 * _MARGIN + _LABELS + pitch * len(panels) - _GUTTER
    height = bottom + _ROW + _MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height:g}" '
        f'viewBox="0 0 {width} {height:g}" role="img">',
        f"<title>{escape(caption)}</title>",
        f"<style>{_STYLE}</style>",
        '<rect width="100%" height="100%" rx="6"/>',
        _text(_MARGIN, _MARGIN + 4, caption, ""),
        *(_text(_MARGIN, y, label, weight) for y, label, _, weight in rows),
    ]
    for index, (title, groups) in enumerate(panels.items()):
        parts += _panel(title, groups, _MARGIN + _LABELS + index * pitch, bottom)
    return "\n".join([*parts, "</svg>\n"])


def _rows(groups: Groups) -> Iterator[tuple[float, str, Ratio, str]]:
    """Yields the height, label, ratio and font weight of each row."""
    y = _TOP + _ROW / 2
    for index, group in enumerate(groups):
        for label, ratio in group.items():
            yield y, label, ratio, "bold" if index else ""
            y += _ROW
        y += _GROUP_GAP


def _panel(title: str, groups: Groups, left: float, bottom: float) -> Iterator[str]:
    rows = list(_rows(groups))
    powers = [math.log2(x) for _, _, ratio, _ in rows for x in ratio.by_round]
    low, high = math.floor(min(-1, *powers)), math.ceil(max(1, *powers))

    def x_of(ratio: float) -> float:
        return left + _PLOT * (math.log2(ratio) - low) / (high - low)

    yield _text(left + _PLOT / 2, _TOP - 14, title, "bold middle")
    stride = math.ceil((high - low + 1) / _MOST_TICKS)
    for power in (power for power in range(low, high + 1) if power % stride == 0):
        x = x_of(2**power)
        yield _line(x, _TOP, x, bottom, "grid" if power else "parity")
        yield _text(x, bottom + 12, f"1/{2**-power}" if power < 0 else str(2**power), "middle")
    for y, _, ratio, weight in rows:
        colour = "more" if ratio.value > 1 else "less"
        yield _line(left, y, left + _PLOT, y, "guide")
        yield _line(x_of(min(ratio.by_round)), y, x_of(max(ratio.by_round)), y, colour)
        yield f'<circle cx="{x_of(ratio.value):.1f}" cy="{y:g}" r="2.5" class="{colour}"/>'
        yield _text(left + _PLOT + _VALUES - 8, y, f"{ratio.value:.2f}", f"end {weight}")


def _text(x: float, y: float, text: str, classes: str) -> str:
    return f'<text x="{x:.1f}" y="{y:g}" class="{classes.strip()}">{escape(text)}</text>'


def _line(x1: float, y1: float, x2: float, y2: float, classes: str) -> str:
    return f'<line x1="{x1:.1f}" y1="{y1:g}" x2="{x2:.1f}" y2="{y2:g}" class="{classes}"/>'
