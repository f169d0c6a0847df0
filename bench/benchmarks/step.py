"""Step time, time to the first result and memory use, beside JAX's in the same run."""

import statistics
import time
from collections.abc import Callable, Sequence

import jax

from .machine import resident_bytes
from .running import (
    DEVICES,
    Loop,
    bench_workload,
    dtensor_loop,
    interleaved_times,
    jax_loop,
    milliseconds,
)
from .table import Row, print_table

WORKLOADS = ("mlp_tp", "gpt_tp")
MEMORY_STEPS = 100


def run(names: Sequence[str]) -> None:
    """Measures the named workloads and prints the tables."""
    times, memory = zip(*map(_measure, names), strict=True)
    print_table(f"Step time at `bench` size on {DEVICES} devices: median (quartiles)", times)
    print_table("Resident memory of the process in MiB, as dtensor takes further steps", memory)


def _measure(name: str) -> tuple[Row, Row]:
    w = bench_workload(name)
    args = w.make_args(0)
    ours, our_start = _first_result(lambda: dtensor_loop(w, args))
    theirs, their_start = _first_result(lambda: jax_loop(w, args))
    our_times, their_times = interleaved_times([ours, theirs])
    times = {
        "workload": name,
        "dtensor ms": milliseconds(our_times),
        "JAX ms": milliseconds(their_times),
        "ratio": f"{statistics.median(our_times) / statistics.median(their_times):.2f}",
        "first result, dtensor s": f"{our_start:.1f}",
        "first result, JAX s": f"{their_start:.1f}",
    }
    return times, {"workload": name, **_memory(ours)}


def _first_result(start_loop: Callable[[], Loop]) -> tuple[Loop, float]:
    """Times tracing, compiling, placing and one step."""
    jax.clear_caches()  # Or whoever goes second would reuse the first one's traces.
    start = time.perf_counter()
    loop = start_loop()
    loop.advance()
    return loop, time.perf_counter() - start


def _memory(loop: Loop) -> Row:
    sizes = {}
    for step in range(1, MEMORY_STEPS + 1):
        loop.advance()
        if step in (1, MEMORY_STEPS // 2, MEMORY_STEPS):
            sizes[f"step {step}"] = f"{resident_bytes() / 2**20:.1f}"
    return sizes
