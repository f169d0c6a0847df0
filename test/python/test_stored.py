"""What users stored opens whole. The samples of a version are never edited once it is released."""

import re
import subprocess

import numpy as np
import pytest

from .tools import BIN, ROOT, opt, run

VERSIONS = sorted((ROOT / "test/Stored").glob("v*"), key=lambda folder: int(folder.name[1:]))
TEXTS = [path for folder in VERSIONS for path in sorted(folder.glob("*.mlir"))]
PROGRAMS = [
    folder / f"{name}.{suffix}"
    for folder in VERSIONS
    for name in ("program", "partitioned")
    for suffix in ("mlir", "mlirbc")
]


def name_of(path):
    return f"{path.parent.name}/{path.name}"


@pytest.mark.parametrize("text", TEXTS, ids=name_of)
def test_text_and_bytecode_open_as_the_same_module(text):
    assert opt("", text.with_suffix(".mlirbc")) == opt("", text)


@pytest.mark.parametrize("program", PROGRAMS, ids=name_of)
def test_a_program_gives_the_results_that_it_gave(program, tmp_path):
    done = run("", program, "--outputs", tmp_path / "out.npz")
    assert done.returncode == 0, done.stderr
    got, want = np.load(tmp_path / "out.npz"), np.load(program.with_name("program.npz"))
    np.testing.assert_allclose(got["arr_0"], want["arr_0"], atol=1e-4)


def test_the_latest_samples_have_every_op():
    dialects = ("dtensor", "lmhlo", "nccl")
    pages = "".join((ROOT / f"docs/reference/{name}.md").read_text() for name in dialects)
    ops = set(re.findall(r"^#+ `((?:dtensor|lmhlo|nccl)\.\w+)`", pages, re.MULTILINE))
    samples = "".join(
        opt("", path, "--mlir-print-op-generic") for path in VERSIONS[-1].glob("*.mlirbc")
    )
    assert len(ops) > 30
    assert {op for op in ops if f'"{op}"' not in samples} == set()


def test_a_later_version_is_refused_by_name():
    data = (VERSIONS[0] / "program.mlirbc").read_bytes()
    # The dialect's version is a section of one byte. Numbers are stored as 2n + 1.
    section = bytes([7, 3, 3])
    assert data.count(section) >= 1
    later = data.replace(section, bytes([7, 3, 199]), 1)
    done = subprocess.run([BIN / "dtensor-opt"], input=later, capture_output=True, check=False)
    assert done.returncode == 1
    assert b"needs version 99 of the dtensor dialect" in done.stderr
