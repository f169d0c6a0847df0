"""Runs workloads step after step, as a training loop would, and times them fairly."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import jax

from workloads import Workload, build

DEVICES = 2
ROUNDS = 5
STEPS_PER_ROUND = 4
WARM_UP_STEPS, TIMED_STEPS = 3, 20


class Loop:
    """Calls a step again and again, feeding each donated argument the result shaped like it."""

    def __init__(self, w: Workload, step: Callable[..., Any], args: Sequence[Any]) -> None:
        self.step = step
        self._args = list(args)
        self._donated = w.donate_argnums

    def advance(self) -> float:
        """Runs one step and returns the seconds that it took."""
        start = time.perf_counter()
        result = self.step(*self._args)
        seconds = time.perf_counter() - start
        parts = result if isinstance(result, tuple) else (result,)
        for position in self._donated:
            wanted = jax.tree.structure(self._args[position])
            self._args[position] = next(p for p in parts if jax.tree.structure(p) == wanted)
        return seconds


def configure_jax(devices: int = DEVICES) -> None:
    """Gives JAX its CPU devices, and keeps it from reusing what another process compiled."""
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", devices)
    jax.config.update("jax_enable_compilation_cache", False)


def bench_workload(name: str, *, on_each_axis: bool = False) -> Workload:
    """Builds a workload at `bench` size, with `DEVICES` along its first mesh axis or along each."""
    other_axes = len(build(name, "bench").mesh_axes) - 1
    others = [DEVICES if on_each_axis else 1] * other_axes
    return build(name, "bench", mesh_shape=(DEVICES, *others))


def dtensor_loop(w: Workload, args: Sequence[Any], **options: bool) -> Loop:
    """Compiles a workload with dtensor and places its arguments."""
    # Late, so that a process that measures JAX never holds dtensor.
    from workloads.partitioned import partitioned

    step = partitioned(w, **options)
    return Loop(w, step, step.place(*args))


def xla_loop(w: Workload, step: Callable[..., Any], args: Sequence[Any]) -> Loop:
    """Places the arguments of a step that runs on JAX's devices, and waits for each result."""
    placed = jax.device_put(args, w.shardings(w.in_specs), may_alias=False)
    return Loop(w, lambda *args: jax.block_until_ready(step(*args)), placed)


def _through_xla_loop(w: Workload, args: Sequence[Any]) -> Loop:
    from workloads.partitioned import through_xla  # Late, as in `dtensor_loop`.

    return xla_loop(w, through_xla(w), args)


SIDES: dict[str, Callable[[Workload, Sequence[Any]], Loop]] = {
    "dtensor": dtensor_loop,
    "JAX": lambda w, args: xla_loop(w, w.lower().compile(), args),
    "dtensor.jax.jit": _through_xla_loop,
    "jax.jit": lambda w, args: xla_loop(w, w.jitted(), args),
}
"""The ways to run a workload. The first two compile it ahead, and the others at the first call."""


def interleaved_times(loops: Sequence[Loop]) -> list[list[float]]:
    """Returns step times for each loop. They take turns, so that a noisy spell hits them all."""
    times: list[list[float]] = [[] for _ in loops]
    for _ in range(ROUNDS):
        for loop, samples in zip(loops, times, strict=True):
            loop.advance()  # Refills the caches, while the last loop's threads go idle.
            samples.extend(loop.advance() for _ in range(STEPS_PER_ROUND))
    return times


def median_milliseconds(loop: Loop) -> float:
    """Returns the median step of a loop that runs alone, once it is warm."""
    times = [loop.advance() for _ in range(WARM_UP_STEPS + TIMED_STEPS)]
    return 1e3 * statistics.median(times[WARM_UP_STEPS:])


def milliseconds(times: Sequence[float]) -> str:
    """Formats times in seconds as their median and their quartiles."""
    quartiles = statistics.quantiles(times, n=4, method="inclusive")  # It never extrapolates.
    low, median, high = (1e3 * quartile for quartile in quartiles)
    return f"{median:.1f} ({low:.1f}-{high:.1f})"
