"""Running reductions become scans, and every reduction is marked as associative."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import dtensor

from .against_jax import ALL_TYPES, assert_close, assert_matches_jax, imported, sample, table

X = sample(4, 6)
BITS = sample(4, 6, dtype="int8")


def running(init, reducer, size=4, padding=(3, 0), stride=1):
    return lambda a: lax.reduce_window(a, init, reducer, (size, 1), (stride, 1), (padding, (0, 0)))


@pytest.mark.parametrize("dtype", ALL_TYPES[1:])
def test_running_reductions_of_every_type(dtype):
    scans = [lax.cumsum, lax.cumprod]
    scans += [] if dtype.startswith("complex") else [lax.cummax, lax.cummin]
    scans += [lax.cumlogsumexp] if "float" in dtype else []

    def fn(a):
        return [(scan(a, 0), scan(a, 0, reverse=True), scan(a, 1)) for scan in scans]

    data = sample(4, 6, dtype=dtype)
    assert imported(fn, data).count('"dtensor.scan"') == 3 * len(scans)
    assert_matches_jax(fn, data)


@table(
    {
        "xor": (running(np.int8(0), lax.bitwise_xor), BITS),
        "and": (running(np.int8(-1), lax.bitwise_and), BITS),
        "any": (running(False, lax.bitwise_or, padding=(0, 3)), X > 2),
        "longer_than_the_dim": (running(0.0, lax.add, 6, (5, 0)), X),
        "infinities": (
            lax.cumlogsumexp,
            np.array([-np.inf, -np.inf, 1, np.inf, np.inf, np.nan], "f"),
        ),
    }
)
def test_other_scans(case):
    assert "dtensor.scan" in imported(*case)
    assert_matches_jax(*case)


@table(
    {
        "not_the_identity": (running(1.0, lax.max), X),
        "short": (running(0.0, lax.add, 3, (2, 0)), X),
        "centred": (running(0.0, lax.add, padding=(2, 1)), X),
        "strided": (running(0.0, lax.add, stride=2), X),
        "unknown_reducer": (running(0.0, lambda a, b: a + b + a * b), X),
    }
)
def test_windows_that_are_not_scans(case):
    assert "dtensor.scan" not in imported(*case)
    assert_matches_jax(*case)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_narrow_running_sum_does_not_stall(dtype):
    ones = np.ones(4096, jnp.dtype(dtype))
    got = dtensor.jit(jnp.cumsum, mesh={"x": 2})(ones)
    assert_close(np.asarray(got), np.arange(1, 4097).astype(ones.dtype), dtype)


def minimum_and_sum(a):
    return lax.reduce((a, a), (np.inf, 0.0), lambda p, q: (lax.min(p[0], q[0]), p[1] + q[1]), [0])


@table(
    {
        "argmax": (lambda a: a.argmax(0), X),
        "unsigned_argmin": (lambda a: a.argmin(), BITS.view(np.uint8)),
        "xor": (lambda a: lax.reduce_xor(a, (0,)), BITS),
        "two_results": (minimum_and_sum, X),
    }
)
def test_reductions_are_associative(case):
    assert imported(*case).count("dtensor.associative") == 1
    assert_matches_jax(*case)
