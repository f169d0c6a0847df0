"""How long partitioning takes, beside XLA, and how that grows with the program and the mesh."""

import math
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from workloads import build
from workloads.partitioned import partitioned

from .scaling import OPT
from .table import Row, print_table
from .xla import baseline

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


def run(layers: Sequence[int] = LAYERS, meshes: Sequence[tuple[int, int]] = MESHES) -> None:
    """Prints the comparison at the first size and mesh, and then the growth along each."""
    base = _measure(layers[0], meshes[0])
    arguments = ("compile", WORKLOAD, "--layers", str(layers[0]))
    runs = [baseline(*arguments)[0] for _ in range(REPEATS)]
    xla = min(each["shardy_s"] + each["spmd_s"] for each in runs)
    print_table(
        f"{WORKLOAD} with {layers[0]} layers, {runs[0]['stablehlo_ops']:,} StableHLO ops, "
        f"best of {REPEATS}",
        [
            {"partitioner": f"dtensor-opt {' '.join(_FLAGS)}", "s": f"{base.seconds:.2f}"},
            {"partitioner": "Shardy and XLA's SPMD pass", "s": f"{xla:.2f}"},
        ],
    )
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
