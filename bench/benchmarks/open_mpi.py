"""Builds `open_mpi.c`, and runs it on this machine in each of the ways that may be the fastest."""

import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Mapping
from itertools import product
from pathlib import Path

from .machine import physical_cores
from .running import DEVICES

_SHARED_MEMORY = {"pml": "ob1", "btl": "self,vader"}
_COPIES = ({}, {"btl_vader_single_copy_mechanism": "none"})
_RINGS = {
    "coll_tuned_use_dynamic_rules": "1",
    "coll_tuned_allreduce_algorithm": "segmented_ring",
    "coll_tuned_allreduce_algorithm_segmentsize": str(2**18),
    "coll_tuned_reduce_scatter_algorithm": "ring",
}
SETTINGS = [_SHARED_MEMORY | copies | rings for copies, rings in product(_COPIES, ({}, _RINGS))]
"""Copies by the kernel or through a shared buffer, with the default algorithms or with rings."""

Samples = dict[tuple[str, int], dict[str, list[float]]]
"""For a collective or `memcpy` and a size, the seconds of a call in each way of making it."""


def version() -> str | None:
    """Returns the name and version of Open MPI, or None if it or its compiler is missing."""
    if not (shutil.which("mpicc") and shutil.which("mpirun")):
        return None
    first_line = _output("mpirun", "--version").partition("\n")[0]
    return f"Open MPI {first_line.split()[-1]}" if "Open" in first_line else None


def build(folder: Path) -> Path:
    """Compiles the program into a folder, and returns its path."""
    program = folder / "open_mpi"
    _output("mpicc", "-O2", Path(__file__).with_suffix(".c"), "-o", program)
    return program


def measure(program: Path, trips: Mapping[int, int], samples: int) -> Samples:
    """Times each call at each size in `trips`, in a loop of that many trips."""
    # Ranks that are told of oversubscription yield as they wait, which is slower.
    is_crowded = physical_cores() < DEVICES
    placement = ["--oversubscribe", "--bind-to", "none"] if is_crowded else ["--bind-to", "core"]
    launch = ["mpirun", "--allow-run-as-root", "-n", DEVICES, *placement]
    sizes = [number for pair in trips.items() for number in pair]
    times: Samples = defaultdict(lambda: defaultdict(list))
    for index, settings in enumerate(SETTINGS):
        flags = [word for pair in settings.items() for word in ("--mca", *pair)]
        for line in _output(*launch, *flags, program, samples, *sizes).splitlines():
            call, size, seconds = line.split()
            times[call.partition("/")[0], int(size)][f"{call} {index}"].append(float(seconds))
    return times


def _output(*words: object) -> str:
    command = list(map(str, words))
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr[-2000:]}")
    return done.stdout
