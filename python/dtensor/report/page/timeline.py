"""The page's timeline: kernels and collectives in two lanes, and one trip of the main loops."""

from collections import defaultdict
from collections.abc import Iterator
from html import escape
from string import ascii_uppercase
from typing import NamedTuple

from dtensor.compiler import Json
from dtensor.report.page.markup import line_of, more, note, source
from dtensor.report.units import duration

_MAX_REGIONS = 5
_STEPS = 150
"""A lane has at most this many ops of their own, and as many blocks of shorter ones."""
_LEAST_SHARE = 0.02
_BRANCHES = frozenset({"if", "index_switch"})


class _Region(NamedTuple):
    span: Json
    seconds: float
    """Over a whole call."""


def timeline_section(time: Json, mark: str) -> Iterator[str]:
    """Yields the course of a call, and below it that of the regions that take longest."""
    yield "<h2>Predicted timeline</h2>"
    if not time["timeline"]:
        yield note("The program has no kernels and no collectives.")
        return
    yield note(
        "A gap in compute is a wait for a collective. Pale blocks are runs "
        "of short ops, and striped ones are loops or branches. Point at one for its source line."
    )
    every = list(_regions(time["timeline"], 1))
    large = [region for region in every if region.seconds >= _LEAST_SHARE * time["seconds"]]
    longest = sorted(large, key=lambda region: -region.seconds)[:_MAX_REGIONS]
    shown = [region for region in large if any(region is each for each in longest)]
    letters = {id(region.span): ascii_uppercase[index] for index, region in enumerate(shown)}
    yield _lanes(time["timeline"], letters, mark)
    for span, seconds in shown:
        what = (
            "The slowest arm of the branch" if span["op"] in _BRANCHES else "One trip of the loop"
        )
        share = seconds / time["seconds"]
        yield (
            f"<details open><summary><b>{letters[id(span)]}</b>, {share:.0%} of "
            f"the call. {what} at {source(span['file'], span['line'])}</summary>"
            f"{_lanes(span['body'], letters, mark)}</details>"
        )
    yield more(len(every) - len(shown), "loops and branches")


def _regions(spans: list[Json], runs: float) -> Iterator[_Region]:
    """Yields each loop and branch before those in it, given how often `spans` run in a call."""
    for span in spans:
        if span["body"]:
            yield _Region(span, runs * span["seconds"])
            yield from _regions(span["body"], runs * span["seconds"] / _end(span["body"]))


def _end(spans: list[Json]) -> float:
    return float(max(span["start"] + span["seconds"] for span in spans))


def _communicates(span: Json) -> bool:
    return span["kind"] == "collective" or any(map(_communicates, span["body"]))


def _lanes(spans: list[Json], letters: dict[int, str], mark: str) -> str:
    end = _end(spans)
    lanes = {
        "compute": [span for span in spans if span["kind"] != "collective"],
        "communication": list(filter(_communicates, spans)),
    }
    rows = "".join(
        f'<div class="note">{name}</div><div class="lane {name}">'
        f"{''.join(_blocks(own, end, letters))}</div>"
        for name, own in lanes.items()
    )
    ticks = "".join(
        f"<span>{text}</span>" for text in ("0", duration(end / 2), mark + duration(end))
    )
    return f'<div class="chart">{rows}<div></div><div class="ticks note">{ticks}</div></div>'


def _blocks(spans: list[Json], end: float, letters: dict[int, str]) -> Iterator[str]:
    """Draws a lane. Short ops that start in one step are one block, as wide as their sum."""
    runs = defaultdict(list)
    for index, span in enumerate(sorted(spans, key=lambda span: span["start"])):
        is_short = span["seconds"] < end / _STEPS
        runs[int(span["start"] / end * _STEPS) if is_short else -1 - index].append(span)
    for run in runs.values():
        longest = max(run, key=lambda span: span["seconds"])
        seconds = sum(span["seconds"] for span in run)
        tip = f"{longest['op']} at {line_of(longest)}"
        if len(run) > 1:
            kind, label, tip = "run", "", f"{len(run):,} ops, the longest {tip}"
        else:
            kind, label = longest["kind"], letters.get(id(longest), "")
        left = run[0]["start"] / end
        yield (
            f'<div class="{kind}" style="left:{left:.2%};width:{seconds / end:.2%}"'
            f' title="{duration(seconds)}: {escape(tip)}">{label}</div>'
        )
