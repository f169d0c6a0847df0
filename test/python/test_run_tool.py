"""`dtensor-run`: its files, its random arguments, its check and its errors."""

import io
import re
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from .tools import BIN, ROOT, opt, run

EXAMPLE = ROOT / "examples" / "megatron_mlp.mlir"

SUBTRACT = """
#rows = #dtensor.layout<#dtensor.mesh<x = 2>, [x, _]>
#columns = #dtensor.layout<#dtensor.mesh<x = 2>, [_, x]>
func.func @main(%a: tensor<3x5xf32> {dtensor.layout = #rows},
                %b: tensor<3x5xf32> {dtensor.layout = #columns})
    -> (tensor<3x5xf32>, tensor<3x5xf32>) {
  %difference = arith.subf %a, %b : tensor<3x5xf32>
  return %difference, %a : tensor<3x5xf32>, tensor<3x5xf32>
}
"""
A = np.arange(15, dtype=np.float32).reshape(3, 5)
B = A * A

SUM = """
func.func @main(%x: tensor<4xf32> {dtensor.layout = #dtensor.layout<#dtensor.mesh<x = 2>, [x]>})
    -> tensor<f32> {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %sum = linalg.reduce { arith.addf } ins(%x : tensor<4xf32>) outs(%zero : tensor<f32>)
      dimensions = [0]
  return %sum : tensor<f32>
}
"""


def identity(element: str, attributes: str = "", count: int = 1) -> str:
    """A program that returns its `count` arguments, each five elements on two devices."""
    tensor = f"tensor<5x{element}>"
    attributes = f"{{dtensor.layout = #dtensor.layout<#dtensor.mesh<x = 2>, [x]>{attributes}}}"
    arguments = ", ".join(f"%x{i}: {tensor} {attributes}" for i in range(count))
    values = ", ".join(f"%x{i}" for i in range(count))
    return f"""
        func.func @main({arguments}) -> ({", ".join([f"{tensor} {attributes}"] * count)}) {{
          return {values} : {", ".join([tensor] * count)}
        }}"""


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def results(text: str, *flags: str) -> list[np.ndarray]:
    done = run(text, "--outputs", "out.npz", *flags)
    assert done.returncode == 0, done.stderr
    with np.load("out.npz") as saved:
        assert list(saved) == [f"arr_{i}" for i in range(len(saved))]
        return list(saved.values())


def error(text: str, *flags: str) -> str:
    """The one error of a run that must fail."""
    done = run(text, *flags)
    assert done.returncode == 1, done.stdout + done.stderr
    (line,) = [line for line in done.stderr.splitlines() if "error: " in line]
    return line


def files() -> set[str]:
    return {str(path) for path in Path().rglob("*")}


class TestInputs:
    @pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
    def test_archives(self, save):
        save("in.npz", A, B)
        np.testing.assert_array_equal(results(SUBTRACT, "--inputs", "in.npz"), [A - B, A])

    def test_a_single_array(self):
        np.save("in.npy", np.array([1, 2, 3, 4], np.float32))
        (total,) = results(SUM, "--inputs", "in.npy")
        np.testing.assert_array_equal(total, np.array(10, np.float32), strict=True)

    def test_fortran_order_and_big_endian(self):
        np.savez("in.npz", np.asfortranarray(A), B.astype(">f4"))
        np.testing.assert_array_equal(results(SUBTRACT, "--inputs", "in.npz"), [A - B, A])

    def test_other_names_go_in_the_order_of_the_file(self):
        np.savez("in.npz", weights=A, bias=B)
        np.testing.assert_array_equal(results(SUBTRACT, "--inputs", "in.npz"), [A - B, A])

    @pytest.mark.parametrize("prefix", ["arr_", "arg", ""])
    def test_numbered_names_go_by_number(self, prefix):
        values = np.arange(55, dtype=np.int32).reshape(11, 5)
        np.savez("in.npz", **{f"{prefix}{i}": values[i] for i in sorted(range(11), key=str)})
        saved = results(identity("i32", count=11), "--inputs", "in.npz")
        np.testing.assert_array_equal(saved, values)

    @pytest.mark.parametrize(
        ("element", "dtype"),
        [
            ("i1", np.bool_),
            ("i8", np.int8),
            ("i16", np.int16),
            ("i64", np.int64),
            ("index", np.int64),
            ("f16", np.float16),
            ("f64", np.float64),
            ("complex<f32>", np.complex64),
            ("complex<f64>", np.complex128),
        ],
    )
    def test_element_types(self, element, dtype):
        value = np.array([-2, 0, 1, 100, 0]).astype(dtype)
        np.savez("in.npz", value)
        (saved,) = results(identity(element), "--inputs", "in.npz")
        np.testing.assert_array_equal(saved, value, strict=True)

    def test_bfloat16_is_two_raw_bytes(self):
        value = np.array([-2, 0, 1.5, 100, 0], ml_dtypes.bfloat16)
        np.savez("in.npz", value)
        (saved,) = results(identity("bf16"), "--inputs", "in.npz")
        assert saved.tobytes() == value.tobytes()

    @pytest.mark.parametrize(("marker", "dtype"), [("", np.int8), (", dtensor.unsigned", np.uint8)])
    def test_the_program_decides_the_sign(self, marker, dtype):
        value = np.array([0, 1, 127, 128, 255], np.uint8)
        np.savez("in.npz", value)
        (saved,) = results(identity("i8", marker), "--inputs", "in.npz")
        np.testing.assert_array_equal(saved, value.view(dtype), strict=True)

    @pytest.mark.parametrize(
        ("arrays", "message"),
        [
            ([A, B, B], "in.npz holds 3 arrays, but the program takes 2"),
            ([], "in.npz holds 0 arrays, but the program takes 2"),
            ([A, B.T], "is float32[5, 3], but argument 1 is float32[3, 5]"),
            ([A.ravel(), B], "'arr_0' in in.npz is float32[15], but argument 0 is"),
            ([A, B.astype(np.float64)], "is float64[3, 5], but argument 1 is float32[3, 5]"),
            ([A, B.astype(np.int32)], "is int32[3, 5], but argument 1 is float32[3, 5]"),
            ([A, np.array(["a"])], "cannot read in.npz: the element type '<U1' is not supported"),
            ([A, np.array([None])], "cannot read in.npz: the element type '|O' is not supported"),
        ],
    )
    def test_wrong_arrays(self, arrays, message):
        np.savez("in.npz", *arrays)
        assert message in error(SUBTRACT, "--inputs", "in.npz")

    def test_a_missing_file(self):
        assert "cannot read none.npz: No such file" in error(SUM, "--inputs", "none.npz")

    @pytest.mark.parametrize(
        ("save", "damage"),
        [
            pytest.param(np.save, lambda data: b"", id="empty"),
            pytest.param(np.save, lambda data: b"1.0, 2.0, 3.0, 4.0", id="text"),
            pytest.param(np.save, lambda data: data[:20], id="short header"),
            pytest.param(np.save, lambda data: data[:-1], id="short data"),
            pytest.param(np.save, lambda data: data.replace(b"(4,)", b"(-4)"), id="bad shape"),
            pytest.param(np.savez, lambda data: data[: len(data) // 2], id="short archive"),
            pytest.param(np.savez, lambda data: data.replace(b"\x80?", b"\x00@"), id="checksum"),
        ],
    )
    def test_damaged_files(self, save, damage):
        whole = io.BytesIO()
        save(whole, np.ones(4, np.float32))
        Path("damaged").write_bytes(damage(whole.getvalue()))
        assert error(SUM, "--inputs", "damaged").startswith("error: cannot read damaged: ")


class TestOutputs:
    def test_a_run_replaces_the_file_and_leaves_no_other(self):
        np.savez("out.npz", A, A, A)
        assert len(results(SUM)) == 1
        assert files() == {"out.npz"}

    @pytest.mark.parametrize(
        ("text", "flags"), [("nonsense", []), (SUM, ["--inputs", "none.npz"]), (SUM, ["--all"])]
    )
    def test_a_failure_writes_nothing(self, text, flags):
        Path("old.npz").write_text("old")
        for name in ("old.npz", "new.npz"):
            error(text, "--outputs", name, *flags)
        assert files() == {"old.npz"}
        assert Path("old.npz").read_text() == "old"

    def test_a_write_that_fails_midway_leaves_the_old_file(self):
        Path("out.npz").write_text("old")
        Path("in.mlir").write_text(SUBTRACT.replace("3x5", "300x500"))
        # A limit on the size of files stands in for a full disk.
        limited = ["sh", "-c", 'ulimit -c 0 && ulimit -f 8 && exec "$@"', "sh"]
        command = [*limited, BIN / "dtensor-run", "in.mlir", "--outputs", "out.npz"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode != 0
        assert Path("out.npz").read_text() == "old"

    @pytest.mark.parametrize("path", ["missing/out.npz", "folder"])
    def test_an_unwritable_path(self, path):
        Path("folder").mkdir()
        assert error(SUM, "--outputs", path).startswith(f"error: cannot write {path}: ")
        assert files() == {"folder"}

    def test_print(self):
        np.save("in.npy", np.array([1, 2, 3, 4.5], np.float32))
        assert run(SUM, "--inputs", "in.npy", "--print").stdout.splitlines() == [
            "2 devices, 4 bytes sent per device",
            "result 0: float32[] = 10.5",
        ]


class TestSeed:
    def test_the_seed_decides_the_arguments(self):
        default, zero, one, one_again = (
            results(SUBTRACT, *flags)[1] for flags in ([], ["--seed=0"], ["--seed=1"], ["--seed=1"])
        )
        np.testing.assert_array_equal(default, zero)
        np.testing.assert_array_equal(one, one_again)
        assert not np.any(zero == one)
        assert np.all(np.abs(one) <= 1)

    def test_the_layout_does_not(self):
        other = SUBTRACT.replace("x = 2", "x = 4").replace("[x, _]", "[_, _]")
        np.testing.assert_array_equal(results(other, "--seed=7"), results(SUBTRACT, "--seed=7"))

    def test_it_must_be_a_number(self):
        done = run(SUM, "--seed=abc")
        assert done.returncode == 1
        assert "--seed" in done.stderr


class TestCheck:
    def test_the_example_passes(self):
        done = run("", EXAMPLE, "--check")
        assert (done.returncode, done.stderr) == (0, "")
        assert done.stdout.endswith("check passed\n")

    def test_a_per_device_program_gives_the_same_results(self):
        local = opt(SUBTRACT, "--dtensor-partition")
        np.testing.assert_array_equal(results(local, "--check"), results(SUBTRACT))

    def test_a_difference_fails(self):
        # In order, 1e8 absorbs the first one and the sum is 1. In halves, both ones are lost.
        np.save("in.npy", np.array([1e8, 1, -1e8, 1], np.float32))
        done = run(SUM, "--inputs", "in.npy", "--check", "--tolerance=1e-4")
        assert done.returncode == 1
        assert done.stdout.endswith("check FAILED\n")
        assert re.match(r"error: result 0 at \[\] is 0, expected [12], on device 0\n", done.stderr)
        assert run(SUM, "--inputs", "in.npy", "--check", "--tolerance=1").returncode == 0
        # The sum is 2, so the reference is as far off, and the default allows for that.
        assert run(SUM, "--inputs", "in.npy", "--check").returncode == 0

    def test_a_large_program_falls_back_and_says_so(self):
        text = """
            !t = tensor<640x640xf32>
            func.func @main(%a: !t, %c: !t) -> !t {
              %0 = linalg.matmul ins(%a, %a : !t, !t) outs(%c : !t) -> !t
              return %0 : !t
            }"""
        done = run(text, "--check")
        assert done.stdout.endswith("check passed\n")
        assert done.stderr.startswith("warning: the reference comes from the same code generator")
        assert run(text.replace("640", "64"), "--check").stderr == ""

    def test_copies_that_differ_fail(self):
        text = """
            #mesh = #dtensor.mesh<x = 2>
            func.func @main() -> (tensor<1xindex> {dtensor.layout = #dtensor.layout<#mesh, [_]>})
                attributes {dtensor.per_device} {
              %x = dtensor.coordinate on #mesh [x]
              %result = tensor.from_elements %x : tensor<1xindex>
              return %result : tensor<1xindex>
            }"""
        assert run(text).returncode == 0
        assert "differs between the devices at positions 0 and 1" in error(text, "--check")


def test_bench():
    done = run(SUBTRACT, "--bench")
    assert done.returncode == 0, done.stderr
    line = re.search(r"^step: median (\S+) ms, least (\S+) ms, of (\d+) steps$", done.stdout, re.M)
    assert line, done.stdout
    assert 0 <= float(line[2]) <= float(line[1])
    assert int(line[3]) >= 5


class TestPrograms:
    TWO = SUM.replace("@main", "@first") + SUM.replace("@main", "@second")

    def test_entry_and_all(self):
        assert run(self.TWO, "--entry=second").stdout.startswith("second: 2 devices")
        assert run(self.TWO, "--all", "--check").stdout.count("check passed") == 2
        assert error(self.TWO).endswith("the public functions are: first, second")

    def test_a_missing_file(self):
        assert "'none.mlir': No such file" in error("", "none.mlir")

    @pytest.mark.parametrize(
        ("old", "new", "cause"),
        [
            ("[x]", "[y]", 'axis "y" is not in'),
            ("[x]", "[(x, x)]", 'axis "x" is used more than once'),
            ("[x]", "[x, _]", "rank"),
            ("x = 2", "x = 0", "positive"),
            ("x = 2", "x = 2, devices = [1, 1]", "device"),
        ],
    )
    def test_a_bad_layout_names_its_line(self, old, new, cause):
        line = error(SUM.replace(old, new))
        assert line.startswith("<stdin>:2:")
        assert cause in line

    def test_a_type_that_cannot_be_run(self):
        assert "cannot be run: argument 0 has elements of type i7" in error(identity("i7"))
