"""Runs cases with upstream's tools alone: a copy for each write, plain loops and no optimisation.

Each case becomes a function that reads its arguments from standard input and writes its results to
standard output, so no data is there to be folded.
"""

import shutil
from pathlib import Path

import jax.numpy as jnp
import numpy as np

from .process import call
from .respell import for_upstream
from .tensor import shaped

PASSES = [
    "--convert-elementwise-to-linalg",
    "--one-shot-bufferize=copy-before-write",
    "--convert-bufferization-to-memref",
    "--convert-linalg-to-loops",
    "--expand-strided-metadata",
    "--lower-affine",
    "--convert-scf-to-cf",
    "--arith-expand=include-bf16",
    "--convert-math-to-llvm",
    "--convert-arith-to-llvm",
    "--finalize-memref-to-llvm",
    "--convert-func-to-llvm",
    "--convert-cf-to-llvm",
    "--convert-ub-to-llvm",
    "--reconcile-unrealized-casts",
]


def results_of(cases, folder):
    """The results of all the cases, in a list. Raises `SubprocessError` if a tool fails."""
    functions = [_function(f"case{index}", case) for index, case in enumerate(cases)]
    calls = [f"func.call @case{index}() : () -> ()" for index in range(len(cases))]
    lines = [
        *(f"func.func private @{name}(i32, index, index) -> index" for name in ("read", "write")),
        *functions,
        *("func.func @main() {", *calls, "return", "}"),
    ]
    source, lowered, inputs = (folder / name for name in ("plain.mlir", "llvm.mlir", "inputs.bin"))
    source.write_text("\n".join(lines))
    inputs.write_bytes(b"".join(array.tobytes() for case in cases for array in case.inputs()))

    # `./dev` puts the tools of the MLIR that dtensor is built with first on the path.
    prefix = Path(shutil.which("mlir-opt")).resolve().parents[1]
    call(
        [
            prefix / "bin/mlir-opt",
            source,
            *PASSES,
            "--verify-each=false",
            "--mlir-disable-threading",
            "-o",
            lowered,
        ]
    )
    library = f"--shared-libs={prefix}/lib/libmlir_c_runner_utils.so"
    with inputs.open("rb") as stream:
        data = call(
            [prefix / "bin/mlir-runner", lowered, "-O0", "--entry-point-result=void", library],
            stream,
        )

    results, offset = [], 0
    for value in (value for case in cases for value in case.results):
        array = np.frombuffer(data, jnp.dtype(value.dtype), value.size, offset)
        offset += array.nbytes
        # Only the lowest bit of a stored `i1` is defined.
        array = array.view(np.uint8) % 2 == 1 if value.kind == "b" else array
        results.append(array.reshape(value.shape))
    return results


def _function(name, case):
    lines = [
        f"func.func @{name}() {{",
        "%stdin = arith.constant 0 : i32",
        "%stdout = arith.constant 1 : i32",
    ]
    for value in (argument.value for argument in case.arguments):
        buffer, type_ = f"{value}_in", shaped(value.shape, value.dtype, "memref")
        lines += [
            f"{buffer} = memref.alloc() : {type_}",
            *_transfer("read", "%stdin", buffer, value),
            f"{value} = bufferization.to_tensor {buffer} restrict : {type_} to {value.type}",
        ]
    lines.append(for_upstream(case.body))
    for value in case.results:
        buffer, type_ = f"{value}_out", shaped(value.shape, value.dtype, "memref")
        lines += [
            f"{buffer} = memref.alloc() : {type_}",
            f"bufferization.materialize_in_destination {value} in writable {buffer} "
            f": ({value.type}, {type_}) -> ()",
            *_transfer("write", "%stdout", buffer, value),
        ]
    return "\n".join([*lines, "return", "}"])


def _transfer(function, file, buffer, value):
    """Calls `read` or `write` on the whole of a buffer that is to hold `value`."""
    type_ = shaped(value.shape, value.dtype, "memref")
    return [
        f"{buffer}_at = memref.extract_aligned_pointer_as_index {buffer} : {type_} -> index",
        f"{buffer}_bytes = arith.constant {value.size * jnp.dtype(value.dtype).itemsize} : index",
        f"func.call @{function}({file}, {buffer}_at, {buffer}_bytes) "
        ": (i32, index, index) -> index",
    ]
