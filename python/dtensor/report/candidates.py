"""The candidates of a search, as a section of the page: a plot by time and memory, and a table."""

import math
from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

from dtensor.report.page.markup import cell, code, more, note
from dtensor.report.units import duration, size

_MAX_POINTS, _MAX_ROWS = 400, 20
_WIDTH, _HEIGHT = 900, 340
_LEFT, _RIGHT, _TOP, _BOTTOM = 90, 880, 10, 296
_MIN_TICKS, _MAX_TICKS = 3, 8
_ROUND_DIGITS = ((1,), (1, 2, 5), (1, 1.5, 2, 3, 4, 5, 6, 8), [n / 10 for n in range(10, 100)])


class Candidate(NamedTuple):
    """One strategy that a search considered. Its figures are predicted."""

    label: str
    """A short name, such as `data=8, model=8`."""
    description: str
    """What distinguishes it, in words."""
    seconds: float
    peak_memory: int
    fits: bool
    is_finalist: bool
    """Whether it was planned in full. The figures of the others are only estimates."""


def candidates_section(candidates: Sequence[Candidate], memory_limit: float | None) -> str:
    """Returns HTML for `plan_page`. It ranks by being a finalist, then by fit, then by time."""
    if not candidates:
        return ""
    ranked = sorted(
        candidates, key=lambda each: (not each.is_finalist, not each.fits, each.seconds)
    )
    return "\n".join(
        [
            "<h2>Candidates</h2>",
            note(
                "Filled points were planned in full, and have the numbers of their rows. Hollow "
                "ones were only estimated. Red ones do not fit. Both scales are logarithmic."
            ),
            *_plot(ranked[:_MAX_POINTS], memory_limit),
            more(len(ranked) - _MAX_POINTS, "points"),
            *_table(ranked[:_MAX_ROWS]),
            more(len(ranked) - _MAX_ROWS, "rows"),
        ]
    )


class _Scale:
    """A logarithmic axis that holds `values` with a margin, between two coordinates."""

    def __init__(self, values: Sequence[float], start: float, end: float) -> None:
        low, high = math.log2(min(values)), math.log2(max(values))
        margin = max(0.06 * (high - low), 0.1)
        self._low, self._high = low - margin, high + margin
        self._start, self._end = start, end

    def at(self, value: float) -> float:
        share = (math.log2(value) - self._low) / (self._high - self._low)
        return round(self._start + share * (self._end - self._start), 1)

    def ticks(self, base: int) -> list[float]:
        """Returns at most `_MAX_TICKS` round values, in units that are powers of `base`."""
        powers = range(*(math.floor(end / math.log2(base)) for end in (self._low, self._high)))
        units = [float(base) ** power for power in (*powers, powers.stop)]
        ticks: list[float] = []
        for digits in _ROUND_DIGITS:
            values = (
                unit * ten * digit for unit in units for ten in (1, 10, 100) for digit in digits
            )
            ticks = [value for value in values if self._low <= math.log2(value) <= self._high]
            if len(ticks) >= _MIN_TICKS:
                break
        return ticks[:: max(1, math.ceil(len(ticks) / _MAX_TICKS))]


def _plot(ranked: Sequence[Candidate], limit: float | None) -> Iterator[str]:
    points = [
        (rank, each)
        for rank, each in enumerate(ranked, 1)
        if 0 < each.seconds < math.inf and 0 < each.peak_memory < math.inf
    ]
    if not points:
        return
    limits = [limit] if limit is not None and 0 < limit < math.inf else []
    x = _Scale([*limits, *(each.peak_memory for _, each in points)], _LEFT, _RIGHT)
    y = _Scale([each.seconds for _, each in points], _BOTTOM, _TOP)
    yield (
        f'<svg class="plot" viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" '
        'aria-label="Candidates by predicted time and memory">'
    )
    for tick in x.ticks(1024):
        yield _line(x.at(tick), _TOP, x.at(tick), _BOTTOM)
        yield _text(x.at(tick), _BOTTOM + 16, size(tick))
    for tick in y.ticks(1000):
        yield _line(_LEFT, y.at(tick), _RIGHT, y.at(tick))
        yield _text(_LEFT - 6, y.at(tick) + 4, duration(tick), anchor="end")
    yield _text((_LEFT + _RIGHT) / 2, _HEIGHT - 6, "predicted peak memory")
    yield f'<g transform="rotate(-90)">{_text(-(_TOP + _BOTTOM) / 2, 14, "predicted time")}</g>'
    for value in limits:
        yield _line(x.at(value), _TOP, x.at(value), _BOTTOM, "limit")
        is_left = x.at(value) < _WIDTH / 2
        at, anchor = (x.at(value) + 5, "start") if is_left else (x.at(value) - 5, "end")
        yield _text(at, _TOP + 10, f"limit {size(value)}", anchor)
    for rank, each in reversed(points):  # The best are drawn last, so that nothing covers them.
        yield _point(x.at(each.peak_memory), y.at(each.seconds), rank, each)
    yield "</svg>"


def _point(x: float, y: float, rank: int, candidate: Candidate) -> str:
    kind = ("fits" if candidate.fits else "over") + " final" * candidate.is_finalist
    tip = f"{candidate.label}: {duration(candidate.seconds)}, {size(candidate.peak_memory)}"
    is_numbered = candidate.is_finalist and rank <= _MAX_ROWS
    return (
        f'<circle class="{kind}" cx="{x}" cy="{y}" r="{8 if is_numbered else 4}">'
        f"<title>{escape(tip)}</title></circle>"
    ) + (_text(x, y + 4, str(rank), kind="rank") if is_numbered else "")


def _line(x1: float, y1: float, x2: float, y2: float, kind: str = "") -> str:
    return f'<line class="{kind}" x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}"/>'


def _text(x: float, y: float, text: str, anchor: str = "middle", kind: str = "") -> str:
    return f'<text class="{kind}" x="{x:g}" y="{y:g}" text-anchor="{anchor}">{text}</text>'


def _table(ranked: Sequence[Candidate]) -> Iterator[str]:
    yield '<table class="list ruled"><tr><th><th>Candidate<th class="figure">Predicted time'
    yield '<th class="figure">Predicted peak<th>Status<th>Strategy'
    for rank, each in enumerate(ranked, 1):
        status = "planned" if each.is_finalist else "estimated"
        yield (
            f'<tr>{cell(str(rank))}<td class="layout">{code(each.label)}'
            f"{cell(duration(each.seconds))}{cell(size(each.peak_memory))}"
            f'<td class="layout note">{status}{"" if each.fits else ", does not fit"}'
            f"<td>{escape(each.description)}"
        )
    yield "</table>"
