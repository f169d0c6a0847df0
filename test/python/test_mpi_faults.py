"""A fault on one rank ends every rank, with a message, and leaves no part of an output."""

import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from .launch import finish, mpirun, needs_mpi, start
from .tools import BIN, run

RUN = BIN / "dtensor-run", "--transport", "mpi", "--outputs", "out.npz"
EARLIER = b"the output of an earlier run"
IN_ALL_REDUCE = "in all_reduce with ranks 0, 1 (call 1 of the step)"
BEFORE_THE_STEP = "in a meeting of all ranks between steps"


def model(reduction="sum", result_bytes=1, devices=2) -> str:
    """An all-reduce, and then a result of some size on each device."""
    result = f"tensor<{result_bytes}xi8>"
    return f"""
        func.func @main(%x: tensor<i8>) -> {result} {{
          %0 = dtensor.all_reduce {reduction} %x on #dtensor.mesh<x = {devices}> [x] : tensor<i8>
          %1 = tensor.extract %0[] : tensor<i8>
          %2 = tensor.splat %1 : {result}
          return %2 : {result}
        }}"""


@pytest.fixture(autouse=True)
def _in_folder_with_a_model_and_an_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.mlir").write_text(model())
    Path("out.npz").write_bytes(EARLIER)


def rank(*flags, first=":"):
    """The arguments of `mpirun` for one rank, which runs `first` and notes its process id."""
    script = f'{first}; echo $$ > "pid$OMPI_COMM_WORLD_RANK"; exec "$@"'
    return "-n", "1", "sh", "-c", script, "sh", *RUN, *flags


def has_ended(pid: int) -> bool:
    try:
        return "\nState:\tZ" in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


def errors_of(done) -> str:
    """What a run that must fail cleanly says."""
    assert done.returncode != 0, done.stdout + done.stderr
    assert Path("out.npz").read_bytes() == EARLIER
    pids = [int(path.read_text()) for path in Path().glob("pid?")]
    deadline = time.monotonic() + 30
    while not all(map(has_ended, pids)):
        assert time.monotonic() < deadline, "a rank outlived the launcher"
        time.sleep(0.05)
    return done.stderr


def interrupt_rank_1(how: signal.Signals, timeout: str) -> str:
    """Signals rank 1 after the start-up, while it waits for its input from a pipe."""
    os.mkfifo("pipe.npy")
    flags = "model.mlir", "--timeout", timeout
    launcher = start(*rank(*flags), ":", *rank(*flags, "--inputs", "pipe.npy"))
    while launcher.poll() is None:
        try:
            pipe = os.open("pipe.npy", os.O_WRONLY | os.O_NONBLOCK)
        except OSError:  # Nothing reads it yet.
            time.sleep(0.05)
            continue
        os.kill(int(Path("pid1").read_text()), how)
        done = finish(launcher)
        os.close(pipe)
        return errors_of(done)
    pytest.fail(finish(launcher).stderr)


@needs_mpi
class TestFaults:
    def test_a_rank_that_is_killed(self):
        errors = interrupt_rank_1(signal.SIGKILL, timeout="300")
        assert f"error: rank 0 was stopped {BEFORE_THE_STEP}" in errors
        assert re.search(r"rank 1 .*signal 9", errors)

    def test_a_rank_that_is_frozen(self):
        errors = interrupt_rank_1(signal.SIGSTOP, timeout="4")
        assert f"error: rank 0 timed out {BEFORE_THE_STEP}: nothing happened for 4 s" in errors

    @pytest.mark.parametrize("ranks", [1, 3])
    def test_a_wrong_number_of_ranks(self, ranks):
        errors = errors_of(mpirun(ranks, *RUN, "model.mlir"))
        assert f"has 2 devices, but the run has {ranks} rank" in errors
        assert "start it with 'mpirun -n 2'" in errors

    def test_different_programs(self):
        Path("other.mlir").write_text(model("max"))
        errors = errors_of(finish(start(*rank("model.mlir"), ":", *rank("other.mlir"))))
        assert re.search(r"rank (0: .*differs from .* 1|1: .*differs from .* 0)", errors)

    @pytest.mark.uninstrumented
    def test_too_little_memory(self):
        Path("model.mlir").write_text(model(result_bytes=2**31))
        small = rank("model.mlir", first=f"ulimit -d {2**20}")
        launcher = start(*rank("model.mlir"), ":", *small, OPENBLAS_NUM_THREADS="1")
        errors = errors_of(finish(launcher))
        assert f"error: rank 1: out of memory: cannot allocate {2**31} bytes" in errors
        assert f"error: rank 0 was stopped {IN_ALL_REDUCE}" in errors

    def test_an_input_that_one_rank_lacks(self):
        lacking = rank("model.mlir", "--inputs", "in.npy")
        errors = errors_of(finish(start(*rank("model.mlir"), ":", *lacking)))
        assert "cannot read in.npy: No such file" in errors
        assert f"error: rank 0 was stopped {BEFORE_THE_STEP}" in errors

    def test_an_output_that_cannot_be_written_whole(self):
        Path("model.mlir").write_text(model(result_bytes=2**25))
        # 16 MiB, which leaves room for the files of MPI's shared memory.
        writer = rank("model.mlir", first=f"trap '' XFSZ; ulimit -f {2**15}")
        errors = errors_of(finish(start(*writer, ":", *rank("model.mlir"))))
        assert "error: cannot write out.npz: Write error: File too large" in errors
        assert list(Path().glob("out*")) == [Path("out.npz")]

    def test_with_no_fault_the_output_is_replaced(self):
        np.save("in.npy", np.array([3, 4], np.int8))
        done = mpirun(2, *RUN, "model.mlir", "--inputs", "in.npy")
        assert (done.returncode, done.stderr) == (0, "")
        with np.load("out.npz") as saved:
            assert saved["arr_0"].tolist() == [[7], [7]]

    @pytest.mark.parametrize("value", ["0", "soon"])
    def test_a_bad_timeout(self, value, monkeypatch):
        monkeypatch.setenv("DTENSOR_TIMEOUT", value)
        assert "error: DTENSOR_TIMEOUT must be" in errors_of(run(model(), *RUN[1:]))


@pytest.mark.parametrize(("transport", "remedy"), [("mpi", "Open MPI"), ("nccl", "the CUDA")])
def test_a_missing_transport_says_what_to_install(transport, remedy):
    Path("tree/bin").mkdir(parents=True)
    tool = shutil.copy(BIN / "dtensor-run", "tree/bin")

    def call(name):
        command = [tool, "model.mlir", "--transport", name, "--target", "cpu"]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    assert call("threads").returncode == 0
    assert f"has no {transport} transport; install {remedy}" in errors_of(call(transport))
    Path(f"tree/bin/DTensor{transport.title()}.so").write_text("not a library")
    assert re.search(f"cannot load the {transport} .*install {remedy}", errors_of(call(transport)))
