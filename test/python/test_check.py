"""`step.check` and `dtensor-run --check`. `test/unit/CheckTest.cpp` plants faults for them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import PartitionSpec as P

import dtensor

from . import tools

RNG = np.random.default_rng(0)
X, W = (RNG.standard_normal(shape, np.float32) for shape in ((8, 256), (256, 8)))


def model(x, w):
    h = jnp.abs(x) + 1
    y = h @ w
    return jnp.maximum(y, 0) * 2


PRODUCT = f"test_check.py:{model.__code__.co_firstlineno + 2}:"
SETTINGS = {"mesh": {"x": 4}, "in_shardings": (P(None, "x"), P("x")), "out_shardings": P()}


def test_a_right_step_passes_and_consumes_nothing():
    step = dtensor.jit(model, donate_argnums=0, **SETTINGS)
    x, w = step.place(X, W)
    assert step.check(x, w) is None
    np.testing.assert_array_equal(x, X)


def test_with_no_tolerance_the_reordered_sum_is_named():
    step = dtensor.jit(model, **SETTINGS)
    message = rf"(?s)result 0 at .*first op that diverges is .*{PRODUCT}.* on device \d"
    with pytest.raises(dtensor.Error, match=message):
        step.check(X, W, tolerance=0)


def test_a_gradient_that_is_rounding_noise_passes():
    def loss(bias, w, x):
        h = x @ w + bias
        return jnp.tanh((h - h.mean(0)) / h.std(0) + 1).sum()

    step = dtensor.jit(jax.grad(loss, (0, 1)), mesh={"x": 4}, in_shardings=(P(), P(), P("x")))
    args = X[0, :8], X[:, :8], W
    step.check(*args)
    with pytest.raises(dtensor.Error, match="result 0 at"):
        step.check(*args, tolerance=1e-4)


def test_a_given_tolerance_allows_for_no_noise():
    def mixed(x, w):
        return (x.astype(jnp.bfloat16) @ w.astype(jnp.bfloat16)).astype(jnp.float32)

    step = dtensor.jit(mixed, **SETTINGS)
    step.check(X, W)
    with pytest.raises(dtensor.Error, match="result 0 at"):
        step.check(X, W, tolerance=1e-4)


def test_the_search_crosses_meshes():
    first, second = dtensor.Mesh({"x": 2}), dtensor.Mesh({"y": 4}, devices=range(2, 6))

    def two_stages(x, w):
        h = dtensor.copy_to_mesh(x + 1, dtensor.Layout(second, P(None, "y")))
        return h @ w

    layouts = dtensor.Layout(first, P("x")), dtensor.Layout(second, P("y"))
    step = dtensor.jit(two_stages, in_shardings=layouts)
    step.check(X, W)
    line = two_stages.__code__.co_firstlineno + 2
    with pytest.raises(dtensor.Error, match=rf"test_check.py:{line}:.* on device [2-5]"):
        step.check(X, W, tolerance=0)


def test_the_tool_names_the_op_too():
    text = dtensor.jit(model, **SETTINGS).plan(X, W).global_mlir
    done = tools.run(text, "--check", "--tolerance=0")
    assert done.returncode == 1
    assert "note: the first op that diverges is 'linalg.matmul' at <stdin>:" in done.stderr


@pytest.mark.parametrize("tolerance", [-1, float("nan"), "1e-3"])
def test_a_bad_tolerance_is_refused(tolerance):
    with pytest.raises(dtensor.Error, match="tolerance: expected"):
        dtensor.jit(model, **SETTINGS).check(X, W, tolerance=tolerance)
