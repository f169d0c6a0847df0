"""`dtensor-run --transport mpi`: a training step, several meshes, memory, and long messages.

DTENSOR_EXHAUSTIVE=1 adds the messages of over 2 GiB, which need 13 GiB of memory.
"""

import subprocess
import sys

import jax
import numpy as np
import pytest

from workloads import build
from workloads.compare import worst_error
from workloads.partitioned import partitioned

from .conformance.lengths import CHUNK_BYTES
from .launch import mpirun, needs_mpi, slow
from .tools import BIN, run

pytestmark = needs_mpi

RUN = BIN / "dtensor-run", "--transport", "mpi"

OVERLAPPING = """
#a = #dtensor.mesh<x = 2>
#b = #dtensor.mesh<x = 3, devices = [2, 1, 0]>
#c = #dtensor.mesh<x = 2, devices = [1, 0]>
!t = tensor<5x7xf32>
func.func @main(%in: !t {dtensor.layout = #dtensor.layout<#a, [x, _]>}) -> (!t, !t) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  %out = scf.for %i = %c0 to %c9 step %c1 iter_args(%x = %in) -> !t {
    %0 = dtensor.copy_to_mesh %x to <#b, [_, x]> : !t
    %1 = math.sin %0 : !t
    %2 = dtensor.relayout %1 to <#b, [x, _]> : !t
    %3 = dtensor.copy_to_mesh %2 to <#c, [_, _]> : !t
    %4 = arith.addf %3, %3 : !t
    %5 = dtensor.copy_to_mesh %4 to <#a, [x, _]> : !t
    scf.yield %5 : !t
  }
  %last = dtensor.copy_to_mesh %out to <#dtensor.mesh<devices = [2]>, [_, _]> : !t
  return %out, %last : !t, !t
}
"""


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_gpt_2d_matches_unsharded_jax():
    w = build("gpt_2d", "tiny")
    plan = partitioned(w).plan(*w.abstract_args)
    np.savez("in.npz", *jax.tree.leaves(w.make_args(0)))
    # Compiled once, where dtensor-run would compile it on each rank.
    command = BIN / "dtensor-compile", "-o", "step", "--reference=false"
    subprocess.run(command, input=plan.global_mlir, text=True, check=True)
    done = mpirun(8, "./step", "--transport", "mpi", "--inputs", "in.npz", "--outputs", "out.npz")
    assert done.returncode == 0, done.stderr
    assert f"8 devices, {plan.bytes_sent} bytes sent" in done.stdout

    wanted = jax.tree.leaves(w.lower_unsharded().compile()(*w.make_args(0)))
    with np.load("out.npz") as saved:
        error, leaf = worst_error(list(saved.values()), wanted)
    assert error <= w.tolerance, leaf


def test_meshes_that_share_devices_print_once_what_threads_print(tmp_path):
    (tmp_path / "model.mlir").write_text(OVERLAPPING)
    done = mpirun(3, *RUN, "model.mlir", "--check", "--print")
    assert done.returncode == 0, done.stderr
    assert "check passed" in done.stdout
    assert done.stdout == run(OVERLAPPING, "--check", "--print").stdout


def test_a_rank_holds_only_its_own_shard(tmp_path):
    rows, columns = 2**14, 2**13
    (tmp_path / "model.mlir").write_text(f"""
        !t = tensor<{rows}x{columns}xi32>
        func.func @main(%x: !t {{dtensor.layout = #dtensor.layout<#dtensor.mesh<x = 4>, [_, x]>}})
            -> tensor<i32> {{
          %zero = arith.constant dense<0> : tensor<i32>
          %sum = linalg.reduce {{ arith.addi }} ins(%x : !t) outs(%zero : tensor<i32>)
              dimensions = [0, 1]
          return %sum : tensor<i32>
        }}""")
    data = np.lib.format.open_memmap("in.npy", "w+", np.int32, (rows, columns))
    data[[0, -1]] = 1
    data.flush()
    measure = (
        "import os, resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True);"
        "peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024;"
        "print(peak, file=open('peak' + os.environ['OMPI_COMM_WORLD_RANK'], 'w'))"
    )
    flags = "model.mlir", "--inputs", "in.npy", "--print"
    done = mpirun(4, sys.executable, "-c", measure, *RUN, *flags)
    assert done.returncode == 0, done.stderr
    assert f"int32[] = {2 * columns}" in done.stdout
    for rank in range(4):
        # The compiler itself takes about another quarter.
        assert 0.25 < int((tmp_path / f"peak{rank}").read_text()) / data.nbytes < 0.75


def test_a_result_is_gathered_in_several_chunks(tmp_path):
    data = np.random.default_rng(0).integers(128, size=(2, CHUNK_BYTES + 5), dtype=np.int8)
    np.save("in.npy", data)
    (tmp_path / "model.mlir").write_text(f"""
        !t = tensor<2x{data.shape[1]}xi8>
        func.func @main(%x: !t {{dtensor.layout = #dtensor.layout<#dtensor.mesh<x = 2>, [x, _]>}})
            -> !t {{
          return %x : !t
        }}""")
    done = mpirun(2, *RUN, "model.mlir", "--inputs", "in.npy", "--outputs", "out.npz")
    assert done.returncode == 0, done.stderr
    with np.load("out.npz") as saved:
        assert np.array_equal(saved["arr_0"], data)


LONG = 2**31 + 1003
# For each op: its text, how many buffers its result is, and the element that %i must then hold,
# in terms of %first and %second, those that the two devices start with.
LONG_OPS = {
    "send": (
        "dtensor.collective_permute %data on #mesh [x] pairs = [[0, 1], [1, 0]] : !in",
        1,
        "arith.select %is_first, %second, %first",
    ),
    "all_reduce": (
        "dtensor.all_reduce sum %data on #mesh [x] : !in",
        1,
        "arith.addi %first, %second",
    ),
    "all_gather": (
        "dtensor.all_gather %data on #mesh [x] : !in -> !out",
        2,
        "arith.select %in_first_half, %first, %second",
    ),
    "broadcast": (
        "dtensor.broadcast %data on #mesh [x] root = 1 : !in",
        1,
        "arith.ori %second, %second",
    ),
}


@slow
def test_messages_over_2_gib(tmp_path):
    for name, (op, buffers, wanted) in LONG_OPS.items():
        (tmp_path / "model.mlir").write_text(f"""
            #mesh = #dtensor.mesh<x = 2>
            #each = affine_map<(i) -> (i)>
            !in = tensor<{LONG}xi8>
            !out = tensor<{buffers * LONG}xi8>
            func.func private @element(%i: index, %device: index) -> i8 {{
              %prime = arith.constant 251 : index
              %sum = arith.addi %i, %device : index
              %rest = arith.remui %sum, %prime : index
              %byte = arith.index_cast %rest : index to i8
              return %byte : i8
            }}
            func.func @main() -> tensor<i64> {{
              %c0 = arith.constant 0 : index
              %c1 = arith.constant 1 : index
              %length = arith.constant {LONG} : index
              %device = dtensor.coordinate on #mesh [x]
              %is_first = arith.cmpi eq, %device, %c0 : index
              %empty = tensor.empty() : !in
              %data = linalg.generic {{indexing_maps = [#each], iterator_types = ["parallel"]}}
                  outs(%empty : !in) {{
              ^bb0(%unused: i8):
                %i = linalg.index 0 : index
                %own = func.call @element(%i, %device) : (index, index) -> i8
                linalg.yield %own : i8
              }} -> !in
              %result = {op}
              %zero = arith.constant dense<0> : tensor<i64>
              %right = linalg.generic {{indexing_maps = [#each, affine_map<(i) -> ()>],
                                        iterator_types = ["reduction"]}}
                  ins(%result : !out) outs(%zero : tensor<i64>) {{
              ^bb0(%actual: i8, %count: i64):
                %at = linalg.index 0 : index
                %in_first_half = arith.cmpi ult, %at, %length : index
                %i = arith.remui %at, %length : index
                %first = func.call @element(%i, %c0) : (index, index) -> i8
                %second = func.call @element(%i, %c1) : (index, index) -> i8
                %wanted = {wanted} : i8
                %same = arith.cmpi eq, %actual, %wanted : i8
                %one = arith.extui %same : i1 to i64
                %next = arith.addi %count, %one : i64
                linalg.yield %next : i64
              }} -> tensor<i64>
              return %right : tensor<i64>
            }}""")
        done = mpirun(2, *RUN, "model.mlir", "--outputs", "out.npz")
        assert done.returncode == 0, (name, done.stderr)
        with np.load("out.npz") as saved:
            assert saved["arr_0"].tolist() == [buffers * LONG] * 2, name
