"""Finds the CUDA toolkit, and compiles programs for the tests of the GPU path."""

import os
import subprocess
from pathlib import Path

import pytest

from .tools import BIN

CUDA = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))

needs_toolkit = pytest.mark.skipif(
    not ((CUDA / "bin" / "ptxas").exists() and (BIN.parent / "lib" / "DTensorNccl.so").exists()),
    reason="needs the CUDA toolkit, and a build that found it and NCCL",
)


def compile_program(mlir: str, path: Path, *flags: str) -> Path:
    """Has `dtensor-compile` write `path`. Fails the test if the tool fails."""
    command = [BIN / "dtensor-compile", "-", "-o", path, *flags]
    done = subprocess.run(command, input=mlir, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return path
