"""Step time and time to the first result, beside JAX's in the same run.

Our side is either `dtensor.jit` on its own runtime, or `dtensor.jax.jit` on JAX's CPU devices. Both
sides get the same function, arguments, shardings and donation, and a step ends with its results.

In each round, each side of each workload gets a new process that has imported JAX and done nothing
with it. The time to the first result runs from the function and its NumPy arguments to the end of
the first step. So it holds tracing, compiling, placing and whatever that side must import or start:
for dtensor, `import dtensor` too. JAX's cache on disk is off.

The two processes then take turns at steps, each asleep while the other runs. The side that goes
first changes with the round. A round goes through all the workloads, so that the spread between
rounds shows both the drift of the machine and the luck of a process. A ratio is the geometric
mean, over the rounds, of the ratio of a round's medians.
"""

import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from .chart import ratio_chart
from .isolation import isolated
from .ratios import Ratio, Rounds, geometric_mean, pooled, ratio_of_medians
from .running import DEVICES, SIDES, bench_workload, milliseconds
from .table import print_table
from .targets import verdict

ROUNDS = 3
TURNS = 2
STEPS_PER_TURN = 3
PLAN_DECIDES = "stencil"
"""A workload whose ratio is mostly that of the two plans, so the mean is also shown without it."""
OWN_RUNTIME, THROUGH_XLA = ("dtensor", "JAX"), ("dtensor.jax.jit", "jax.jit")
"""The pairs of `SIDES` that are compared."""
MOST_MEAN, MOST_WORST = 1.0, 1.25
"""The targets for the ratios of step times through XLA."""


@dataclass
class Times:
    """The seconds that one side took on one workload, in each round."""

    first_result: list[list[float]] = field(default_factory=list)
    steps: list[list[float]] = field(default_factory=list)


def run(
    pair: tuple[str, str], names: Sequence[str], rounds: int = ROUNDS, chart: Path | None = None
) -> None:
    """Measures the named workloads, prints the tables, and draws the ratios in the file `chart`."""
    times = {name: {side: Times() for side in pair} for name in names}
    for index in range(rounds):
        print(f"round {index + 1} of {rounds}", file=sys.stderr, flush=True)
        order = pair[:: -1 if index % 2 else 1]
        for name, sides in times.items():
            _measure_round(name, {side: sides[side] for side in order})

    steps = {name: [each.steps for each in sides.values()] for name, sides in times.items()}
    firsts = {name: [each.first_result for each in sides.values()] for name, sides in times.items()}
    panels = {
        title: _report(title, pair, measured, rounds)
        for title, measured in (("Step time", steps), ("Time to the first result", firsts))
    }
    if pair == THROUGH_XLA:
        _report_targets(list(panels["Step time"][0].values()))
    if chart is not None:
        caption = (
            f"{pair[0]}'s time over {pair[1]}'s on {DEVICES} devices; less is better. "
            f"Bars span {rounds} rounds."
        )
        chart.write_text(ratio_chart(caption, panels))


def _measure_round(name: str, times: Mapping[str, Times]) -> None:
    with ExitStack() as processes:
        turns = []
        for side, own in times.items():
            next_times = processes.enter_context(isolated("forkserver", _time_side, side, name))
            own.first_result.append(next_times())
            own.steps.append([])
            turns.append((next_times, own.steps[-1]))
        for next_times, steps in turns * TURNS:
            steps.extend(next_times())


def _time_side(side: str, name: str) -> Iterator[list[float]]:
    """Yields the time to the first result, and then the step times of one turn after another."""
    w = bench_workload(name)
    args = w.make_args(0)
    start = time.perf_counter()
    loop = SIDES[side](w, args)
    loop.advance()
    yield [time.perf_counter() - start]
    while True:
        loop.advance()  # Refills the caches, while the other side's threads go idle.
        yield [loop.advance() for _ in range(STEPS_PER_TURN)]


def _report(
    title: str, pair: tuple[str, str], times: Mapping[str, Sequence[Rounds]], rounds: int
) -> list[dict[str, Ratio]]:
    """Prints a table, and returns the ratios of the workloads and then their means."""
    ratios = {name: ratio_of_medians(*sides) for name, sides in times.items()}
    means = {"geometric mean": geometric_mean(ratios.values())}
    others = [ratio for name, ratio in ratios.items() if name != PLAN_DECIDES]
    if 0 < len(others) < len(ratios):
        means[f"mean without {PLAN_DECIDES}"] = geometric_mean(others)
    worst = max(ratios, key=lambda name: ratios[name].value)

    rows = []
    for label, ratio in (ratios | means | {f"worst: {worst}": ratios[worst]}).items():
        cells = [milliseconds(pooled(side)) for side in times.get(label, ())] or ["", ""]
        columns = {f"{side} ms": cell for side, cell in zip(pair, cells, strict=True)}
        rows.append({"workload": label, **columns, "ratio": str(ratio)})
    print_table(
        f"{title} at `bench` size on {DEVICES} devices: median (quartiles), "
        f"and ratio (range) of {rounds} rounds",
        rows,
    )
    return [ratios, means]


def _report_targets(ratios: Sequence[Ratio]) -> None:
    targets = {
        f"a mean of {MOST_MEAN}": geometric_mean(ratios).value <= MOST_MEAN,
        f"a worst of {MOST_WORST}": all(ratio.value <= MOST_WORST for ratio in ratios),
    }
    print(f"\nTargets for step time: {verdict(targets)}")
