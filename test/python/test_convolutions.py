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
    "channels first, in tiles": ((2, 16, 53, 47), (8, 16, 3, 3), NCHW, {}),
    "a long prime row": ((2, 1, 4099, 16), (1, 9, 16, 8), NHWC, {}),
    "a long prime row, strided": ((2, 8, 2, 8198), (8, 8, 2, 9), NCHW, {"window_strides": (1, 2)}),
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


@pytest.mark.parametrize(
    ("image", "kernel", "numbers"),
    [
        ((1, 16, 64, 64, 64), (16, 16, 3, 3, 3), ("NCDHW", "OIDHW", "NCDHW")),
        ((1, 64, 100_000), (64, 64, 31), ("NCW", "OIW", "NCW")),
        ((1, 100_003, 64), (31, 64, 64), ("NWC", "WIO", "NWC")),
    ],
)
def test_only_a_tile_of_patches_is_held(image, kernel, numbers):
    def convolve(*args):
        strides = [1] * (len(image) - 2)
        return jax.lax.conv_general_dilated(*args, strides, "SAME", dimension_numbers=numbers)

    args = [jax.ShapeDtypeStruct(shape, np.float32) for shape in (image, kernel)]
    plan = dtensor.jit(convolve, mesh={"x": 1}).plan(*args)
    # The image, its padded copy and the result are each about one image.
    assert plan.peak_memory < 4.5 * 4 * np.prod(image)
