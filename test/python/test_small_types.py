"""Floats of 8 bits and fewer, 4-bit integers, and the bits of `rbg` keys."""

import warnings

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax
from jax.sharding import PartitionSpec as P

import dtensor

from .both_jits import checked, whole_numbers

RING = {"x": 4}
FLOATS = [name for name in dir(jnp) if name.startswith(("float8_", "float4_"))]


def every_value(dtype):
    return np.arange(2 ** ml_dtypes.finfo(dtype).bits, dtype=np.uint8).view(dtype)


@pytest.mark.parametrize("name", FLOATS)
def test_our_own_conversions_are_those_of_ml_dtypes(name):
    small = every_value(np.dtype(name))
    exact = np.unique(small.astype(np.float32))
    exact = exact[np.isfinite(exact)]
    with np.errstate(over="ignore"):
        ties = exact[:-1] / 2 + exact[1:] / 2
        near = [np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf)]
        beyond = np.outer([1.01, 1.04, 1.1, 1.2, 1.6, 4], exact[[0, -1]]).ravel()
        special = [np.inf, -np.inf, -0.0, 1e-30, -1e-30] + [np.nan] * (name[5] == "8")
        wide = np.concatenate([exact, ties, *near, beyond, special]).astype(np.float32)
    wide = wide[~(np.abs(wide) < np.finfo(np.float32).tiny) | (wide == 0)]

    step = dtensor.jit(
        lambda a, b: (a.astype(np.float32), b.astype(name)), mesh=RING, in_shardings=P("x")
    )
    widened, rounded = step(small, wide)
    np.testing.assert_array_equal(np.asarray(widened), small.astype(np.float32))
    got, want = (np.asarray(each).astype(np.float32) for each in (rounded, wide.astype(name)))
    np.testing.assert_array_equal(got, want)
    np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(want[got == 0]))


def test_our_own_rounding_to_bfloat16_is_that_of_ml_dtypes():
    every = np.arange(2**16, dtype=np.uint32) << 16
    around_ties = np.uint32([0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF])
    wide = (every[:, None] | around_ties).view(np.float32)
    step = dtensor.jit(lambda x: x.astype(jnp.bfloat16), mesh=RING, in_shardings=P("x"))
    with np.errstate(invalid="ignore"):
        got, want = np.asarray(step(wide)), wide.astype(jnp.bfloat16)
    np.testing.assert_array_equal(np.isnan(got.astype(np.float32)), np.isnan(wide))
    np.testing.assert_array_equal(*(each.view(np.uint16)[~np.isnan(wide)] for each in (got, want)))


@pytest.mark.parametrize("dtype", [jnp.float8_e4m3fn, jnp.float8_e5m2])
def test_a_scaled_product_gathers_its_weights_in_8_bits(dtype):
    def fn(x, w):
        x, w = (each.astype(dtype) for each in (x, w / 4))
        return lax.dot(x, w, preferred_element_type=np.float32) * 4

    args = whole_numbers(256, 32), whole_numbers(32, 16, low=-40, high=41)
    for plan in checked(fn, RING, P("x"), P("x"), *args):
        assert plan.bytes_sent == 32 * 16 * 3 / 4


def test_8_bit_floats_move_compare_and_compute():
    def fn(a, b, ids):
        moved = jnp.concatenate([a.T, b.T])[ids]
        return moved, a * b, jnp.maximum(a, -b), a < b, a.max(0), a.astype(jnp.float8_e5m2), a @ b.T

    a, b = (whole_numbers(8, 12, seed=seed, dtype=jnp.float8_e4m3fn) for seed in (1, 2))
    checked(fn, RING, (P("x"), P(None, "x"), P()), None, a, b, np.array([23, 0, 7, 7]))


@pytest.mark.parametrize(("dtype", "low"), [(jnp.int4, -8), (jnp.uint4, 0)])
def test_4_bit_weights_travel_two_to_a_byte(dtype, low):
    w = whole_numbers(32, 16, low=low, high=low + 16, dtype=dtype)
    fn = lambda x, w: x @ w.astype(np.float32)  # noqa: E731
    for plan in checked(fn, RING, P("x"), P("x"), whole_numbers(256, 32), w):
        assert plan.bytes_sent == 32 * 16 / 2 * 3 / 4


@pytest.mark.parametrize("dtype", [jnp.int4, jnp.uint4])
@pytest.mark.parametrize("out", [P(), P(None, "x")], ids=str)
def test_quantizing_to_4_bits(dtype, out):
    def fn(x):
        odd = x[:, :3].astype(dtype)
        return x.astype(dtype), x.astype(np.int8).astype(dtype).astype(np.int32), odd

    checked(fn, RING, P("x"), (out, out, P()), whole_numbers(12, 8, low=-20, high=21) / 2)


@pytest.mark.parametrize("impl", ["rbg", "unsafe_rbg"])
def test_rbg_keys_give_xlas_bits_with_no_traffic(impl):
    def fn(data):
        first, second = jax.random.split(jax.random.wrap_key_data(data, impl=impl))
        return (
            jax.random.uniform(first, (8, 16)),
            jax.random.bits(jax.random.fold_in(second, 3), (8, 3), np.uint8),
            jax.random.bits(second, (4, 6), np.uint16),
        )

    # The counter carries into its high half.
    data = np.array([8, 9, 2**32 - 3, 2**32 - 1], np.uint32)
    for plan in checked(fn, RING, P(), P("x"), data):
        assert plan.bytes_sent == 0


def test_the_generator_returns_its_state_and_64_bits():
    def fn(key):
        return [lax.rng_bit_generator(key, shape, np.uint64) for shape in ((4, 2), (3,))]

    with jax.enable_x64(True):
        checked(fn, RING, P(), None, np.array([5, 2**64 - 2], np.uint64), jits=[dtensor.jit])


def test_a_step_with_8_bit_floats_can_be_checked():
    fn = lambda x: (x.astype(jnp.float8_e4m3fn), x.astype(jnp.int4))  # noqa: E731
    step = dtensor.jit(fn, mesh=RING, in_shardings=P("x"))
    with warnings.catch_warnings(action="error"):
        assert step.check(whole_numbers(8, 4)) is None
