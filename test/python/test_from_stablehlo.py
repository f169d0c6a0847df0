"""`dtensor.from_stablehlo`."""

from unittest.mock import Mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_array_equal

import dtensor
from dtensor.importer import import_stablehlo, pipeline, serializing

MESH = {"x": 2, "y": 4}
A = np.arange(32, dtype=np.float32).reshape(4, 8)
B = np.arange(32, dtype=np.float32).reshape(8, 4)

MATMUL = """
func.func @main(%a: tensor<4x8xf32>, %b: tensor<8x4xf32>) -> tensor<4x4xf32> {
  %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0]
      : (tensor<4x8xf32>, tensor<8x4xf32>) -> tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}
"""

DOUBLE_F64 = """
func.func @main(%a: tensor<8xf64>) -> tensor<8xf64> {
  %0 = stablehlo.add %a, %a : tensor<8xf64>
  return %0 : tensor<8xf64>
}
"""


@pytest.fixture(scope="module")
def matmul():
    return dtensor.from_stablehlo(
        MATMUL, mesh=MESH, in_shardings=[P("x", "y"), P("y")], out_shardings=P("x")
    )


def test_reads_the_source_once(monkeypatch):
    load = Mock(wraps=pipeline.load_module)
    monkeypatch.setattr(pipeline, "load_module", load)
    dtensor.from_stablehlo(MATMUL, mesh=MESH, in_shardings=P("x"), donate_argnums=0)
    assert load.call_count == 1


def test_a_newer_jaxlib_hands_over_the_same_program_as_text(monkeypatch, matmul):
    usual = import_stablehlo(MATMUL)
    monkeypatch.setattr(serializing, "_NEWEST_WITH_BYTECODE", (0,))
    assert import_stablehlo(MATMUL).code == usual.mlir
    step = dtensor.from_stablehlo(
        MATMUL, mesh=MESH, in_shardings=[P("x", "y"), P("y")], out_shardings=P("x")
    )
    assert step.plan().stablehlo == matmul.plan().stablehlo


def test_returns_a_tuple(matmul):
    (product,) = matmul(A, B)
    assert_array_equal(product, A @ B)
    assert product.shards()[0].shape == (2, 4)


def test_flattens_pytrees(matmul):
    assert_array_equal(matmul(*matmul.place({"a": A, "b": B}))[0], A @ B)


def test_plans_without_arguments(matmul):
    assert matmul.plan() is matmul.plan(A, B)
    assert [op.kind for op in matmul.plan().collectives] == ["all_reduce"]


def test_narrows_64_bit_arguments_as_jax_does(matmul):
    assert_array_equal(matmul(A.astype(np.float64), B)[0], A @ B)


def test_keeps_64_bit_arguments_that_the_module_asks_for():
    step = dtensor.from_stablehlo(DOUBLE_F64, mesh=MESH, in_shardings=P("y"), donate_argnums=0)
    x = np.arange(8) + 2.0**-40
    (placed,) = step.place(x)
    assert_array_equal(np.asarray(step(*step(placed))[0]), 4 * x, strict=True)
    assert placed.is_deleted()


def test_uses_the_annotations_of_the_module():
    mesh = jax.make_mesh((2, 4), ("x", "y"), axis_types=(AxisType.Auto,) * 2)
    a, b, out = (NamedSharding(mesh, spec) for spec in (P("x", "y"), P("y"), P("x")))
    text = jax.jit(jnp.matmul, in_shardings=(a, b), out_shardings=out).lower(A, B).as_text()

    step = dtensor.from_stablehlo(text)
    assert [op.axes for op in step.plan().collectives] == ["[y]"]
    assert_array_equal(step(A, B)[0], A @ B)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((A,), "@main takes 2 arguments, but was given 1"),
        ((A, B, B), "@main takes 2 arguments, but was given 3"),
        ((A, A), "args[1]: argument 1 of @main is float32[8,4], but was given float32[4,8]"),
        (
            ({"a": A.astype(np.int32)}, B),
            "args[0]['a']: argument 0 of @main is float32[4,8], but was given int32[4,8]",
        ),
    ],
)
def test_wrong_arguments(matmul, args, message):
    with pytest.raises(dtensor.Error) as raised:
        matmul(*args)
    assert str(raised.value) == message


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        (None, {}, "expected text or bytecode, got NoneType"),
        ("not MLIR", {"mesh": MESH, "filename": "broken.mlir"}, r"broken\.mlir"),
        (MATMUL, {"in_shardings": P("x")}, r"in_shardings of args\[0\]: .* needs a mesh"),
        (MATMUL, {"mesh": MESH, "in_shardings": (P(),)}, "in_shardings has the structure"),
        (MATMUL, {"mesh": MESH, "out_shardings": P("z")}, r"result\[0\]: .* unknown axis 'z'"),
        (MATMUL, {"mesh": MESH, "donate_argnums": 2}, "there is no argument 2 among 2"),
    ],
    ids=["type", "syntax", "no-mesh", "count", "axis", "donation"],
)
def test_wrong_settings(source, settings, message):
    with pytest.raises(dtensor.Error, match=message):
        dtensor.from_stablehlo(source, **settings)
