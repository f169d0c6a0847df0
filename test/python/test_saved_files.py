"""Programs and arrays, as people save them, give the same results as clean ones."""

import codecs
import io
import os
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from jax.sharding import PartitionSpec as P
from jaxlib.mlir import ir

import dtensor
from dtensor.__main__ import main
from dtensor.importer.loading import make_context

from .tools import BIN

GLOBAL = """// Größe, 大小
#rows = #dtensor.layout<#dtensor.mesh<"данные" = 2>, ["данные", _]>
#whole = #dtensor.layout<#dtensor.mesh<"данные" = 2>, [_, _]>
func.func @"差"(%a: tensor<4x3xf32> {dtensor.layout = #rows}, %b: tensor<4x3xf32>)
    -> (tensor<4x3xf32> {dtensor.layout = #whole}) {
  %0 = arith.subf %a, %b : tensor<4x3xf32>
  return %0 : tensor<4x3xf32>
}
"""
STABLEHLO = """// Größe, 大小
sdy.mesh @"сетка" = <["данные"=2]>
func.func private @"差"(%a: tensor<4x3xf32>, %b: tensor<4x3xf32>) -> tensor<4x3xf32> {
  %0 = stablehlo.subtract %a, %b : tensor<4x3xf32>
  return %0 : tensor<4x3xf32>
}
func.func @main(%a: tensor<4x3xf32> {sdy.sharding = #sdy.sharding<@"сетка", [{"данные"}, {}]>},
                %b: tensor<4x3xf32>)
    -> (tensor<4x3xf32> {sdy.sharding = #sdy.sharding<@"сетка", [{}, {}]>}) {
  %0 = call @"差"(%a, %b) : (tensor<4x3xf32>, tensor<4x3xf32>) -> tensor<4x3xf32>
  return %0 : tensor<4x3xf32>
}
"""
A = np.arange(12, dtype=np.float32).reshape(4, 3)
B = A * A
NAME = "模型 ü.mlir"


def tool(name, *arguments, stdin=b"", status=0):
    done = subprocess.run([BIN / name, *arguments], input=stdin, capture_output=True, check=False)
    assert done.returncode == status, done.stderr
    return done.stderr.decode() if status else done.stdout


def rewritten(text, *, bytecode):
    if text is GLOBAL:
        flag = "--emit-bytecode" if bytecode else "--mlir-print-op-generic"
        return tool("dtensor-opt", flag, stdin=text.encode())
    with make_context():
        module, buffer = ir.Module.parse(text).operation, io.BytesIO()
        module.write_bytecode(buffer)
        return (
            buffer.getvalue() if bytecode else module.get_asm(print_generic_op_form=True).encode()
        )


FORMS = {
    "plain": str.encode,
    "mark": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "powershell": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "latin-1-comment": lambda text: "// Größe\n".encode("latin-1") + text.encode(),
    "generic": lambda text: rewritten(text, bytecode=False),
    "bytecode": lambda text: rewritten(text, bytecode=True),
}
every_form = pytest.mark.parametrize("form", FORMS)


@pytest.fixture(autouse=True)
def _in_a_folder_with_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("in.npz", A, B)


def saved(text, form="plain", name=NAME):
    Path(name).write_bytes(FORMS[form](text))
    return name


def assert_runs(*arguments, stdin=b"", inputs="in.npz"):
    tool("dtensor-run", "--inputs", inputs, "--outputs", "結果.npz", *arguments, stdin=stdin)
    with np.load("結果.npz") as results:
        np.testing.assert_array_equal(results["arr_0"], A - B)


class TestPrograms:
    @every_form
    def test_opt(self, form):
        want = tool("dtensor-opt", "--dtensor-partition", stdin=GLOBAL.encode())
        assert tool("dtensor-opt", "--dtensor-partition", saved(GLOBAL, form)) == want
        assert tool("dtensor-opt", "--dtensor-partition", stdin=FORMS[form](GLOBAL)) == want

    @every_form
    def test_run(self, form):
        assert_runs(saved(GLOBAL, form))

    @pytest.mark.parametrize("form", ["powershell", "bytecode"])
    def test_run_from_standard_input(self, form):
        assert_runs("--entry", "差", stdin=FORMS[form](GLOBAL))

    @pytest.mark.parametrize("form", ["powershell", "bytecode"])
    def test_compile(self, form):
        tool("dtensor-compile", saved(GLOBAL, form), "-o", "程序")
        subprocess.run(["./程序", "--inputs", "in.npz", "--outputs", "out.npz"], check=True)
        with np.load("out.npz") as results:
            np.testing.assert_array_equal(results["arr_0"], A - B)

    @every_form
    def test_import(self, form):
        assert main(["import", saved(STABLEHLO, form), "-o", "出力.mlir"]) == 0
        assert_runs("出力.mlir")

    def test_import_from_standard_input(self, monkeypatch):
        source = io.BytesIO(FORMS["powershell"](STABLEHLO))
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(source))
        assert main(["import", "-", "-o", "out.mlir"]) == 0
        assert_runs("out.mlir")

    @pytest.mark.parametrize(
        ("text", "form"),
        [pytest.param(STABLEHLO, form, id=f"stablehlo-{form}") for form in FORMS]
        + [pytest.param(GLOBAL, form, id=f"global-{form}") for form in FORMS if form != "bytecode"],
    )
    def test_report(self, text, form, capfd):
        assert main(["report", saved(text, form)]) == 0
        assert "Each device sends 24 bytes" in capfd.readouterr().out

    @every_form
    def test_from_stablehlo(self, form):
        (got,) = dtensor.from_stablehlo(FORMS[form](STABLEHLO))(A, B)
        np.testing.assert_array_equal(got, A - B)

    @pytest.mark.parametrize("command", ["import", "report"])
    def test_a_name_in_a_legacy_encoding_is_refused_at_its_line(self, command, capfd):
        Path("in.mlir").write_bytes('\nsdy.mesh @m = <["größe"=2]>'.encode("latin-1"))
        assert main([command, "in.mlir"]) == 1
        assert capfd.readouterr().err.startswith("in.mlir:2:20: error")

    @pytest.mark.parametrize("form", ["mark", "crlf", "powershell"])
    def test_an_error_names_the_same_line(self, form, capfd):
        broken = saved(GLOBAL.replace("%a, %b", "%a, %c"), form)
        assert tool("dtensor-run", broken, status=1).startswith(f"{NAME}:6:23: error")
        assert main(["import", saved(STABLEHLO.replace("t %a, %b", "t %a, %c"), form)]) == 1
        assert capfd.readouterr().err.startswith(f"{NAME}:4:31: error")

    @pytest.mark.parametrize("name", ["dtensor-opt", "dtensor-run"])
    @pytest.mark.parametrize("form", ["plain", "powershell", "generic", "bytecode"])
    def test_stablehlo_gets_a_pointer_to_the_importer(self, name, form):
        assert "python -m dtensor import" in tool(name, saved(STABLEHLO, form), status=1)


class TestNames:
    @pytest.mark.parametrize(
        "name", [os.fsdecode(b"gr\xf6\xdfe"), "長" * 84, 'a"b\\c'], ids=["latin-1", "long", "quote"]
    )
    def test_files(self, name, capfd):
        assert main(["import", saved(STABLEHLO, name=f"{name}.in"), "-o", name]) == 0
        assert_runs(name)
        assert main(["report", name]) == 0
        assert "Each device sends 24 bytes" in capfd.readouterr().out

    @pytest.mark.parametrize("axis", ["данные", "بيانات", "🙂", 'a "b" \\ >', "devices", "kind"])
    def test_axes_functions_and_arrays_in_python(self, axis):
        def 差(树):
            return 树["α"] - 树["β"]  # noqa: RUF001

        step = dtensor.jit(差, mesh={axis: 2}, in_shardings=P(axis), out_shardings=P())
        tree = {"α": A, "β": B}  # noqa: RUF001
        np.testing.assert_array_equal(step(tree), A - B)
        assert "Each device sends 24 bytes" in str(step.plan(tree))

    def test_arrays_in_a_file(self):
        np.savez("输入.npz", 被减数=A, вычитаемое=B)
        assert_runs(saved(GLOBAL), inputs="输入.npz")


def big_endian(array):
    return array.astype(array.dtype.newbyteorder(">"))


ARRAYS = {
    "fortran": np.asfortranarray,
    "big-endian": big_endian,
    "both": lambda array: np.asfortranarray(big_endian(array)),
    "strided": lambda array: np.repeat(array, 2, axis=1)[:, ::2],
    "reversed": lambda array: array[::-1].copy()[::-1],
    "unaligned": lambda array: np.frombuffer(b"\0" + array.tobytes(), array.dtype, -1, 1).reshape(
        array.shape
    ),
}


@pytest.mark.parametrize("arrange", ARRAYS.values(), ids=ARRAYS)
class TestArrays:
    def test_a_compressed_archive(self, arrange):
        np.savez_compressed("in.npz", arrange(A), arrange(B))
        assert_runs(saved(GLOBAL))

    def test_a_mapped_npy_file(self, arrange):
        np.save("a.npy", arrange(A))
        (got,) = dtensor.from_stablehlo(STABLEHLO)(np.load("a.npy", mmap_mode="r"), B)
        np.testing.assert_array_equal(got, A - B)

    @pytest.mark.parametrize("dtype", ["int16", "float64", "complex64"])
    def test_jit(self, arrange, dtype):
        got = NEGATE(arrange(A.astype(dtype)))
        np.testing.assert_array_equal(got, -A)
        assert got.dtype == jax.dtypes.canonicalize_dtype(dtype)


NEGATE = dtensor.jit(lambda x: -x, mesh={"x": 2}, in_shardings=P(None, "x"))


class TestOutputs:
    @pytest.mark.parametrize(
        ("name", "flag"),
        [("dtensor-opt", "-o"), ("dtensor-compile", "-o"), ("dtensor-run", "--outputs")],
    )
    def test_a_failed_tool_leaves_the_earlier_file(self, name, flag):
        Path("out").write_text("earlier")
        tool(name, saved(GLOBAL.replace("subf", "nonesuch")), flag, "out", status=1)
        assert Path("out").read_text() == "earlier"

    @pytest.mark.parametrize(("command", "flag"), [("import", "-o"), ("report", "--html")])
    def test_a_failed_command_leaves_the_earlier_file(self, command, flag):
        Path("out").write_text("earlier")
        assert main([command, saved(STABLEHLO.replace("subtract", "nonesuch")), flag, "out"]) == 1
        assert Path("out").read_text() == "earlier"

    def test_a_replaced_file_keeps_its_permissions(self):
        Path("out").touch(0o600)
        assert main(["import", saved(STABLEHLO), "-o", "out"]) == 0
        assert Path("out").stat().st_mode & 0o777 == 0o600


WRITERS = {
    "opt": "dtensor-opt {source} -o {out}",
    "report": "dtensor-opt {source} --dtensor-partition --dtensor-report=file={out} -o /dev/null",
    "ptx": "dtensor-compile {source} --entry 差 --target cuda --emit-ptx -o {out}",
    "arrays": "dtensor-run {source} --outputs {out}",
}


class TestFullDisks:
    def fail(self, command, out="", setup=""):
        """Returns the error that a tool gives."""
        line = f"{setup} {BIN}/{command.format(source=saved(GLOBAL, name='in.mlir'), out=out)}"
        done = subprocess.run(line, shell=True, capture_output=True, text=True, check=False)
        assert done.returncode == 1, done.stderr
        assert not re.search("Stack dump|LLVM ERROR", done.stderr)
        return done.stderr

    @pytest.mark.parametrize("name", ["opt", "report", "ptx"])
    def test_a_full_device(self, name):
        assert "No space left on device" in self.fail(WRITERS[name], "/dev/full")

    @pytest.mark.parametrize(
        "command",
        [WRITERS["opt"], WRITERS["ptx"], "dtensor-run {source} --print"],
        ids=["opt", "ptx", "run"],
    )
    def test_a_full_standard_output(self, command):
        assert re.search("stdout|standard output", self.fail(f"{command} > /dev/full", "-"))

    @pytest.mark.parametrize("name", WRITERS)
    def test_a_file_that_cannot_grow_stays_as_it_was(self, name):
        Path("out").write_text("earlier")
        assert "File too large" in self.fail(WRITERS[name], "out", setup="ulimit -f 0;")
        assert Path("out").read_text() == "earlier"
        assert {path.name for path in Path().iterdir()} == {"in.mlir", "in.npz", "out"}
