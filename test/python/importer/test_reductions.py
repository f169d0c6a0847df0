"""Running reductions become scans, and every reduction is marked as associative."""

import functools
import itertools

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import PartitionSpec as P

import dtensor

from ..differential.xla import on_both_back_ends
from ..launch import EXHAUSTIVE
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


def compose(first, second):
    """Composes two maps `x -> a * x + b`. With odd slopes, every swap of two maps shows."""
    return first[0] * second[0], first[1] * second[0] + second[1]


def composed_in_order(maps, dims):
    """StableHLO takes the elements in the order of their indices, however `dims` are listed."""
    fronts = (np.moveaxis(each, sorted(dims), range(len(dims))) for each in maps)
    rows = (each.reshape(-1, *each.shape[len(dims) :], 1) for each in fronts)
    return [each[..., 0] for each in functools.reduce(compose, zip(*rows, strict=True))]


SPLITS = [P(None, None, "y"), P("y", "x"), P("x", None, "y"), P(None, ("y", "x"))]
if EXHAUSTIVE:
    SPLITS = [P(*each) for each in itertools.permutations(["x", "y", None])]
    SPLITS += [P(*[None] * dim, axes) for dim in range(3) for axes in ["y", ("y", "x")]]


@pytest.mark.parametrize("spec", SPLITS, ids=str)
def test_a_reducer_that_does_not_commute(spec):
    lists = [(0, 1, 2), (2, 0, 1), (1, 0), (0, 2), (2, 1)]

    def fn(*maps):
        identity, transposed = (np.int32(1), np.int32(0)), tuple(each.T for each in maps)
        results = [lax.reduce(maps, identity, compose, dims) for dims in lists]
        return [*results, lax.reduce(transposed, identity, compose, (0, 1))]

    # The blocks are uneven, and some are all padding.
    slopes, offsets = np.random.default_rng(0).integers(0, 99, (2, 4, 7, 29), np.int32)
    maps = 2 * slopes + 1, offsets
    step = dtensor.jit(fn, mesh={"x": 2, "y": 3}, in_shardings=spec, options={"solve": False})
    wanted = [composed_in_order(maps, dims) for dims in lists]
    wanted.append(composed_in_order([each.T for each in maps], (0, 1)))
    for back_end, results in on_both_back_ends(step, *maps).items():
        for index, (got, want) in enumerate(zip(results, wanted, strict=True)):
            np.testing.assert_array_equal(
                list(map(np.asarray, got)), want, f"{index} on {back_end}"
            )


def test_the_first_element_that_is_not_zero():
    def first(a, b):
        return lax.select(a != 0, a, b)

    def fn(a):
        windows = lax.reduce_window(a, np.int32(0), first, (2, 3), (1, 1), "VALID")
        return lax.reduce(a, np.int32(0), first, (0, 1)), windows

    # XLA's CPU code takes a window's elements in another order than StableHLO specifies.
    a = np.array([[0, 0, 0, 7], [9, 0, 0, 0], [0, 5, 0, 0]], np.int32)
    step = dtensor.jit(fn, mesh={"x": 2}, in_shardings=P(None, "x"), out_shardings=P())
    for whole, windows in on_both_back_ends(step, a).values():
        assert np.asarray(whole) == 7
        assert np.asarray(windows).tolist() == [[9, 7], [9, 5]]
