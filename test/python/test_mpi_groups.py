"""The conformance suite on many ranks, and under each algorithm that Open MPI has for a call.

A few runs are the default. DTENSOR_EXHAUSTIVE=1 makes all of them.
"""

import functools
import re
import shutil
import subprocess

import pytest

from .conformance import BUILDERS
from .launch import EXHAUSTIVE, mpirun, needs_mpi
from .tools import BIN

pytestmark = needs_mpi

MPI_CALLS = "alltoall", "alltoallv", "allgather", "allgatherv", "bcast"


def forced_runs() -> list[tuple[str, str, int]]:
    """Each call with each of its algorithms, on an odd number of ranks and on a power of two."""
    if not shutil.which("ompi_info"):
        return []
    command = "ompi_info", "--param", "coll", "tuned", "--level", "9", "--parsable"
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [
        (call, algorithm, ranks)
        for call in MPI_CALLS
        for algorithm in re.findall(rf"_{call}_algorithm:enumerator:value:[1-9]\d*:(\w+)", listing)
        for ranks in ([2] if algorithm == "two_proc" else [5, 8])
    ]


if EXHAUSTIVE:
    LARGE_RUNS = [(name, ranks) for ranks in (16, 24) for name in BUILDERS]
    FORCED_RUNS = forced_runs()
else:
    LARGE_RUNS = [("lengths", 16)]
    # Bruck's algorithms move blocks through buffers of their own, so they depend most on types.
    FORCED_RUNS = [
        ("alltoall", "modified_bruck", 5),
        ("allgather", "bruck", 5),
        ("allgatherv", "bruck", 5),
    ]


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """Makes a case, and compiles it once for all its ranks and runs."""

    @functools.cache
    def build(name, ranks):
        case, program = BUILDERS[name](ranks), tmp_path_factory.mktemp(name) / "program"
        command = BIN / "dtensor-compile", "-o", program, "--reference=false"
        subprocess.run(command, input=case.mlir, text=True, check=True)
        return case, program

    return build


def faults(case, program, **variables) -> list[str]:
    _, *files = case.write(program.parent)
    done = mpirun(case.devices, program, "--transport", "mpi", *files, **variables)
    assert done.returncode == 0, done.stderr
    return case.check(program.parent)


@pytest.mark.parametrize(("name", "ranks"), LARGE_RUNS)
def test_a_large_group(name, ranks, compiled):
    assert faults(*compiled(name, ranks)) == []


@pytest.mark.parametrize(("call", "algorithm", "ranks"), FORCED_RUNS)
def test_a_forced_algorithm(call, algorithm, ranks, compiled):
    variables = {
        "OMPI_MCA_coll_tuned_use_dynamic_rules": "1",
        f"OMPI_MCA_coll_tuned_{call}_algorithm": algorithm,
    }
    assert faults(*compiled("lengths", ranks), **variables) == []
