"""How much the two stages of `examples/pipeline.py` overlap in time, with one device each."""

import runpy
import statistics
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import PartitionSpec as P

import dtensor

from .running import ROUNDS, STEPS_PER_ROUND, milliseconds
from .table import Row, print_table

ROWS, WIDTH = 256, 256
_ONE_DEVICE = "both stages on one device"

example = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "examples/pipeline.py")))


class Timing(NamedTuple):
    """One step, in seconds."""

    step: float
    busy: list[float]
    """The time that each device spent outside communication, any wait for a core included."""

    @property
    def overlap(self) -> float:
        """A lower bound on the time for which both devices were busy at once."""
        return max(0.0, sum(self.busy) - self.step)


def run() -> None:
    """Measures the pipeline beside the same work without overlap, and prints the table."""
    first, last = (dtensor.Mesh({"model": 1}, devices=[device]) for device in range(2))
    shared, apart = example.Stages(first, first), example.Stages(first, last)
    steps = {
        _ONE_DEVICE: example.pipelined_step(shared),
        "a microbatch at a time": example.pipelined_step(apart, _one_at_a_time),
        "one forward, one backward": example.pipelined_step(apart),
    }
    rng = np.random.default_rng(0)
    args = example.initial_weights(rng, WIDTH), *example.sample_batch(rng, ROWS, WIDTH)

    timings: dict[str, list[Timing]] = {name: [] for name in steps}
    for _ in range(ROUNDS):  # They take turns, so that a noisy spell hits them all.
        for name, step in steps.items():
            timings[name] += _time_steps(step, args)
    baseline = statistics.median(timing.step for timing in timings[_ONE_DEVICE])
    print_table(
        f"Two stages, {example.MICROBATCHES} microbatches of {ROWS}x{WIDTH}: median (quartiles)",
        [_row(name, samples, baseline) for name, samples in timings.items()],
    )


def _one_at_a_time(meshes: Any, weights: Any, inputs: jax.Array, targets: jax.Array) -> Any:
    """The schedule in which each stage waits for the other."""

    def loss_of(weights: Any, index: int) -> jax.Array:
        activation = example.stage(weights.first, inputs[index])
        activation = dtensor.copy_to_mesh(activation, dtensor.Layout(meshes.last, P()))
        return example.last_stage_loss(weights.last, activation, targets[index])

    results = [jax.value_and_grad(loss_of)(weights, index) for index in range(len(inputs))]
    losses, grads = zip(*results, strict=True)
    return losses, example.Stages(*zip(*grads, strict=True))


def _time_steps(step: dtensor.Step, args: tuple[Any, ...]) -> list[Timing]:
    weights, *batch = step.place(*args)
    timings = []
    for _ in range(1 + STEPS_PER_ROUND):
        start = time.perf_counter()
        weights, _ = step(weights, *batch)
        seconds = time.perf_counter() - start
        busy = [device.seconds - device.communication_seconds for device in step.last_stats]
        timings.append(Timing(seconds, busy))
    return timings[1:]  # The first step refills the caches.


def _row(name: str, timings: list[Timing], baseline: float) -> Row:
    steps = [timing.step for timing in timings]
    busy = zip(*(timing.busy for timing in timings), strict=True)
    return {
        "schedule": name,
        "step ms": milliseconds(steps),
        "speed-up": f"{baseline / statistics.median(steps):.2f}",
        "each device busy, ms": ", ".join(f"{1e3 * statistics.median(t):.1f}" for t in busy),
        "both busy at once, at least, ms": milliseconds([timing.overlap for timing in timings]),
    }
