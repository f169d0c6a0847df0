"""Input up to a limit works, and input past it is refused, within a cap on memory."""

import re
import subprocess
import sys

import jax
import pytest
from jax.sharding import PartitionSpec as P

import dtensor
from dtensor.__main__ import main
from dtensor.importer import import_stablehlo

from .tools import BIN

T = "tensor<4xf32>"
PARTITION = ("dtensor-opt", "--dtensor-partition")


pytestmark = pytest.mark.uninstrumented


def capped(text, tool, *flags):
    """Runs a tool in 4 GB of address space. The timeout is only there to end a hang."""
    command = ["sh", "-c", 'ulimit -v 4000000 && exec "$@"', "sh", BIN / tool, *flags]
    return subprocess.run(
        command, input=text, capture_output=True, text=True, timeout=120, check=False
    )


def gathering(mesh, shape, dims):
    tensor = f"tensor<{'x'.join(map(str, shape))}xf32>"
    before, after = (
        f"{{dtensor.layout = #dtensor.layout<#mesh, [{', '.join(each)}]>}}"
        for each in (dims, "_" * len(dims))
    )
    return f"""#mesh = #dtensor.mesh<{mesh}>
        func.func @main(%a: {tensor} {before}) -> ({tensor} {after}) {{
          return %a : {tensor}
        }}"""


def nested(depth):
    """A function in which `depth` braces are open around the innermost op."""
    opening, closing = "scf.if %c {\n" * (depth - 1), "}\n" * (depth - 1)
    return f"func.func @main(%c: i1) {{\n{opening}{closing}return }}"


def calling(depth, width, op):
    """Each function calls the one before it `width` times."""
    bodies = [f"%{width} = {op} %0 : {T}"] + [
        "\n".join(f"%{i + 1} = call @f{level}(%{i}) : ({T}) -> {T}" for i in range(width))
        for level in range(depth)
    ]
    names = [f"private @f{level}" for level in range(depth)] + ["@main"]
    return "\n".join(
        f"func.func {name}(%0: {T}) -> {T} {{ {body}\n return %{width} : {T} }}"
        for name, body in zip(names, bodies, strict=True)
    )


UNIT_AXES = [f"a{index}" for index in range(1000)]
ACCEPTED = {
    "a_million_devices": gathering("x = 1024, y = 1024", (1024, 1024), ("x", "y")),
    "most_devices": gathering(f"x = {2**24}", (2**24,), ("x",)),
    "many_axes": gathering(
        ", ".join(f"{axis} = 1" for axis in UNIT_AXES) + ", x = 2",
        (4, 4),
        (f"({', '.join(UNIT_AXES)})", "x"),
    ),
    "high_rank": gathering("x = 2", (2,) + (1,) * 63, "x" + "_" * 63),
    "largest_tensor": gathering("x = 2", (2**29, 2**29), "x_"),
}


@pytest.mark.parametrize("text", ACCEPTED.values(), ids=ACCEPTED)
def test_the_partitioner_accepts(text):
    done = capped(text, *PARTITION)
    assert done.returncode == 0, done.stderr
    assert "dtensor.all_gather" in done.stdout


def test_the_deepest_nesting():
    done = capped(nested(256), *PARTITION)
    assert done.returncode == 0, done.stderr


REFUSED = {
    "devices": (gathering(f"x = {2**24 + 1}", (4,), "x"), "more than 16777216 devices"),
    "devices_that_wrap": (gathering(f"x = {2**32}, y = {2**32}", (4,), "x"), "more than 16777216"),
    "size_that_wraps": (gathering("x = 2", (2**40, 2**40), "x_"), "bytes"),
    "largest_dim": (gathering("x = 2", (2**63 - 1,), "x"), "bytes"),
    "nesting": (nested(100_000), "brackets nest more than 256 deep"),
    "inlined_ops": (calling(40, 2, "arith.negf"), "more than 20000000 ops"),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_the_partitioner_refuses(text, message):
    done = capped(text, *PARTITION)
    assert done.returncode == 1
    assert re.match(rf"<stdin>:\d+:\d+: error: .*{message}", done.stderr)


@pytest.mark.parametrize(
    ("mesh", "shape", "message"),
    [
        ("x = 4097", (4097,), "runs at most 4096 devices"),
        ("x = 2", (2**40,), "out of memory"),
    ],
)
def test_a_run_refuses(mesh, shape, message):
    done = capped(gathering(mesh, shape, "x"), "dtensor-run")
    assert done.returncode == 1
    assert message in done.stderr


def identity(tensor, attributes=""):
    return f"func.func @main(%a: {tensor} {attributes}) -> {tensor} {{ return %a : {tensor} }}"


def branching(depth):
    """Each function calls the one before it from a branch."""
    body = f"""%1 = "stablehlo.case"(%i) ({{{{
          %2 = func.call @f{{}}(%i, %0) : (tensor<i32>, {T}) -> {T}
          stablehlo.return %2 : {T}
        }}}}) : (tensor<i32>) -> {T}"""
    bodies = [f"%1 = stablehlo.negate %0 : {T}", *map(body.format, range(depth))]
    names = [f"private @f{level}" for level in range(depth)] + ["@main"]
    return "\n".join(
        f"func.func {name}(%i: tensor<i32>, %0: {T}) -> {T} {{ {body}\n return %1 : {T} }}"
        for name, body in zip(names, bodies, strict=True)
    )


NOT_IMPORTED = {
    "inlined_nesting": (branching(256), "regions nest more than 256 deep"),
    "nesting": (nested(100_000), "brackets nest more than 256 deep"),
    "inlined_ops": (calling(40, 2, "stablehlo.negate"), "more than 20000000 ops"),
    "size": (identity(f"tensor<{2**32}x{2**32}xf32>"), f"at most {2**60} bytes"),
    "devices": (
        identity(T, f'{{mhlo.sharding = "{{devices=[{2**40}]<=[{2**40}]}}"}}'),
        "more than 16777216 devices",
    ),
}


@pytest.mark.parametrize(("text", "message"), NOT_IMPORTED.values(), ids=NOT_IMPORTED)
def test_the_importer_refuses(text, message):
    with pytest.raises(dtensor.Error, match=rf"^in\.mlir:\d+:\d+: error: .*{message}"):
        import_stablehlo(text, filename="in.mlir")


def test_brackets_in_comments_and_strings_do_not_nest():
    text = f"// {'(' * 300}\n" + identity(T, f'{{a.b = "\\"{"[" * 300}"}}')
    assert import_stablehlo(text).arg_types[0].shape == (4,)


def test_the_importer_finds_the_bracket_that_is_too_deep():
    with pytest.raises(dtensor.Error, match=r"^in\.mlir:2:267: error: brackets nest"):
        import_stablehlo(f'))) // (\n"é[" -> (){"[" * 300}', filename="in.mlir")


def test_the_importer_inlines_the_deepest_nesting():
    assert "arith.negf" in import_stablehlo(branching(255)).mlir


def test_the_importer_follows_a_long_chain_of_calls():
    assert import_stablehlo(calling(500, 1, "stablehlo.negate")).mlir.count("arith.negf") == 1


def test_a_plan_for_a_million_devices():
    step = dtensor.jit(
        lambda x: x + 1, mesh={"x": 1024, "y": 1024}, in_shardings=P("x", "y"), out_shardings=P("x")
    )
    plan = step.plan(jax.ShapeDtypeStruct((1024, 1024), "float32"))
    assert "Each device sends 4,092 bytes" in str(plan)


def test_planning_that_runs_out_of_memory_is_an_error_and_can_be_tried_again():
    script = """if True:
        import resource, jax, pytest, dtensor

        def plan(count):
            shardings = {"mesh": {"x": count}, "in_shardings": jax.P("x")}
            step = dtensor.jit(lambda x: jax.numpy.roll(x, 5), **shardings)
            return step.plan(jax.ShapeDtypeStruct((4 * count,), "float32"))

        before = plan(4).bytes_sent
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**27,) * 2)
        with pytest.raises(dtensor.Error, match="out of memory"):
            plan(2**24)
        assert plan(8).bytes_sent == before"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_mesh_does_not_read_an_endless_list_of_devices():
    with pytest.raises(dtensor.Error, match="has 2 devices, but more are listed"):
        dtensor.Mesh({"x": 2}, devices=range(2**60))


def test_too_many_devices_on_the_command_line(tmp_path, capfd):
    (tmp_path / "in.mlir").write_text(identity(T))
    assert main(["import", str(tmp_path / "in.mlir"), "--mesh", "x=4096,y=4097"]) == 1
    assert "at most 16777216 devices" in capfd.readouterr().err


def test_an_old_jax_is_refused_by_name():
    script = "import jax; jax.version.__version_info__ = (0, 4, 30); import dtensor"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "ImportError: dtensor needs jax and jaxlib 0." in done.stderr
