"""Starts the processes of a run with `mpirun`, all on this machine."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from .tools import BIN

MPIRUN = ["mpirun", "--oversubscribe", "--host", "localhost", "--bind-to", "none"]
ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    # Shared memory alone, which also saves the search for network cards.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_mpi_yield_when_idle": "1",
}

needs_mpi = pytest.mark.skipif(
    not (shutil.which("mpirun") and (BIN.parent / "lib" / "DTensorMpi.so").exists()),
    reason="needs Open MPI, and a build that found it",
)
EXHAUSTIVE = os.environ.get("DTENSOR_EXHAUSTIVE") == "1"
slow = pytest.mark.skipif(not EXHAUSTIVE, reason="needs DTENSOR_EXHAUSTIVE=1")


def start(*arguments: str | Path, **variables: str) -> subprocess.Popen[str]:
    """Starts `mpirun` with `arguments`, and with more environment `variables`."""
    return subprocess.Popen(
        [*MPIRUN, *arguments],
        env=os.environ | ENVIRONMENT | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(launcher: subprocess.Popen[str]) -> subprocess.CompletedProcess[str]:
    """Waits for a launcher. One that hangs is stopped, and takes its ranks with it."""
    with launcher:
        try:
            out, errors = launcher.communicate(timeout=600)
        finally:
            launcher.terminate()
    return subprocess.CompletedProcess(launcher.args, launcher.returncode, out, errors)


def mpirun(ranks: int, *command: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
    """Runs `command` on each rank. The caller checks the exit status."""
    return finish(start("-n", str(ranks), *command, **variables))


def python(
    ranks: int, *arguments: str | Path, **variables: str
) -> subprocess.CompletedProcess[str]:
    """Runs Python on each rank, with the `dtensor` package that is under test."""
    variables = {"PYTHONPATH": str(BIN.parent / "python"), "JAX_PLATFORMS": "cpu"} | variables
    return mpirun(ranks, sys.executable, *arguments, **variables)
