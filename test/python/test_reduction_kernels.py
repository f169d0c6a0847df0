"""Every reducer in generated code, at the widths where vector loops and their remainders meet.

A seeded sample runs by default. DTENSOR_EXHAUSTIVE=1 runs every reducer, type, width and dim.
"""

import random
import subprocess
from pathlib import Path

import pytest

from .launch import slow
from .reduction_kernels import ELEMENTS, Reduction, case, rules
from .tools import BIN

pytestmark = pytest.mark.uninstrumented

WIDTHS = range(1, 71)
DIMS = 0, 1
KINDS = [(element, reducer) for element in ELEMENTS for reducer in rules(element)]


def level(name, *features):
    """A level of x86-64, which is skipped unless this machine has its `features`."""
    present = set(Path("/proc/cpuinfo").read_text().split())
    mark = pytest.mark.skipif(not present.issuperset(features), reason=f"needs a CPU of {name}")
    return pytest.param(name, marks=mark)


@pytest.fixture(
    params=[
        level("x86-64-v3", "avx2", "bmi2", "f16c", "fma"),
        level("x86-64-v4", "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"),
    ]
)
def check(request, tmp_path):
    """Compares some reductions with NumPy, on each level of CPU."""

    def compare(reductions):
        batch, program = case(reductions), tmp_path / "program"
        source, *files = batch.write(tmp_path)
        flags = "--cpu", request.param, "--mpi=false", "--reference=false"
        subprocess.run([BIN / "dtensor-compile", source, "-o", program, *flags], check=True)
        subprocess.run([program, *files], stdout=subprocess.DEVNULL, check=True)
        faults = batch.check(tmp_path)
        assert not faults, "\n".join(faults)

    return compare


def test_extrema_of_floats_a_little_wider_than_a_vector(check):
    """These are the widths at which LLVM 22 vectorises a `maxnum` or a `minnum` wrongly."""
    reductions = [
        Reduction(element, reducer, width, dim=1)
        for element in ("f32", "f64")
        for reducer in ("arith.maxnumf", "arith.minnumf")
        for width in range(5, 18)
    ]
    check(reductions)


def test_each_reducer_at_a_few_widths(check):
    choose = random.Random(0).choice
    check([Reduction(*kind, choose(WIDTHS), dim) for kind in KINDS for dim in DIMS])


@slow
@pytest.mark.parametrize(("element", "reducer"), KINDS)
def test_every_width(element, reducer, check):
    reductions = [Reduction(element, reducer, width, dim) for width in WIDTHS for dim in DIMS]
    check(reductions)
