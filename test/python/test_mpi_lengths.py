"""A receive that is longer than its send fails, and does not leave a stale rest in its buffer."""

from .launch import mpirun, needs_mpi
from .tools import BIN, run

PAIRS = "{source_target_pairs = dense<[[0, 1]]> : tensor<1x2xi64>}"
PROGRAM = f"""
    func.func @main() -> tensor<4xi32>
        attributes {{dtensor.mesh = #dtensor.mesh<x = 2>, dtensor.per_device}} {{
      %one = arith.constant 1 : i32
      %in = memref.alloc() : memref<2xi32>
      %out = memref.alloc() : memref<4xi32>
      linalg.fill ins(%one : i32) outs(%in : memref<2xi32>)
      "lmhlo.send"(%in) {PAIRS} : (memref<2xi32>) -> ()
      "lmhlo.recv"(%out) {PAIRS} : (memref<4xi32>) -> ()
      %0 = bufferization.to_tensor %out restrict writable : memref<4xi32> to tensor<4xi32>
      return %0 : tensor<4xi32>
    }}"""


def test_on_threads():
    done = run(PROGRAM)
    assert done.returncode != 0
    assert "rank 1 awaits 16 bytes, but rank 0 sends 8" in done.stderr


@needs_mpi
def test_on_mpi(tmp_path):
    model = tmp_path / "model.mlir"
    model.write_text(PROGRAM)
    done = mpirun(2, BIN / "dtensor-run", "--transport", "mpi", model)
    assert done.returncode != 0
    assert "it awaits 16 bytes, but got 8" in done.stderr
