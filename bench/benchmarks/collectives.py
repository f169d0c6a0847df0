"""Collectives of f32 on the `threads` transport, beside Open MPI's and `memcpy`.

A size is that of the whole tensor: the result of an all-gather, and the operand of the others. Both
sides call the collective in a loop, from one buffer to another, and store one element of each
result in the operand, so that no compiler can drop a call. The operand is otherwise unchanged, so a
small one stays in the caches. dtensor's time is that of a whole step, with its start, per trip.

Open MPI is called directly from C, with a core for each rank and huge pages for its buffers. Its
figure is, for each collective and size, that of the best of `open_mpi.SETTINGS`. `memcpy` is every
rank copying the whole size at once. A reduce-scatter writes only a share of it, and may be faster.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dtensor.compiler import partition

from . import open_mpi
from .ratios import Rounds, pooled, ratio_of_medians
from .running import DEVICES
from .table import Row, print_table

KINDS = ("all_reduce", "all_gather", "reduce_scatter")
SIZES = tuple(2**power for power in range(10, 29, 2))
ROUNDS = 3
SAMPLES = 3
BYTES_PER_SAMPLE, MOST_TRIPS = 2**27, 10_000


def run(sizes: Sequence[int] = SIZES, rounds: int = ROUNDS) -> None:
    """Prints a table for each collective. The two sides take turns, round by round."""
    if (version := open_mpi.version()) is None:
        print("\nSKIPPED collectives: it needs Open MPI's mpicc and mpirun")
        return
    trips = {size: max(1, min(MOST_TRIPS, BYTES_PER_SAMPLE // size)) for size in sizes}
    ours: dict[tuple[str, int], list[list[float]]] = {(k, n): [] for k in KINDS for n in sizes}
    theirs = []
    with tempfile.TemporaryDirectory() as folder:
        program = open_mpi.build(Path(folder))
        for index in range(rounds):
            print(f"round {index + 1} of {rounds}", file=sys.stderr, flush=True)
            for (kind, size), times in ours.items():
                times.append(time_calls(kind, size, trips[size]))
            theirs.append(open_mpi.measure(program, trips, SAMPLES))
    for kind in KINDS:
        print_table(
            f"{kind} of f32 on {DEVICES} devices, beside {version} at its best: "
            f"median microseconds (quartiles), and ratio (range) of {rounds} rounds",
            [
                _row(n, ours[kind, n], _best(theirs, kind, n), _best(theirs, "memcpy", n))
                for n in sizes
            ],
        )


def looped(kind: str, size: int, trips: int) -> str:
    """Returns a per-device program that runs a collective `trips` times on `size` bytes."""
    whole, block = f"tensor<{size // 4}xf32>", f"tensor<{size // 4 // DEVICES}xf32>"
    op, operand, result = {
        "all_reduce": ("all_reduce sum", whole, whole),
        "all_gather": ("all_gather", block, whole),
        "reduce_scatter": ("reduce_scatter sum", whole, block),
    }[kind]
    types = operand if operand == result else f"{operand} -> {result}"
    return f"""
#mesh = #dtensor.mesh<x = {DEVICES}>
func.func @main(%first: {operand} {{dtensor.donated}}) -> {operand} {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %trips = arith.constant {trips} : index
  %last = scf.for %i = %c0 to %trips step %c1 iter_args(%in = %first) -> {operand} {{
    %out = dtensor.{op} %in on #mesh [x] : {types}
    %element = tensor.extract %out[%c0] : {result}
    %next = tensor.insert %element into %in[%c1] : {operand}
    scf.yield %next : {operand}
  }}
  return %last : {operand}
}}
"""


def time_calls(kind: str, size: int, trips: int) -> list[float]:
    """Returns samples of the seconds that one of dtensor's collectives takes."""
    executable = partition(looped(kind, size, trips), "").compile("threads")
    all_operands = size if kind == "all_gather" else size * DEVICES
    arrays = [executable.place(0, np.ones(all_operands // 4, np.float32).view(np.uint8))]
    times = []
    for _ in range(1 + SAMPLES):
        start = time.perf_counter()
        arrays = executable.run(arrays)
        times.append((time.perf_counter() - start) / trips)
    ring_bytes = (2 if kind == "all_reduce" else 1) * size * (DEVICES - 1) // DEVICES
    if executable.bytes_sent != trips * ring_bytes:
        sys.exit(f"{kind} sent {executable.bytes_sent} bytes, not {trips} times {ring_bytes}")
    return times[1:]  # The first step touches the pages.


def _best(rounds: Sequence[open_mpi.Samples], name: str, size: int) -> Rounds:
    """Returns the times of the way of making a call whose median is the least."""
    ways = ([each[name, size][way] for each in rounds] for way in rounds[0][name, size])
    return min(ways, key=lambda times: statistics.median(pooled(times)))


def _row(size: int, ours: Rounds, theirs: Rounds, copies: Rounds) -> Row:
    return {
        "size": f"{size >> 20} MiB" if size >= 2**20 else f"{size >> 10} KiB",
        "dtensor": _microseconds(ours),
        "Open MPI": _microseconds(theirs),
        "ratio": str(ratio_of_medians(ours, theirs)),
        "memcpy": _microseconds(copies),
    }


def _microseconds(rounds: Rounds) -> str:
    quartiles = statistics.quantiles(pooled(rounds), n=4, method="inclusive")
    low, median, high = (1e6 * quartile for quartile in quartiles)
    digits = 2 if median < 10 else 1 if median < 100 else 0
    return f"{median:,.{digits}f} ({low:,.{digits}f}-{high:,.{digits}f})"
