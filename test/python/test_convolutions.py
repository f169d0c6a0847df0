"""Convolutions that are large enough to become matrix products, and their gradients."""

import jax
import numpy as np
import pytest
from jax.sharding import PartitionSpec as P

import dtensor

NHWC, NCHW = ("NHWC", "HWIO", "NHWC"), ("NCHW", "OIHW", "NCHW")

CASES = {
    "several tiles": ((6, 30, 22, 16), (3, 3, 16, 8), NHWC, {}),
    "a prime number of rows": ((2, 53, 47, 9), (3, 2, 9, 10), NHWC, {}),
    "strided": ((4, 13, 12, 8), (5, 3, 8, 12), NHWC, {"window_strides": (2, 3)}),
    "dilated": ((2, 11, 12, 8), (3, 3, 8, 8), NHWC, {"rhs_dilation": (2, 1)}),
    "channels first": ((4, 10, 20, 18), (12, 10, 3, 3), NCHW, {}),
    "grouped": ((2, 9, 9, 16), (3, 3, 8, 24), NHWC, {"feature_group_count": 2}),
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_jax_exactly_on_whole_numbers(name):
    image_shape, kernel_shape, numbers, settings = CASES[name]
    settings = {
        "window_strides": (1, 1),
        "padding": "SAME",
        "dimension_numbers": numbers,
    } | settings

    def with_gradients(image, kernel):
        def convolve(*args):
            return jax.lax.conv_general_dilated(*args, **settings)

        out, pull_back = jax.vjp(convolve, image, kernel)
        return out, *pull_back(out % 3)

    rng = np.random.default_rng(0)
    args = [rng.integers(-2, 3, shape).astype(np.float32) for shape in (image_shape, kernel_shape)]
    step = dtensor.jit(with_gradients, mesh={"x": 2}, in_shardings=(P("x"), P()))
    for got, want in zip(step(*args), jax.jit(with_gradients)(*args), strict=True):
        np.testing.assert_array_equal(got, want)
