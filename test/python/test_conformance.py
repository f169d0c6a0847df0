"""The conformance suite, on each transport."""

from pathlib import Path

import numpy as np
import pytest

from . import conformance
from .conformance.case import Expected
from .launch import mpirun, needs_mpi
from .tools import BIN, run

GPUS = len(list(Path("/dev").glob("nvidia[0-9]*")))
needs_gpus = pytest.mark.skipif(
    GPUS < conformance.case.DEVICES or not (BIN.parent / "lib" / "DTensorNccl.so").exists(),
    reason="needs four GPUs, and a build that found CUDA and NCCL",
)


@pytest.mark.parametrize(
    ("transport", "target"),
    [
        ("threads", "cpu"),
        pytest.param("mpi", "cpu", marks=needs_mpi),
        pytest.param("nccl", "cuda", marks=[needs_mpi, needs_gpus]),
    ],
)
@pytest.mark.parametrize("name", conformance.BUILDERS)
def test_case(name, transport, target, tmp_path):
    case = conformance.BUILDERS[name]()
    flags = [*case.write(tmp_path), "--transport", transport, "--target", target]
    if transport == "threads":
        done = run("", *flags)
    else:
        done = mpirun(case.devices, BIN / "dtensor-run", *flags)
    assert done.returncode == 0, done.stderr
    assert case.check(tmp_path) == []


@pytest.mark.parametrize(
    ("wanted", "actual", "how"),
    [
        ([0.0], [-0.0], {"computed": True}),
        ([np.nan], [1.0], {"computed": True}),
        ([np.nan], [-np.nan], {}),
        ([1.0], [1], {}),
        ([1.0, 1.0], [1.0, 1.001], {"tolerance": 0.1}),
        ([1.0, 1.0], [2.0, 2.0], {"tolerance": 0.1}),
    ],
)
def test_the_comparison_finds_a_difference(wanted, actual, how):
    assert Expected("", np.array(wanted), **how).difference(np.array(actual))
