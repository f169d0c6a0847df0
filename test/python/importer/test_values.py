"""Every op family and element type that the importer translates, run against `jax.jit`."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from .against_jax import ALL_TYPES, FLOAT_TYPES, INTEGER_TYPES, assert_matches_jax, sample, table

FLOAT_FUNCTIONS = """
    abs acos acosh asin asinh atan atanh bessel_i1e cbrt ceil cos cosh digamma erf erf_inv erfc exp
    exp2 expm1 floor is_finite lgamma log log1p logistic neg round rsqrt sign sin sinh sqrt square
    tan tanh
"""

X, Y = sample(4, 6), sample(4, 6, seed=1)
SPECIAL = np.array([np.nan, np.inf, -np.inf, -0.0, 0.0, 1e20, -1e20, 2.5, -2.5, 300], np.float32)
IDS = np.array([3, 0, 3, 1], np.int32)
WILD_IDS = np.array([-9, 1, 4, 100], np.int32)
IMAGE = sample(2, 6, 5, 4)


def test_complex_logarithms_at_their_poles():
    points = np.array([-1, 0, 1e-9j, -1 + 1j], np.complex64)
    assert_matches_jax(lambda z: (jnp.log1p(z), jnp.log(z)), points)


@pytest.mark.parametrize("dtype", ALL_TYPES)
def test_arithmetic_on_every_type(dtype):
    def fn(a, b):
        return a + b, a * b, a == b, jnp.where(a != b, a, b), a.sum(1, dtype=a.dtype), a @ b.T

    assert_matches_jax(fn, sample(4, 6, dtype=dtype), sample(4, 6, dtype=dtype, seed=1))


@pytest.mark.parametrize("dtype", ALL_TYPES)
def test_movement_of_every_type(dtype):
    def fn(a, ids):
        moved = a.T, a.reshape(2, 12), a[1:, ::2], a[::-1], jnp.pad(a, 1), jnp.concatenate([a, a])
        looped = lax.fori_loop(0, 3, lambda _, b: jnp.roll(b, 1, 0), a)
        return moved, looped, a[ids], a.at[ids[1:]].set(a[:3]), jnp.ones_like(a)

    assert_matches_jax(fn, sample(4, 6, dtype=dtype), IDS)


@pytest.mark.parametrize("dtype", ["bool", *INTEGER_TYPES, *FLOAT_TYPES])
def test_order_of_every_type(dtype):
    def fn(a, b):
        extremes = jnp.maximum(a, b), jnp.minimum(a, b), a.max(0), a.min(1), a.argmax(0)
        return a < b, a >= b, extremes, jnp.sort(a, 0), jnp.argsort(a, 1)

    assert_matches_jax(fn, sample(4, 6, dtype=dtype), sample(4, 6, dtype=dtype, seed=1))


@pytest.mark.filterwarnings("ignore:Casting complex values")
@pytest.mark.parametrize("dtype", ALL_TYPES)
def test_conversion_to_every_type(dtype):
    def fn(a, _enables_x64):
        return [lax.convert_element_type(a, jnp.dtype(target)) for target in ALL_TYPES]

    assert_matches_jax(fn, sample(4, 6, dtype=dtype), np.zeros(2))


@pytest.mark.parametrize("dtype", FLOAT_TYPES)
def test_conversion_to_integers_saturates(dtype):
    def fn(a, _enables_x64):
        return [a.astype(target) for target in INTEGER_TYPES]

    with np.errstate(over="ignore"):
        numbers = SPECIAL.astype(jnp.dtype(dtype))
    assert_matches_jax(fn, numbers, np.zeros(2))


@pytest.mark.parametrize("dtype", INTEGER_TYPES)
def test_integer_ops(dtype):
    def fn(a, b):
        shifts = lax.shift_left, lax.shift_right_logical, lax.shift_right_arithmetic
        bits = a & b, a | b, a ^ b, ~a, lax.population_count(a), lax.clz(a)
        division = lax.div(a, b), lax.rem(a, b), a // b, a % b
        return [shift(a, b) for shift in shifts], bits, division, -a, abs(a), jnp.sign(a), a**3

    assert_matches_jax(fn, sample(4, 6, dtype=dtype), sample(4, 6, dtype=dtype, seed=1))


@pytest.mark.parametrize("name", FLOAT_FUNCTIONS.split())
def test_functions_of_one_float(name):
    assert_matches_jax(getattr(lax, name), np.linspace(-2.3, 2.6, 12, dtype=np.float32))


@table(
    {
        "binary": (lambda a, b: (a / b, lax.rem(a, b), lax.atan2(a, b), abs(a) ** b), X, Y),
        "nextafter": (lambda a, b: lax.nextafter(a, b).view(jnp.int32), X + 0.5, Y),
        "special_values": (lambda a: (jnp.maximum(a, 1), jnp.sign(a), a != a, a.max()), SPECIAL),
        "rounding": (lambda a: (jnp.rint(a / 2), lax.round(a / 2)), X),
        "reduce_precision": (lambda a: lax.reduce_precision(a / 7, 5, 3), X),
        "scalar_clamp": (lambda a: lax.clamp(-1.0, a, 2.0), X),
        "scalar_select": (lambda a, b: lax.select(a.sum() > 0, a, b), X, Y),
        "scalars": (lambda a, b: a * b + 1, np.float32(3), np.int32(4)),
        "complex": (
            lambda z: (z / (z + 9), abs(z), jnp.exp(z), z.conj(), z.real, z.imag, -z, z * 2j),
            sample(4, dtype="complex64"),
        ),
        "bitcast": (lambda a: lax.bitcast_convert_type(a, jnp.uint32), X),
        "bitcast_narrower": (lambda a: lax.bitcast_convert_type(a / 3, jnp.uint8), X),
        "bitcast_wider": (
            lambda a: lax.bitcast_convert_type(a, jnp.int32),
            sample(2, 3, 4, dtype="uint8"),
        ),
        "iota": (lambda a: [lax.broadcasted_iota(t, a.shape, 1) for t in ("u1", "f4", "c8")], X),
        "uninitialised": (lambda a: a + lax.empty(a.shape, a.dtype), X),
        "constants": (lambda a: (a + Y, np.arange(250, 256, dtype=np.uint8) + (a > 0)), X),
        "large_boolean_constant": (lambda a: a & (np.arange(300) % 7 < 2), np.ones(300, bool)),
    }
)
def test_elementwise(case):
    assert_matches_jax(*case)


def product(result_type):
    return partial(
        lax.dot_general,
        dimension_numbers=(((1,), (1,)), ((), ())),
        preferred_element_type=result_type,
    )


@table(
    {
        "batched": (partial(jnp.einsum, "bik,kbj->jbi"), sample(2, 3, 4), sample(4, 2, 5)),
        "vectors": (lambda a, v: (a @ v, v @ a.T, v @ v, jnp.outer(v, v)), X, sample(6)),
        "bfloat16_to_float32": (product("float32"), *[sample(4, 6, dtype="bfloat16")] * 2),
        "float32_to_bfloat16": (product(jnp.bfloat16), X * 257, Y),
        "int8_to_int32": (product("int32"), *[sample(4, 6, dtype="int8") * 30] * 2),
        "uint8_to_uint32": (product("uint32"), *[sample(4, 6, dtype="uint8")] * 2),
        "uint8_to_float32": (product("float32"), *[sample(4, 6, dtype="uint8")] * 2),
        "algorithm": (lambda a, b: jnp.dot(a, b.T, precision="BF16_BF16_F32"), X, Y),
    }
)
def test_products(case):
    assert_matches_jax(*case)


@table(
    {
        "plain": (lambda a: (a.sum(), a.prod(0), a.mean(1), a.var(), a.argmin(1)), X),
        "no_dims": (lambda a: (a.any(()), lax.reduce(a, True, lax.bitwise_xor, [])), X > 0),
        "logical": (lambda a: (a.any(0), a.all(1)), X > 0),
        "argmax_of_nan": (jnp.argmax, SPECIAL[::-1].copy()),
        "reducer_with_a_call": (
            lambda a: lax.reduce(a, -9.0, lambda p, q: jnp.where(p > q, p, q), [0]),
            X,
        ),
        "running": (lambda a: (a.cumsum(0), a.cumprod(1), lax.cummax(a, 1, reverse=True)), X),
        "softmax": (jax.nn.log_softmax, X),
        "sort_special_values": (lambda a: (jnp.sort(a), jnp.argsort(a)), SPECIAL),
        "sort_two_keys": (lambda a, b: lax.sort((a, b, a * b), dimension=0, num_keys=2), X, Y),
        "top_k": (lambda a: lax.top_k(a, 3), X),
        "top_k_unsigned": (lambda a: lax.top_k(a, 2), sample(4, 6, dtype="uint8")),
    }
)
def test_reductions_and_sorts(case):
    assert_matches_jax(*case)


def scatter_rows(table, starts, rows):
    numbers = lax.ScatterDimensionNumbers((1, 2), (), (0,))
    return lax.scatter_add(table, starts[:, None], rows, numbers, mode="drop")


@table(
    {
        "interior_pad": (lambda a: lax.pad(a, 7.0, [(1, -1, 1), (-2, 3, 2)]), X),
        "negative_pad": (lambda a: lax.pad(a, 7.0, [(-1, 1, 0), (0, -2, 0)]), X),
        "dynamic_slice": (lambda a, i: lax.dynamic_slice(a, (i[1], i[3]), (2, 3)), X, WILD_IDS),
        "slice_of_a_scalar": (lambda a: lax.dynamic_slice(a[0, 0], [], []), X),
        "unsigned_start": (lambda a, i: lax.dynamic_slice(a, (i, i), (2, 3)), X, np.uint8(200)),
        "dynamic_update": (
            lambda a, i: lax.dynamic_update_slice(a, -a[:2, :3], (i[0], i[2])),
            X,
            WILD_IDS,
        ),
        "gather_clip": (lambda a, i: jnp.take(a, i, 1, mode="clip"), X, WILD_IDS),
        "gather_fill": (lambda a, i: jnp.take(a, i, 0, mode="fill"), X, WILD_IDS),
        "gather_points": (lambda a, i: a[i, i[::-1]], X, IDS),
        "gather_batched": (lambda a, i: jnp.take_along_axis(a, i[:, None], 1), X, IDS),
        "gather_unsigned": (lambda a, i: a[i], sample(256), np.array([255, 1], np.uint8)),
        "gather_windows": (
            jax.vmap(lambda row, i: lax.dynamic_slice(row, (i,), (3,))),
            X,
            WILD_IDS,
        ),
        "scatter_combiners": (
            lambda a, i, b: (a.at[i].add(b), a.at[i].mul(b), a.at[i].min(b), a.at[i].max(b)),
            X,
            IDS,
            Y,
        ),
        "scatter_unsigned": (lambda a, i: a.at[i].max(a), sample(4, 6, dtype="uint8"), IDS),
        "scatter_drops": (lambda a, i, b: a.at[i].set(b, mode="drop"), X, WILD_IDS, Y),
        "scatter_drops_partial_windows": (scatter_rows, X, IDS, sample(4, 2, 6)),
        "scatter_batched": (jax.vmap(lambda row, i: row.at[i].add(1.0)), X, IDS),
        "scatter_window": (lambda a: a.at[1:3, 2:].set(9.0), X),
        "scatter_function": (lambda a, i: a.at[i].apply(lambda v: jnp.clip(v, 0, 2)), X, IDS[:2]),
        "gather_gradient": (jax.grad(lambda a, i: (a[i] ** 2).sum()), X, IDS),
    }
)
def test_indexing(case):
    assert_matches_jax(*case)


def convolve(strides=(1, 1), padding="SAME", **options):
    return partial(
        lax.conv_general_dilated,
        window_strides=strides,
        padding=padding,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        **options,
    )


def pool(init, reducer, size=(3, 2), strides=(2, 1), padding="SAME"):
    return lambda a: lax.reduce_window(a, init, reducer, (1, *size, 1), (1, *strides, 1), padding)


def with_gradients(fn):
    def value_and_gradients(*args):
        value, pull_back = jax.vjp(fn, *args)
        return value, pull_back(value + 1)

    return value_and_gradients


DIFFERENTIABLE_WINDOWS = {
    "convolution": (convolve(), IMAGE, sample(3, 3, 4, 2)),
    "strided": (convolve((2, 3), "VALID"), IMAGE, sample(3, 2, 4, 2)),
    "dilated": (
        convolve(padding=[(2, -1), (0, 3)], lhs_dilation=(2, 1), rhs_dilation=(1, 2)),
        IMAGE,
        sample(2, 3, 4, 2),
    ),
    "feature_groups": (convolve(feature_group_count=2), IMAGE, sample(3, 3, 2, 6)),
    "depthwise": (convolve(feature_group_count=4), IMAGE, sample(3, 3, 1, 4)),
    "batch_groups": (convolve(batch_group_count=2), IMAGE, sample(3, 3, 4, 6)),
    "one_dim": (lambda a, k: lax.conv(a, k, (2,), "SAME"), sample(2, 3, 8), sample(4, 3, 3)),
    "no_dims": (lambda a, k: lax.conv(a, k, (), "VALID"), X, Y),
    "max_pool": (pool(-np.inf, lax.max, (2, 2), (2, 2), "VALID"), IMAGE),
    "overlapping_max_pool": (pool(-np.inf, lax.max), IMAGE),
    "sparse_min_pool": (pool(np.inf, lax.min, (2, 1), (3, 2)), IMAGE),
    "sum_pool": (pool(0.0, lax.add), IMAGE),
}


@table(DIFFERENTIABLE_WINDOWS)
def test_windows_and_their_gradients(case):
    fn, *args = case
    assert_matches_jax(with_gradients(fn), *args)


def pool_with_positions(a):
    def keep_larger(p, q):
        wins = (p[0] > q[0]) | ((p[0] == q[0]) & (p[1] < q[1]))
        return lax.select(wins, p[0], q[0]), lax.select(wins, p[1], q[1])

    positions = lax.broadcasted_iota(jnp.int32, a.shape, 1)
    return lax.reduce_window((a, positions), (-np.inf, 0), keep_larger, (1, 3), (1, 2), "VALID")


@table(
    {
        "unsigned_pool": (pool(np.uint8(0), lax.max), IMAGE.astype(np.int8).view(np.uint8)),
        "dilated_pool": (
            lambda a: lax.reduce_window(a, 0.0, lax.add, (2, 2), (1, 2), "VALID", (2, 1), (1, 2)),
            X,
        ),
        "two_results": (pool_with_positions, X),
        "widening_convolution": (
            convolve(preferred_element_type=jnp.int32),
            sample(2, 6, 5, 4, dtype="int8") * 30,
            sample(3, 3, 4, 2, dtype="int8"),
        ),
        "complex_convolution": (jnp.convolve, *[sample(n, dtype="complex64") for n in (8, 3)]),
    }
)
def test_other_windows(case):
    assert_matches_jax(*case)


def count(start, bound, step):
    def fn(a):
        return lax.while_loop(
            lambda s: s[0] < bound, lambda s: (s[0] + step, s[1] + s[0]), (start, a)
        )

    return fn


def switch_on_each(branches):
    return lambda a, indices: [lax.switch(index, branches, a) for index in indices]


@table(
    {
        "scan": (lambda a: lax.scan(lambda c, row: (c * 2 + row, c), a[0], a), X),
        "reverse_scan": (lambda a: lax.scan(lambda c, r: (c - r, c), a[0], a, reverse=True), X),
        "scan_gradient": (
            jax.grad(lambda a: lax.scan(lambda c, r: (jnp.sin(c) * r, ()), a[0], a)[0].sum()),
            X,
        ),
        "traced_bounds": (lambda a, i: lax.fori_loop(i[3], i[0], lambda k, b: b + k, a), X, IDS),
        "no_trips": (lambda a, i: lax.fori_loop(i[0], i[1], lambda k, b: b + k, a), X, IDS),
        "stepped_counter": (count(-3, 8, 4), X),
        "unsigned_counter": (count(np.uint8(120), np.uint8(140), np.uint8(7)), X),
        "wrapping_counter": (count(np.uint8(100), np.uint8(250), np.uint8(100)), X),
        "nested": (
            lambda a: lax.fori_loop(
                0, 3, lambda i, b: lax.fori_loop(0, i, lambda j, c: c + j, b), a
            ),
            X,
        ),
        "while": (lambda a: lax.while_loop(lambda b: abs(b).sum() < 999, lambda b: b * 2, a), X),
        "swap": (lambda a, b: lax.fori_loop(0, 3, lambda _, s: (s[1], s[0]), (a, b)), X, Y),
        "cond": (lambda a: [lax.cond(a.sum() > t, jnp.sin, jnp.cos, a) for t in (-99, 99)], X),
        "switch": (switch_on_each([jnp.sin, jnp.cos, jnp.abs]), X, WILD_IDS),
        "checkpoint": (jax.grad(lambda a: jax.checkpoint(jnp.sin)(a * a).sum()), X),
        "composite": (lax.composite(lambda a: a * 2 + 1, name="test.affine"), X),
    }
)
def test_control_flow(case):
    assert_matches_jax(*case)


@table(
    {
        "elementwise": (lambda a: (a[:0] + 1, a[:0].reshape(3, 0), a[:0].T), X),
        "reductions": (lambda a: (a[:0].sum(0), a[:0].max(0, initial=3.0), a[:0].T @ a[:0]), X),
        "joins": (
            lambda a: (lax.concatenate([a[:0], a], 0), lax.pad(a[:0], 2.0, [(1, 1, 1)] * 2)),
            X,
        ),
        "indexing": (lambda a, i: (a[i[:0]], a.at[i[:0]].add(1.0), jnp.sort(a[:0])), X, IDS),
        "argument": (lambda a: (a, a.sum()), np.zeros((3, 0), np.float32)),
    }
)
def test_empty_tensors(case):
    assert_matches_jax(*case)


def test_random_numbers():
    def fn(key_data):
        first, second = jax.random.split(jax.random.wrap_key_data(key_data))
        draws = jax.random.bits, jax.random.uniform, jax.random.normal
        return [draw(first, (4, 6)) for draw in draws], jax.random.randint(second, (8,), 0, 10)

    assert_matches_jax(fn, np.array([18, 19], np.uint32))
