"""How long planning takes, beside XLA, and how partitioning grows with the program and the mesh."""

import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import jax
import numpy as np
from jax.extend.backend import get_backend, get_compile_options

import dtensor
from dtensor import compiler
from workloads import build
from workloads.partitioned import partitioned

from .isolation import isolated
from .scaling import OPT
from .table import Row, print_table

WORKLOAD = "gpt_2d"
LAYERS = (48, 120, 240, 480)
MESHES = ((2, 4), (8, 8), (32, 32), (128, 128))
REPEATS = 3

_FLAGS = ("--dtensor-partition", "--emit-bytecode")
_TIMED = Path(__file__).with_name("timed.py")


class Cost(NamedTuple):
    """What one run of the tool took."""

    seconds: float
    resident_bytes: float


class Stages(NamedTuple):
    """The seconds from StableHLO text to a partitioned program."""

    importing: float
    partitioning: float


def run(layers: Sequence[int] = LAYERS, meshes: Sequence[tuple[int, int]] = MESHES) -> None:
    """Prints the comparison at the first size and mesh, and then the growth along each."""
    compare(layers[0], meshes[0])
    base = _measure(layers[0], meshes[0])
    print_table(
        f"By layers; ratios are of the cost of a layer to that at {layers[0]} layers",
        [{"layers": str(n)} | _cells(_measure(n, meshes[0]), base, n / layers[0]) for n in layers],
    )
    print_table(
        f"By devices, at {layers[0]} layers; ratios are to the first row",
        [
            {"mesh": "x".join(map(str, mesh)), "devices": f"{math.prod(mesh):,}"}
            | _cells(_measure(layers[0], mesh), base, 1)
            for mesh in meshes
        ],
    )


def compare(layers: int, mesh: tuple[int, int]) -> None:
    """Prints the time that each side takes to partition the same StableHLO text."""
    with isolated("spawn", _rounds, layers, mesh) as next_round:
        rounds = [next_round() for _ in range(REPEATS)]
    best = (min(side, key=sum) for side in zip(*rounds, strict=True))
    ours, theirs = ((*stages, sum(stages)) for stages in best)
    columns = ("import", "partitioning", "both")

    def row(name: str, numbers: Iterable[float]) -> Row:
        return {"": name} | {key: f"{n:.2f}" for key, n in zip(columns, numbers, strict=True)}

    print_table(
        f"From the StableHLO text of {WORKLOAD} with {layers} layers, best of {REPEATS}",
        [
            row("dtensor, s", ours),
            row("Shardy and XLA's SPMD pass, s", theirs),
            row("ratio", np.divide(ours, theirs)),
        ],
    )


def _rounds(layers: int, mesh: tuple[int, int]) -> Iterator[tuple[Stages, Stages]]:
    jax.config.update("jax_num_cpu_devices", math.prod(mesh))
    text = build(WORKLOAD, "paper", layers, mesh).lower().as_text()
    while True:
        yield _time_dtensor(text), _time_xla(text)


def _time_dtensor(text: str) -> Stages:
    """Import ends where the compiler gets the program, and partitioning with `plan.bytes_sent`."""
    partition, handed_over = compiler.partition, []

    def noting_the_time(*arguments: Any) -> Any:
        handed_over.append(time.perf_counter())
        return partition(*arguments)

    with mock.patch.object(compiler, "partition", noting_the_time):
        start = time.perf_counter()
        plan = dtensor.from_stablehlo(text).plan()
        end = time.perf_counter()
    assert plan.bytes_sent > 0
    return Stages(handed_over[0] - start, end - handed_over[0])


def _time_xla(text: str) -> Stages:
    """Import ends where Shardy starts, and partitioning with the SPMD pass."""
    devices = jax.devices()
    options = get_compile_options(1, len(devices), np.arange(len(devices)).reshape(1, -1))
    profiling = jax.profiler.ProfileOptions()
    profiling.python_tracer_level = 0
    with tempfile.TemporaryDirectory() as folder:
        with (
            jax.profiler.trace(folder, profiler_options=profiling),
            jax.profiler.TraceAnnotation("from text"),
        ):
            get_backend().compile_and_load(text, devices, options)
        profile = jax.profiler.ProfileData.from_file(str(min(Path(folder).rglob("*.xplane.pb"))))
    events = {e.name: e for plane in profile.planes for line in plane.lines for e in line.events}
    start, shardy = events["from text"].start_ns, events["shardy-xla"].start_ns
    return Stages((shardy - start) / 1e9, (events["spmd-partitioning"].end_ns - shardy) / 1e9)


def _cells(cost: Cost, base: Cost, scale: float) -> Row:
    return {
        "s": f"{cost.seconds:.2f}",
        "time ratio": f"{cost.seconds / base.seconds / scale:.2f}",
        "MiB": f"{cost.resident_bytes / 2**20:,.0f}",
        "memory ratio": f"{cost.resident_bytes / base.resident_bytes / scale:.2f}",
    }


@cache
def _measure(layers: int, mesh: tuple[int, int]) -> Cost:
    """Returns the quickest run of the tool on the text of the global program."""
    w = build(WORKLOAD, "paper", layers, mesh)
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "global.mlir"
        source.write_text(partitioned(w).plan(*w.abstract_args).global_mlir)
        return min(_partition(source) for _ in range(REPEATS))


def _partition(source: Path) -> Cost:
    command = [sys.executable, "-I", _TIMED, OPT, *_FLAGS, source, "-o", source.with_suffix(".bc")]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"dtensor-opt failed:\n{done.stderr[:2000]}")
    return Cost(*map(float, done.stdout.split()))
