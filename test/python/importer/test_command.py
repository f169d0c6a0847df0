"""`python -m dtensor import`."""

import subprocess
import sys

import pytest

from dtensor.__main__ import main

SOURCE = """\
func.func @main(%x: tensor<4xf32> {mhlo.sharding = "{devices=[2]<=[2]}"}) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}
"""


@pytest.fixture(autouse=True)
def _inputs(tmp_path, monkeypatch):
    (tmp_path / "in.mlir").write_text(SOURCE)
    (tmp_path / "bad.mlir").write_text("nonsense")
    monkeypatch.chdir(tmp_path)


def test_standard_input_to_standard_output():
    command = [sys.executable, "-m", "dtensor", "import", "-", "--mesh", "data=2"]
    done = subprocess.run(command, input=SOURCE, capture_output=True, text=True, check=True)
    assert "#dtensor.layout<#dtensor.mesh<data = 2>, [data]>" in done.stdout
    assert 'loc("<stdin>":' in done.stdout


def test_file_to_file(tmp_path):
    assert main(["import", "in.mlir", "-o", "out.mlir"]) == 0
    assert "dtensor.mesh = #dtensor.mesh<axis0 = 2>" in (tmp_path / "out.mlir").read_text()
    assert {path.name for path in tmp_path.iterdir()} == {"bad.mlir", "in.mlir", "out.mlir"}


def test_a_failure_leaves_the_output_as_it_was(tmp_path):
    (tmp_path / "out.mlir").write_text("old")
    assert main(["import", "bad.mlir", "-o", "out.mlir"]) == 1
    assert (tmp_path / "out.mlir").read_text() == "old"


@pytest.mark.parametrize(
    ("arguments", "start"),
    [
        (["bad.mlir"], "bad.mlir:1:1: error: "),
        (["missing.mlir"], "missing.mlir: error: cannot read: No such file"),
        (["in.mlir", "-o", "missing/out.mlir"], "missing/out.mlir: error: cannot write: No such"),
        (["in.mlir", "--mesh", "x=0"], "--mesh: error: expected NAME=SIZE"),
        (["in.mlir", "--mesh", "x"], "--mesh: error: expected NAME=SIZE"),
        (["in.mlir", "--mesh", "x=2,x=1"], "--mesh: error: the axis 'x' appears twice"),
    ],
)
def test_one_line_of_error(arguments, start, capfd):
    assert main(["import", *arguments]) == 1
    output = capfd.readouterr()
    assert output.out == ""
    (line,) = output.err.splitlines()
    assert line.startswith(start)
