"""Step time and time to the first result, beside JAX's in the same run.

Our side is either `dtensor.jit` on its own runtime, or `dtensor.jax.jit` on JAX's CPU devices. Both
sides get the same function, arguments, shardings and donation, and a step ends with its results.

In each round, each side of each workload gets a new process that has imported JAX and done nothing
with it. A workload has two devices along each axis of its mesh, so that all its axes are in use.
The time to the first result runs from the function and its NumPy arguments to the end of
the first step. So it holds tracing, compiling, placing and whatever that side must import or start:
for dtensor, `import dtensor` too. JAX's cache on disk is off.

The two processes then take turns at steps, each asleep while the other runs. The side that goes
first changes with the round. A round goes through all the workloads, so that the spread between
rounds shows both the drift of the machine and the luck of a process. A ratio is the geometric
mean, over the rounds, of the ratio of a round's medians. The programs of `MEMORY_BOUND` have meshes
of their own, and stay out of the means.
"""

import math
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from workloads.memory_bound import MEMORY_BOUND

from .chart import ratio_chart
from .isolation import isolated
from .ratios import Ratio, Rounds, geometric_mean, pooled, ratio_of_medians
from .running import DEVICES, SIDES, bench_workload, configure_jax, milliseconds
from .table import print_table
from .targets import verdict

ROUNDS = 3
TURNS = 2
STEPS_PER_TURN = 3
PLAN_DECIDES = "stencil"
"""A workload whose ratio is mostly that of the two plans, so the mean is also shown without it."""
OWN_RUNTIME, THROUGH_XLA = ("dtensor", "JAX"), ("dtensor.jax.jit", "jax.jit")
"""The pairs of `SIDES` that are compared."""
MOST_MEAN_AND_WORST = {OWN_RUNTIME: (0.5, 1.0), THROUGH_XLA: (1.0, 1.25)}
"""The targets for the ratios of step times."""
DECODING, MOST_DECODING = "smollm_decode", 0.8
"""A program that has a target of its own on our runtime."""
MOST_FIRST_RESULT = 1.15
"""The target for the mean ratio of the times to the first result through XLA."""
_MEAN = "geometric mean"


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
        is_met = panels["Time to the first result"][1][_MEAN].value <= MOST_FIRST_RESULT
        target = {f"a mean of {MOST_FIRST_RESULT}": is_met}
        print(f"\nTarget for the first result: {verdict(target)}")
    _report_targets(pair, *panels["Step time"])
    if chart is not None:
        caption = f"{pair[0]}'s time over {pair[1]}'s; less is better. Bars span {rounds} rounds."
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
    w = MEMORY_BOUND[name]() if name in MEMORY_BOUND else bench_workload(name, on_each_axis=True)
    configure_jax(math.prod(w.mesh_shape))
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
    averaged = {name: each for name, each in ratios.items() if name not in MEMORY_BOUND} or ratios
    means = {_MEAN: geometric_mean(averaged.values())}
    others = [ratio for name, ratio in averaged.items() if name != PLAN_DECIDES]
    if 0 < len(others) < len(averaged):
        means[f"mean without {PLAN_DECIDES}"] = geometric_mean(others)
    worst = max(ratios, key=lambda name: ratios[name].value)

    rows = []
    for label, ratio in (ratios | means | {f"worst: {worst}": ratios[worst]}).items():
        cells = [milliseconds(pooled(side)) for side in times.get(label, ())] or ["", ""]
        columns = {f"{side} ms": cell for side, cell in zip(pair, cells, strict=True)}
        rows.append({"workload": label, **columns, "ratio": str(ratio)})
    print_table(
        f"{title} at `bench` size on {DEVICES} devices an axis: median (quartiles), "
        f"and ratio (range) of {rounds} rounds",
        rows,
    )
    return [ratios, means]


def _report_targets(
    pair: tuple[str, str], ratios: Mapping[str, Ratio], means: Mapping[str, Ratio]
) -> None:
    mean, worst = MOST_MEAN_AND_WORST[pair]
    targets = {
        f"a mean of {mean}": means[_MEAN].value <= mean,
        f"a worst of {worst}": all(ratio.value <= worst for ratio in ratios.values()),
    }
    if pair == OWN_RUNTIME and DECODING in ratios:
        targets[f"{MOST_DECODING} on {DECODING}"] = ratios[DECODING].value <= MOST_DECODING
    print(f"\nTargets for step time: {verdict(targets)}")
