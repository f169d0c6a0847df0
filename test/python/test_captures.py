"""Large arrays that a function closes over are hidden arguments of its program."""

import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_array_equal

import dtensor
import dtensor.jax
from dtensor.importer import import_stablehlo

from .both_jits import checked, mesh_of, whole_numbers

W = whole_numbers(512, 512, low=-1, high=2)
V = whole_numbers(512, 512, seed=1, low=-1, high=2)
ON_DEVICE = jnp.asarray(V)
NARROW = whole_numbers(1024, 512).astype(jnp.bfloat16)
MASK = whole_numbers(2048, 512) > 0
TABLE = whole_numbers(8200, 512, low=0, dtype=np.uint8)
X = whole_numbers(8, 512)
JITS = pytest.mark.parametrize("jit", [dtensor.jit, dtensor.jax.jit], ids=["own", "xla"])

layer = jax.jit(lambda x: x @ W)


@jax.custom_vjp
def with_own_gradient(x):
    return layer(x)


with_own_gradient.defvjp(lambda x: (layer(x), None), lambda _, g: (g @ V,))


def blockwise(fn, x):
    return jax.shard_map(fn, in_specs=P("x"), out_specs=P("x"))(x)


CASES = {
    "numpy": lambda x: x @ W,
    "two": lambda x: x @ ON_DEVICE @ W + x @ ON_DEVICE,
    "transposed_view": lambda x: x @ W.T,
    "unused": lambda x: (x @ W, x @ V)[1],
    "returned": lambda x: W,
    "bf16": lambda x: x + jnp.asarray(NARROW)[3:11],
    "bool": lambda x: jnp.where(jnp.asarray(MASK)[3:11], x, 0),
    "unsigned": lambda x: jnp.asarray(TABLE)[abs(x[:, 0]).astype(int)],
    "inner_jit": lambda x: layer(layer(x) @ V),
    "jit_in_scan": lambda x: lax.scan(lambda c, _: (layer(c), None), x, length=2)[0],
    "jit_in_while": lambda x: lax.while_loop(lambda c: abs(c).max() < 9, layer, x),
    "jit_in_cond": lambda x: lax.cond(x[0, 0] > 9, lambda y: y @ V, layer, x),
    "jit_in_checkpoint": lambda x: jax.checkpoint(layer)(x),
    "jit_in_custom_vjp": with_own_gradient,
    "gradient": jax.grad(lambda x: (with_own_gradient(x) * x).sum()),
}


@pytest.mark.parametrize("fn", CASES.values(), ids=CASES)
def test_the_array_is_in_no_program(fn):
    for plan in checked(fn, {"x": 2}, P("x"), P("x"), X):
        assert len(plan.global_mlir) < 20_000
        assert plan.in_shardings in ((P("x"),), (P("x", None),), (None,))


@JITS
@pytest.mark.parametrize("body", [lambda x: x @ W, layer], ids=["direct", "inner_jit"])
def test_in_a_manual_region(jit, body):
    with jax.set_mesh(mesh_of(x=2)):
        step = jit(lambda x: layer(blockwise(body, x)), in_shardings=P("x"))
        assert_array_equal(step(X), X @ W @ W)


@JITS
def test_keywords_and_donation(jit):
    with jax.set_mesh(mesh_of(x=2)):
        step = jit(lambda state, *, by: {"x": state["x"] @ W + by}, donate_argnums=0)
        state = step(step({"x": X}, by=1.0), by=1.0)
        args, kwargs = step.plan({"x": X}, by=1.0).in_shardings
    assert_array_equal(state["x"], (X @ W + 1) @ W + 1)
    assert (list(args[0]), kwargs) == (["x"], {"by": P()})


@JITS
def test_a_function_with_no_arguments(jit):
    with jax.set_mesh(mesh_of(x=2)):
        step = jit(lambda: jnp.negative(W), out_shardings=P("x"))
        assert_array_equal(step(), -W)
        assert step.plan().in_shardings == ()


def test_each_device_holds_only_the_block_that_it_reads():
    step = dtensor.jit(lambda x: x @ W, mesh={"x": 4}, in_shardings=P(), out_shardings=P(None, "x"))
    assert step.plan(X).bytes_sent == 0
    assert step.plan(X).peak_memory < W.nbytes / 2
    step.check(X)
    assert_array_equal(step(*step.place(X)), X @ W)


def test_a_returned_array_may_be_donated():
    get = dtensor.jit(lambda: W, mesh={"x": 2}, out_shardings=P("x"))
    overwrite = dtensor.jit(lambda w: w + 1, mesh={"x": 2}, donate_argnums=0)
    for _ in range(2):
        assert_array_equal(overwrite(get()), W + 1)


def test_two_meshes_read_one_array():
    first, second = (dtensor.Mesh({"x": 2}, devices=ids) for ids in ([0, 1], [2, 3]))

    def fn(x):
        return dtensor.copy_to_mesh(x @ W, dtensor.Layout(second, P("x"))) @ W

    step = dtensor.jit(fn, in_shardings=dtensor.Layout(first, P("x")))
    assert_array_equal(step(X), X @ W @ W)
    assert step.plan(X).bytes_sent <= X.nbytes


def test_indices_still_become_a_slice():
    indices = np.arange(0, 1 << 20, 2, dtype=np.int32)
    step = dtensor.jit(lambda x: x[indices], mesh={"x": 2}, in_shardings=P("x"))
    assert "gather" not in step.plan(jax.ShapeDtypeStruct((1 << 20,), np.float32)).global_mlir


def test_an_export_and_its_gradient_have_the_array():
    sharding = NamedSharding(mesh_of(x=2), P("x"))
    step = dtensor.jax.jit(lambda x: x @ W, in_shardings=sharding, out_shardings=sharding)
    exported, x = jax.export.export(step)(X), jax.device_put(X, sharding)
    assert_array_equal(exported.call(x), X @ W)
    assert_array_equal(exported.vjp().call(x, x)[0], X @ W.T)


def test_jax_may_hoist_the_array_too():
    script = """if True:
        import jax, numpy as np, dtensor.jax
        w, x = np.eye(512, dtype=np.float32)[::-1].copy(), np.arange(512, dtype=np.float32)
        fn = lambda x: jax.lax.fori_loop(0, 3, lambda _, x: x @ w, x)
        for jit in (dtensor.jit, dtensor.jax.jit):
            assert (np.asarray(jit(fn)(x)) == x[::-1]).all()
            assert len(jit(fn).plan(x).global_mlir) < 20_000
        assert len(dtensor.jax.jit(fn).lower(x).as_text()) < 20_000
    """
    settings = {"JAX_USE_SIMPLIFIED_JAXPR_CONSTANTS": "1", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", script], env=os.environ | settings, check=True)


@pytest.mark.parametrize("types", ["[]", "[tensor<2xf32>]", "[1]", "unit"])
def test_a_hidden_argument_must_be_declared(types):
    text = f"""module attributes {{dtensor.hidden_arguments = {types}}} {{
      func.func @main() -> tensor<f32> {{
        %0 = stablehlo.custom_call @dtensor.hidden_argument() {{backend_config = "0"}}
            : () -> tensor<f32>
        return %0 : tensor<f32>
      }}
    }}"""
    with pytest.raises(dtensor.Error, match=r"'dtensor\.hidden_arguments'"):
        import_stablehlo(text)
