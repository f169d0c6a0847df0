"""`cmake --install`, and a project outside the source tree that uses the installed package."""

import shutil
import subprocess

import pytest

from .tools import BIN, ROOT

BUILD = BIN.parent
# The folder is kept between runs, so that the example is compiled again only if it must be.
FOLDER = BUILD / "test" / "installed"


def call(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.uninstrumented
def test_the_tools_run_and_the_example_adds_an_op(tmp_path):
    prefix, source, build = (FOLDER / name for name in ("prefix", "source", "build"))
    call("cmake", "--install", BUILD, "--prefix", prefix)
    mlp = ROOT / "examples/megatron_mlp.mlir"
    assert "dtensor.reduce_scatter" in call(prefix / "bin/dtensor-opt", "--dtensor-partition", mlp)
    call(prefix / "bin/dtensor-compile", mlp, "-o", tmp_path / "mlp")
    assert "check passed" in call(tmp_path / "mlp", "--check")

    shutil.copytree(ROOT / "examples/extension", source, dirs_exist_ok=True)
    call("cmake", "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    call("cmake", "--build", build)
    output = call(build / "example-run", "--check", source / "norms.mlir")
    # Only the three partial sums of a device's rows are reduced.
    assert "8 devices, 18 bytes sent per device" in output
    assert "check passed" in output
