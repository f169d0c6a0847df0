"""XLA is handed the ops that it has kernels for, and they give JAX's values."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import PartitionSpec as P

import dtensor

from ..differential.xla import run_plan
from ..importer.against_jax import assert_close, sample

NHWC = ("NHWC", "HWIO", "NHWC")


def converted(fn, *args):
    """The StableHLO of `fn`, split by the first dim of its first argument, once it is checked."""
    specs = (P("x"), *[P()] * (len(args) - 1))
    plan = dtensor.jit(fn, mesh={"x": 2}, in_shardings=specs).plan(*args)
    wanted = jax.tree.leaves(jax.jit(fn)(*args))
    for index, (got, want) in enumerate(zip(run_plan(plan, *args), wanted, strict=True)):
        assert_close(np.asarray(got), np.asarray(want), f"result {index}")
    return plan.stablehlo


def ops_of(text):
    return re.findall(r'"(?:stablehlo|chlo)\.(\w+)"', text)


def line_of(op, text):
    (line,) = (line for line in text.splitlines() if f'.{op}"' in line)
    return line


def test_a_product_keeps_its_precision():
    fn = lambda a, b: jnp.dot(a, b, precision=("high", "highest"))  # noqa: E731
    line = line_of("dot_general", converted(fn, sample(4, 8), sample(8, 3)))
    assert "[#stablehlo<precision HIGH>, #stablehlo<precision HIGHEST>]" in line


def test_the_default_precision_of_a_context_reaches_products_and_convolutions():
    def fn(x, w):
        return lax.conv_general_dilated(x, w, (1, 1), "SAME", dimension_numbers=NHWC) @ w[0, 0].T

    with jax.default_matmul_precision("highest"):
        text = converted(fn, sample(2, 5, 5, 3), sample(3, 3, 3, 4))
    assert "precision HIGHEST" in line_of("dot_general", text)
    assert "precision HIGHEST" in line_of("convolution", text)


def test_a_product_keeps_its_algorithm():
    def fn(a, b):
        return jnp.einsum("bij,bjk->bik", a, b, precision=lax.DotAlgorithmPreset.BF16_BF16_F32_X3)

    args = sample(2, 4, 8), sample(2, 8, 3)
    ours = dtensor.jit(fn, mesh={"x": 2}, in_shardings=P("x")).plan(*args).stablehlo
    theirs = jax.jit(fn).trace(*args).lower(lowering_platforms=("cuda",)).as_text()
    assert re.search(r"algorithm = (<.*?>)", theirs)[1] in line_of("dot_general", ours)


@pytest.mark.parametrize(("narrow", "wide"), [("bfloat16", "float32"), ("int8", "int32")])
def test_a_product_reads_its_narrow_operands_itself(narrow, wide):
    def fn(a, b):
        return jnp.einsum("bij,kj->bik", a, b, preferred_element_type=wide)

    text = converted(fn, sample(2, 4, 8, dtype=narrow), sample(3, 8, dtype=narrow))
    assert ops_of(text) == ["dot_general"]


CONVOLUTIONS = {
    "same": ({"padding": "SAME"}, (3, 3, 4, 6)),
    "strided": ({"window_strides": (2, 3), "padding": [(1, 2), (0, 1)]}, (3, 2, 4, 6)),
    "cropped": ({"padding": [(-1, 2), (1, -2)]}, (3, 3, 4, 6)),
    "dilated": ({"padding": "SAME", "rhs_dilation": (2, 1)}, (3, 3, 4, 6)),
    "transposed": ({"padding": [(2, 1), (1, 1)], "lhs_dilation": (2, 3)}, (3, 3, 4, 6)),
    "grouped": ({"padding": "SAME", "feature_group_count": 2}, (3, 3, 2, 6)),
    "depthwise": ({"padding": "SAME", "feature_group_count": 4}, (3, 3, 1, 4)),
    "pointwise": ({"padding": "VALID"}, (1, 1, 4, 6)),
}


@pytest.mark.parametrize(("settings", "shape"), CONVOLUTIONS.values(), ids=CONVOLUTIONS)
def test_a_convolution_and_its_gradients_pad_by_themselves(settings, shape):
    def fn(x, w):
        def convolve(x, w):
            given = {"window_strides": (1, 1), "dimension_numbers": NHWC} | settings
            return lax.conv_general_dilated(x, w, **given)

        y, pull_back = jax.vjp(convolve, x, w)
        return y, pull_back(y)

    args = sample(4, 7, 8, 4), sample(*shape)
    ops = ops_of(converted(fn, *args))
    assert ops.count("convolution") == 3
    assert not {"pad", "while"} & set(ops)
    assert ops.count("transpose") == jax.jit(fn).lower(*args).as_text().count("transpose")


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize(("init", "reducer"), [(-np.inf, lax.max), (0.0, lax.add)])
def test_a_pool_is_one_window(init, reducer, padding):
    def fn(x):
        return lax.reduce_window(x, init, reducer, (1, 3, 2, 1), (1, 2, 2, 1), padding)

    assert set(ops_of(converted(fn, sample(2, 8, 7, 3)))) - {"add", "maximum"} == {
        *("constant", "reduce_window", "return")
    }


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize(
    ("window", "strides"), [((2, 2), (2, 2)), ((3, 3), (2, 1)), ((1, 3), (2, 3))]
)
def test_the_gradient_of_a_max_pool_is_one_op(window, strides, padding):
    def loss(x):
        pooled = lax.reduce_window(x, -np.inf, lax.max, (1, *window), (1, *strides), padding)
        return jnp.square(pooled).sum()

    ops = ops_of(converted(jax.grad(loss), sample(2, 8, 7)))
    assert ops.count("select_and_scatter") == ops.count("reduce_window") == 1


def test_a_window_of_pairs_is_one_op():
    def fn(x):
        pool = lambda x: lax.reduce_window(x, -np.inf, lax.max, (1, 3), (1, 2), "SAME")  # noqa: E731
        return jax.jvp(pool, (x,), (2 * x,))[1]

    assert ops_of(converted(fn, sample(2, 9))).count("reduce_window") == 1


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int32"])
def test_top_k_is_not_a_sort(dtype):
    assert ops_of(converted(lambda x: lax.top_k(x, 3), sample(4, 40, dtype=dtype))) == ["top_k"]


def test_top_k_along_a_split_dim_is_two_of_them():
    ops = ops_of(converted(lambda x: lax.top_k(x, 3), sample(40)))
    assert ops.count("top_k") == 2
    assert "sort" not in ops


def test_a_sort_compares_floats_and_not_their_bits():
    text = converted(lambda x: jnp.argsort(x), sample(4, 9))
    assert "TOTALORDER" in text
    assert "bitcast_convert" not in ops_of(text)


@pytest.mark.parametrize("shape", [(6, 50), (51,)], ids=["whole", "split unevenly"])
@pytest.mark.parametrize("reduce", [jnp.sum, jnp.max, jnp.argmax, jnp.any, jnp.cumsum])
def test_reductions_need_no_loop(reduce, shape):
    ops = ops_of(converted(lambda x: reduce(x, axis=-1), sample(*shape)))
    assert {"reduce", "reduce_window"} & set(ops)
    assert "while" not in ops
    assert len(ops) < 120


def test_a_recomputation_stays_behind_its_barrier():
    def loss(x, w):
        return jax.checkpoint(lambda x: jnp.sin(x @ w))(x).sum()

    text = converted(jax.value_and_grad(loss), sample(4, 3) / 8, sample(3, 3))
    assert "optimization_barrier" in ops_of(text)
