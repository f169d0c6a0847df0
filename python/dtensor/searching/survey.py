"""Estimates many shapes of mesh, and plans the best few in full."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from dtensor.compiler import limits
from dtensor.errors import Error
from dtensor.frontend.progress import Progress
from dtensor.machine import Machine
from dtensor.report.candidates import Candidate
from dtensor.report.plan import Plan
from dtensor.report.units import size
from dtensor.searching.shapes import Axes, Shape, Shapes, label_of
from dtensor.searching.strategy import Builder, Strategies, Strategy
from dtensor.searching.words import describe

_AXIS_HANDICAP = 0.001
"""Of two meshes that are this close, the one with fewer axes comes first."""
_LEAST_GAIN, _MOST_MISSES = 0.05, 2
"""The devices are doubled until that has failed so many times in a row to save this share."""
_SHAPES_FOR_MORE = 2
"""How many shapes are tried for each larger count of devices."""


class Planner(Protocol):
    """A program that can be planned on any shape of mesh."""

    def estimate(self, shape: Shape) -> Plan:
        """Returns the fastest plan that fits, or else the smallest. Threads may call it at once."""

    def finish(self, shape: Shape, estimate: Plan) -> tuple[Plan, Builder | None]:
        """Returns the plan that would run, and what makes a step of it. It fits, or raises."""


@dataclass(frozen=True)
class Cluster:
    """What a search has to work with."""

    devices: int
    machine: Machine
    memory_limit: float | None
    memory_margin: float

    def __post_init__(self) -> None:
        count: object = self.devices
        if not isinstance(count, int) or isinstance(count, bool) or count < 1:
            raise Error(f"devices: expected a positive count, got {count!r}")
        if count > limits().devices:
            raise Error(f"devices: a mesh may have at most {limits().devices} devices")

    def holds(self, plan: Plan) -> bool:
        """Says whether the plan's peak, with the margin, is within the limit."""
        need = plan.peak_memory + int(self.memory_margin * plan.peak_memory)
        return self.memory_limit is None or need <= self.memory_limit


class _Estimate(NamedTuple):
    shape: Shape
    plan: Plan
    seconds: float
    fits: bool

    @property
    def rank(self) -> tuple[bool, float]:
        cost = self.seconds if self.fits else self.plan.peak_memory
        return not self.fits, cost * (1 + _AXIS_HANDICAP * len(self.shape))


def survey(planner: Planner, axes: Axes, cluster: Cluster, top: int) -> Strategies:
    """Returns up to `top` strategies that fit, and that differ in more than their mesh.

    Raises:
        Error: If there is none.
    """
    if not isinstance(top, int) or top < 1:
        raise Error(f"top: expected a positive count, got {top!r}")
    progress, errors = Progress(), list[Error]()
    estimates = sorted(
        _estimates(planner, axes, cluster.devices, cluster, progress, errors),
        key=lambda each: each.rank,
    )
    found: dict[str, Strategy] = {}
    others: list[Candidate] = []
    finished: set[str] = set()
    for shape, plan, seconds, fits in estimates:
        words = describe(plan, cluster.machine)
        if fits and len(finished) < top and words not in finished:
            try:
                with progress.stage(f"finishing {label_of(shape)}"):
                    whole, builder = planner.finish(shape, plan)
                finished.add(words)
                words = describe(whole, cluster.machine)
                if words not in found:
                    found[words] = Strategy(dict(shape), whole, words, builder)
                    continue
            except Error as error:
                errors.insert(0, error)
                fits = False
        others.append(Candidate(label_of(shape), words, seconds, plan.peak_memory, fits, False))
    if found:
        return Strategies(found.values(), others, cluster.machine, cluster.memory_limit)
    if estimates and not estimates[0].fits:
        raise Error(_refusal(planner, axes, cluster, estimates[0].plan.peak_memory, progress))
    if errors:
        raise errors[0]
    given = ", ".join(f"{name}={count}" for name, count in axes.named.items() if count)
    raise Error(f"no mesh of {cluster.devices:,} devices has the axes {given}")


def _estimates(
    planner: Planner,
    axes: Axes,
    devices: int,
    cluster: Cluster,
    progress: Progress,
    errors: list[Error],
    most: int | None = None,
) -> Iterator[_Estimate]:
    """Tries the `most` first shapes, or all rounds. A shape that is refused adds to `errors`."""
    ranks: dict[Shape, tuple[bool, float]] = {}
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        for shapes in Shapes(axes, devices, cluster.machine).rounds(ranks):
            futures = {shape: pool.submit(planner.estimate, shape) for shape in shapes[:most]}
            for shape, future in futures.items():
                ranks[shape] = True, float("inf")
                try:
                    with progress.stage(f"trying mesh {len(ranks)}, {label_of(shape)}"):
                        plan = future.result()
                except Error as error:
                    errors.append(error)
                    continue
                if plan.seconds is None:
                    raise Error("the search needs a program of one mesh, with static shapes")
                estimate = _Estimate(shape, plan, plan.seconds, cluster.holds(plan))
                ranks[shape] = estimate.rank
                yield estimate
            if most is not None:
                break
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _refusal(planner: Planner, axes: Axes, cluster: Cluster, peak: int, progress: Progress) -> str:
    """Doubles the devices until a plan fits, and returns the message."""
    text = (
        f"no plan fits {size(cluster.memory_limit or 0)} a device on {cluster.devices:,} devices; "
        f"the smallest peak found is {size(peak)}, and a margin of {cluster.memory_margin:.0%} "
        "comes on top"
    )
    if axes.are_fixed:
        return f"{text}. The mesh is pinned, so no more devices were tried"
    devices, misses = cluster.devices, 0
    while 2 * devices <= limits().devices and misses < _MOST_MISSES:
        devices *= 2
        more = _estimates(planner, axes, devices, cluster, progress, [], _SHAPES_FOR_MORE)
        best = min(more, key=lambda each: each.rank, default=None)
        if best is not None and best.fits:
            return f"{text}. {devices:,} devices would fit, as {label_of(best.shape)}"
        least = peak if best is None else min(peak, best.plan.peak_memory)
        peak, misses = least, misses + 1 if least > (1 - _LEAST_GAIN) * peak else 0
    return f"{text}. None was found on up to {devices:,} either, where the least is {size(peak)}"
