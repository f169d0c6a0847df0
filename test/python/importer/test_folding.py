"""What the compiler folds has the value that it would have at run time."""

import itertools

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import dtensor

from .against_jax import assert_close, assert_matches_jax

UNARY = """
    acos acosh asin asinh atan atanh cbrt cos cosh erf erfc exp exp2 expm1 log log1p logistic round
    rsqrt sign sin sqrt tan tanh
"""
COMPLEX = "abs cos exp expm1 log log1p rsqrt sign sqrt tanh"
SPECIAL = [np.nan, np.inf, -np.inf, -0.0, 0.0, -1.0]


def assert_folds_right(names, points, dtype):
    def apply(*operands):
        return [getattr(lax, name)(*operands) for name in names.split()]

    def on_constants():
        return [apply(*(jnp.full(2, each, dtype) for each in point)) for point in points]

    at_run_time = dtensor.jit(apply, mesh={"x": 1})(*np.array(points, dtype).T)
    folded = np.array([[np.asarray(each)[0] for each in row] for row in run(on_constants)], object)
    for name, got, want in zip(names.split(), folded.T, map(np.asarray, at_run_time), strict=True):
        assert_close(got.astype(want.dtype), want, name)


def run(fn):
    return dtensor.jit(fn, mesh={"x": 1})()


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_functions_of_a_special_value(dtype):
    assert_folds_right(UNARY, [(each,) for each in SPECIAL], dtype)


def test_functions_of_two_special_values():
    assert_folds_right("atan2 div max min pow rem", list(itertools.product(SPECIAL, SPECIAL)), "f4")


def test_functions_of_a_complex_zero():
    assert_folds_right(COMPLEX, [(complex(0, 0),), (complex(-0.0, 0),)], np.complex64)


def test_a_logarithm_is_the_principal_value():
    assert_matches_jax(lambda z: jnp.log(jnp.exp(z)), np.array([1 + 7j, 2 - 4j], np.complex64))


def test_a_constant_nan_passes_through_exp():
    step = dtensor.jit(lambda x: jnp.exp(x + jnp.nan), mesh={"x": 1})
    assert np.isnan(step(np.ones(14, np.float32))).all()
