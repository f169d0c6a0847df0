"""Resident memory beside JAX's, and `plan.peak_memory` beside what a device really takes.

Each side of each workload runs in a new Python process, and a figure is the resident size of that
whole process: the interpreter, JAX (which dtensor needs for tracing), the compiler, its leftovers,
shared libraries and both devices. JAX's process never imports dtensor. The NumPy arguments are
dropped once they are placed, and neither side's allocator is tuned or trimmed. There are three
figures, since JAX may give its temporaries back after each step, while dtensor keeps its arena:

- between steps: the size after the last step;
- in steps: the peak of the steps after the first;
- whole run: the peak from the start, with the compile and the NumPy arguments.

What a device takes is then measured with no help from the plan or the runtime. It is the peak
resident size in one more step, less the size once the executable and its arrays are dropped, over
the number of devices; free pages are given back before each. So it counts arguments, results, the
arena, anything that a step allocates, thread stacks and machine code. It leaves out pages that are
never touched, and buffers that a library such as BLAS keeps for the life of the process.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from . import resident
from .isolation import isolated
from .running import DEVICES, SIDES, Loop, bench_workload
from .table import Row, print_table

STEPS = 5
LONG_RUNS, LONG_STEPS = ("mlp_tp", "gpt_tp"), 100
"""The workloads on which dtensor goes on, to show that its memory stays flat."""


class Sizes(NamedTuple):
    """The resident bytes of a process."""

    between_steps: int
    in_steps: int
    whole_run: int


class Usage(NamedTuple):
    """What one side took on one workload, in bytes. Only dtensor has more than `sizes`."""

    sizes: Sizes
    after_step: dict[int, int] | None = None
    planned: int = 0
    taken: float = 0


def run(names: Sequence[str]) -> None:
    """Measures the named workloads and prints the tables."""
    if not resident.is_measurable():
        print("\nSKIPPED memory: it needs Linux and glibc")
        return
    ours = {name: _measure("dtensor", name) for name in names}
    print_table(
        f"Resident MiB of the process at `bench` size on {DEVICES} devices, over {STEPS} steps: "
        "dtensor / JAX (ratio)",
        [_beside_jax(name, own.sizes, _measure("JAX", name).sizes) for name, own in ours.items()],
    )
    print_table("MiB of one device", [_beside_plan(name, own) for name, own in ours.items()])
    long_runs = [
        {"workload": name} | {f"step {n}": _mebibytes(size) for n, size in own.after_step.items()}
        for name, own in ours.items()
        if own.after_step
    ]
    if long_runs:
        print_table("Resident MiB of dtensor's process, as it takes further steps", long_runs)


def _measure(side: str, name: str) -> Usage:
    with isolated("spawn", _use_memory, side, name) as usage:
        return usage()


def _use_memory(side: str, name: str) -> Iterator[Usage]:
    w = bench_workload(name)
    loop = SIDES[side](w, w.make_args(0))
    sizes = _sizes(loop)
    if side != "dtensor":
        yield Usage(sizes)
        return
    after_step = _long_run(loop) if name in LONG_RUNS else None

    plan = loop.step.plan(*w.abstract_args)  # It keeps the compiler's IR out of the difference.
    resident.trim()
    resident.reset_peak()
    loop.advance()
    peak = resident.peak()
    del loop
    resident.trim()
    taken = (peak - resident.now()) / DEVICES
    yield Usage(sizes, after_step, plan.peak_memory, taken)


def _sizes(loop: Loop) -> Sizes:
    loop.advance()
    early_peak = resident.peak()
    resident.reset_peak()
    for _ in range(STEPS - 1):
        loop.advance()
    return Sizes(resident.now(), resident.peak(), max(early_peak, resident.peak()))


def _long_run(loop: Loop) -> dict[int, int]:
    sizes = {STEPS: resident.now()}
    for step in range(STEPS + 1, LONG_STEPS + 1):
        loop.advance()
        if step in (LONG_STEPS // 2, LONG_STEPS):
            sizes[step] = resident.now()
    return sizes


def _beside_jax(name: str, ours: Sizes, theirs: Sizes) -> Row:
    headings = ("between steps", "peak in steps", "peak of the whole run")
    return {"workload": name} | {
        heading: f"{a / 2**20:.0f} / {b / 2**20:.0f} ({a / b:.2f})"
        for heading, a, b in zip(headings, ours, theirs, strict=True)
    }


def _beside_plan(name: str, usage: Usage) -> Row:
    return {
        "workload": name,
        "plan.peak_memory": _mebibytes(usage.planned),
        "measured": _mebibytes(usage.taken),
        "ratio": f"{usage.planned / usage.taken:.2f}",
    }


def _mebibytes(size: float) -> str:
    return f"{size / 2**20:.1f}"
