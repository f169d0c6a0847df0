"""`dtensor-compile`, and the programs that it makes."""

import re
import subprocess
from pathlib import Path

import pytest

from .conformance import BUILDERS
from .launch import mpirun, needs_mpi
from .tools import BIN, run

COMPILE = BIN / "dtensor-compile"
SOURCE = """
#mesh = #dtensor.mesh<x = 2>
func.func @main(%a: tensor<3x5xf32> {dtensor.layout = #dtensor.layout<#mesh, [_, x]>},
                %b: tensor<5x2xf32>) -> tensor<3x2xf32> {
  %zeros = arith.constant dense<0.0> : tensor<3x2xf32>
  %0 = linalg.matmul ins(%a, %b : tensor<3x5xf32>, tensor<5x2xf32>)
      outs(%zeros : tensor<3x2xf32>) -> tensor<3x2xf32>
  return %0 : tensor<3x2xf32>
}
func.func @narrow(%a: tensor<5xf64> {dtensor.layout = #dtensor.layout<#mesh, [x]>})
    -> (tensor<5xbf16>, tensor<5xf16>) {
  %0 = math.sin %a : tensor<5xf64>
  %1 = arith.truncf %0 : tensor<5xf64> to tensor<5xbf16>
  %2 = arith.truncf %0 : tensor<5xf64> to tensor<5xf16>
  return %1, %2 : tensor<5xbf16>, tensor<5xf16>
}
"""


def call(*command, source=""):
    return subprocess.run(command, input=source, capture_output=True, text=True, check=False)


def build(path: Path, source: str, *flags: str) -> Path:
    done = call(COMPILE, "-o", path, *flags, source=source)
    assert (done.returncode, done.stderr) == (0, "")
    return path


def error(done) -> str:
    assert done.returncode == 1, done.stdout + done.stderr
    return done.stderr


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("compiled") / "program", SOURCE)


def test_the_program_links_no_llvm(program):
    libraries = call("ldd", program).stdout
    assert "libc.so" in libraries
    assert not re.search("lib(LLVM|MLIR|DTensor|cuda|nccl)|not found", libraries)
    assert b"_ZN4mlir" not in program.read_bytes()
    assert list(program.parent.iterdir()) == [program]


@pytest.mark.parametrize(
    "flags", ["", "--all --print --check --seed 3", "--entry narrow --check --tolerance 0"]
)
def test_it_prints_what_dtensor_run_prints(program, flags):
    done = call(program, *flags.split())
    assert done.returncode == 0, done.stderr
    assert done.stdout == run(SOURCE, *flags.split()).stdout


def test_it_has_every_option_of_dtensor_run_but_those_of_the_compiler(program):
    def options(tool):
        return set(re.findall(r"^  --([\w-]+)", call(tool, "--help").stdout, re.MULTILINE))

    missing = options(BIN / "dtensor-run") - options(program)
    assert missing == {"partition-options", "target", "gpu-arch"}
    assert missing < options(COMPILE)


@needs_mpi
def test_it_runs_on_mpi(program):
    flags = "--all", "--print", "--check"
    done = mpirun(2, program, "--transport", "mpi", "--timeout", "300", "--bench", *flags)
    assert done.returncode == 0, done.stderr
    untimed, timings = re.subn(r"step: median .*\n", "", done.stdout)
    assert (untimed, timings) == (run(SOURCE, *flags).stdout, 2)


def test_a_program_of_two_meshes_with_nothing_optional(tmp_path):
    case = BUILDERS["two_meshes"]()
    program = build(tmp_path / "program", case.mlir, "--mpi=false", "--reference=false")
    done = call(program, *case.write(tmp_path)[1:])
    assert done.returncode == 0, done.stderr
    assert case.check(tmp_path) == []

    assert "libmpi" not in call("ldd", program).stdout
    assert "no mpi transport" in error(call(program, "--transport", "mpi"))
    assert "--check needs the reference" in error(call(program, "--check"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--entry other", "there is no function 'other' to run; the functions are: main narrow"),
        ("--transport pigeon", "there is no transport 'pigeon'"),
        ("--inputs absent.npz", "cannot read absent.npz"),
        ("--target cuda", "--target"),
        ("model.mlir", "model.mlir"),
    ],
)
def test_bad_options_of_the_program(program, flags, message):
    assert message in error(call(program, *flags.split()))


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        (SOURCE, "", "name the file to write with -o"),
        (SOURCE, "-o program --entry other", "there is no function 'other'"),
        (SOURCE, "-o program --target tpu", "there is no target 'tpu'"),
        (SOURCE, "-o program --cpu abacus", "abacus"),
        (SOURCE, "-o program --emit-ptx", "--emit-ptx needs --target cuda"),
        (SOURCE, "-o program --partition-options=fast", "bad partition options 'fast'"),
        (SOURCE, "-o absent/program", "absent/program"),
        (SOURCE, "-o program absent.mlir", "absent.mlir"),
        ("func.func @main(", "-o program", ":1:16: error: "),
        ("", "-o program", "the program has no public function"),
    ],
    ids=lambda value: "valid" if value == SOURCE else None,
)
def test_bad_input_is_an_error_and_writes_nothing(source, flags, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in error(call(COMPILE, *flags.split(), source=source))
    assert list(tmp_path.iterdir()) == []


def test_a_failed_link_leaves_the_earlier_program(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", "false")
    earlier = tmp_path / "program"
    earlier.write_text("earlier")
    assert "false failed" in error(call(COMPILE, "-o", earlier, source=SOURCE))
    assert list(tmp_path.iterdir()) == [earlier]
    assert earlier.read_text() == "earlier"
