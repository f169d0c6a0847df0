"""The nccl transport, with a process for each rank, on the mock of CUDA in test/gpu/mock."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from bundle.ranks import run_ranks

from . import conformance
from .launch import mpirun, needs_mpi
from .toolkit import CUDA, compile_program, needs_toolkit
from .tools import ROOT

pytestmark = needs_toolkit

EMULATED = "--target=cuda-emulated", "--nccl", "--mpi=false"
RANKS = 4
FIRST_GROUP_OF_THE_STEP = "3"
"""The first two groups of a run compare the programs of the ranks, and their calls."""

# A product in doubles, a loop whose end the host must fetch, and a collective in each trip.
PROGRAM = """
#mesh = #dtensor.mesh<x = 4>
func.func @main(%a: tensor<16x32xf64> {dtensor.layout = #dtensor.layout<#mesh, [_, x]>},
                %b: tensor<32x32xf64> {dtensor.layout = #dtensor.layout<#mesh, [x, _]>},
                %n: tensor<i32>) -> tensor<16x32xf64> {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c8 = arith.constant 8 : i32
  %zeros = arith.constant dense<0.0> : tensor<16x32xf64>
  %more = tensor.extract %n[] : tensor<i32>
  %trips = arith.addi %more, %c8 : i32
  %r = scf.for %i = %c0 to %trips step %c1 iter_args(%x = %a) -> tensor<16x32xf64> : i32 {
    %y = linalg.matmul ins(%x, %b : tensor<16x32xf64>, tensor<32x32xf64>)
                       outs(%zeros : tensor<16x32xf64>) -> tensor<16x32xf64>
    %z = math.tanh %y : tensor<16x32xf64>
    scf.yield %z : tensor<16x32xf64>
  }
  return %r : tensor<16x32xf64>
}
"""

NCCL_PROGRAM = """
nccl.comm @all dense<[[0, 1]]> : tensor<1x2xi64>
func.func @main() -> tensor<1xi32>
    attributes {dtensor.mesh = #dtensor.mesh<x = 2>, dtensor.per_device} {
  %three = arith.constant 3 : i32
  %sum = memref.alloc() : memref<1xi32>
  %out = memref.alloc() : memref<1xi32>
  linalg.fill ins(%three : i32) outs(%sum : memref<1xi32>)
  nccl.all_reduce sum %sum, %sum count 1 int32 on @all : memref<1xi32>, memref<1xi32>
  %done = nccl.record
  WAIT
  linalg.add ins(%sum, %sum : memref<1xi32>, memref<1xi32>) outs(%out : memref<1xi32>)
  nccl.wait %done for %sum : memref<1xi32>
  %r = bufferization.to_tensor %out restrict writable : memref<1xi32> to tensor<1xi32>
  return %r : tensor<1xi32>
}
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("mock") / "mock.so"
    flags = ["-std=c++17", "-O1", "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror"]
    flags += ["-I", ROOT / "include", "-isystem", CUDA / "include"]
    source = ROOT / "test" / "gpu" / "mock" / "Mock.cpp"
    subprocess.run([os.environ.get("CXX", "c++"), *flags, source, "-o", path], check=True)
    return path


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_program(PROGRAM, tmp_path_factory.mktemp("program") / "loop", *EMULATED)


@pytest.fixture
def mock(library, tmp_path):
    """The environment that puts the mock in CUDA's place."""
    folder = tmp_path / "messages"
    folder.mkdir()
    yield {"LD_PRELOAD": str(library), "MOCK_CUDA_FOLDER": str(folder)}
    shutil.rmtree(folder)


def launch(program, mock, *flags, ranks=RANKS, on_rank_1=()):
    settings = [mock | dict(on_rank_1 if rank == 1 else ()) for rank in range(ranks)]
    return run_ranks([program, "--transport", "nccl", *flags], settings, limit=60)


def assert_the_others_time_out(ended):
    for rank in (0, 2, 3):
        assert ended[rank].returncode == 1
        assert f"rank {rank} timed out in " in ended[rank].stderr
        assert "with ranks 0, 1, 2, 3 (call 1 of the step)" in ended[rank].stderr


def test_the_bundle_passes_the_conformance_suite_and_checks_and_times_gpt_tp(mock, tmp_path):
    folder = tmp_path / "bundle"
    paths = [os.environ.get("PYTHONPATH", ""), str(ROOT / "bench"), str(ROOT / "test" / "python")]
    flags = ["--target=cuda-emulated", "--max-ranks=2", "--sizes=tiny", "--only=native"]
    build = [sys.executable, ROOT / "bench" / "bundle" / "build.py", folder, *flags]
    subprocess.run(build, env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)}, check=True)

    moved = folder.rename(tmp_path / "moved")
    environment = os.environ | mock | {"PYTHONPATH": "", "JAX_NUM_CPU_DEVICES": "2"}
    run = [sys.executable, moved / "run.py", "--gpus=2"]
    done = subprocess.run(run, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    for name in (*conformance.BUILDERS, "gpt_tp against JAX"):
        assert f"ok      {name}: " in done.stdout
    assert done.stdout.count("; ratio ") == 2


@pytest.mark.parametrize("gpus", [1, 3])
def test_ranks_share_out_the_gpus(gpus, program, mock):
    ended = launch(program, mock | {"MOCK_CUDA_GPUS": str(gpus)}, "--check")
    assert [(end.returncode, end.stderr) for end in ended] == [(0, "")] * RANKS
    assert "check passed" in ended[0].stdout


@needs_mpi
def test_mpirun_can_start_the_ranks(program, mock):
    settings = [f"{name}={value}" for name, value in mock.items()]
    done = mpirun(RANKS, "env", *settings, program, "--transport", "nccl", "--check")
    assert done.returncode == 0, done.stderr
    assert "check passed" in done.stdout


@pytest.mark.parametrize(("wait", "result"), [("nccl.wait %done", 12), ("", 6)])
def test_the_mock_shows_a_missing_wait(wait, result, mock, tmp_path):
    text = NCCL_PROGRAM.replace("WAIT", wait and f"{wait} for %out : memref<1xi32>")
    program = compile_program(text, tmp_path / "program", *EMULATED, "--reference=false")
    first, _ = launch(program, mock, "--print", ranks=2)
    assert f"[{result}]" in first.stdout, first.stderr


def test_an_asynchronous_error_ends_every_rank(program, mock, tmp_path):
    fault = {"MOCK_CUDA_FAIL_AT": FIRST_GROUP_OF_THE_STEP}
    outputs = tmp_path / "outputs.npz"
    ended = launch(program, mock, "--timeout=3", "--outputs", outputs, on_rank_1=fault)
    assert ended[1].returncode == 1
    assert "rank 1 failed in " in ended[1].stderr
    assert "(call 1 of the step): NCCL: remote process exited" in ended[1].stderr
    assert_the_others_time_out(ended)
    assert not outputs.exists()


@pytest.mark.parametrize("queue", ["1024", "1"], ids=["waiting", "with full streams"])
def test_a_dead_rank_ends_the_others(queue, program, mock):
    fault = {"MOCK_CUDA_DIE_AT": FIRST_GROUP_OF_THE_STEP}
    machine = {"MOCK_CUDA_QUEUE": queue, "MOCK_CUDA_GPUS": str(RANKS)}
    ended = launch(program, mock | machine, "--timeout=3", on_rank_1=fault)
    assert ended[1].returncode == -signal.SIGKILL
    assert_the_others_time_out(ended)


def test_too_little_memory_ends_every_rank(program, mock):
    ended = launch(program, mock, "--timeout=3", on_rank_1={"MOCK_CUDA_MEMORY": "1000"})
    assert "rank 1: out of GPU memory: cannot allocate" in ended[1].stderr
    for rank, end in enumerate(ended):
        assert end.returncode == 1
        assert rank == 1 or f"rank {rank} timed out in " in end.stderr


def test_the_wrong_number_of_ranks_ends_every_rank(program, mock):
    for rank, end in enumerate(launch(program, mock, ranks=3)):
        assert end.returncode == 1
        assert f"rank {rank}: the program has 4 devices, but the run has 3 ranks" in end.stderr


def test_a_rank_that_never_starts_ends_the_others(program, mock):
    ended = launch(program, mock, "--timeout=1", ranks=2, on_rank_1={"MOCK_CUDA_GPUS": "0"})
    assert [end.returncode for end in ended] == [1, 1]
    assert "rank 0 timed out in the start of NCCL" in ended[0].stderr
    assert "needs an NVIDIA GPU" in ended[1].stderr
