"""Splitting a sum of floats adds no overflow and no NaN to what unpartitioned JAX gives."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import PartitionSpec as P

import dtensor
from cases.faults import CASES

from .differential.xla import compile_blocks, on_both_back_ends


def assert_gives(want, step, *args):
    for back_end, results in on_both_back_ends(step, *args).items():
        for got, expected in zip(jax.tree.leaves(results), jax.tree.leaves(want), strict=True):
            wide = (np.asarray(each).astype(np.float64) for each in (got, expected))
            np.testing.assert_array_equal(*wide, back_end)


@pytest.mark.parametrize("name", ["f16_overflow", "bf16_grad_sum"])
def test_a_reported_product(name):
    case = CASES[name]()
    shardings = {"in_shardings": case.in_specs, "out_shardings": case.out_specs}
    step = dtensor.jit(case.fn, mesh=case.mesh_axes, options=case.options, **shardings)
    assert_gives(jax.jit(case.fn)(*case.args), step, *case.args)


NARROW_SUMS = {
    "product": lambda a, b: a.T @ b,
    "batched": lambda a, b: jnp.einsum("kb,kb->b", a, b),
    "convolution": lambda a, b: lax.conv(a[None], b[None, :, :1], (1,), "VALID")[0, 0],
    "reduce": lambda a, b: lax.reduce(a * b, a.dtype.type(0), lax.add, (0,)),
    "loop": lambda a, b: lax.fori_loop(0, 2, lambda _, c: c + a.T @ b, jnp.zeros((4, 4), a.dtype)),
}


@pytest.mark.parametrize(
    ("name", "out"), [*((name, P()) for name in NARROW_SUMS), ("product", P("x"))], ids=str
)
def test_parts_that_overflow_f16(name, out):
    a = np.tile(np.repeat([200, -200, 1, 1], 63)[:-1, None], (1, 4))
    args = a.astype(np.float16), abs(a).astype(np.float16)
    step = dtensor.jit(NARROW_SUMS[name], mesh={"x": 4}, in_shardings=P("x"), out_shardings=out)
    assert_gives(NARROW_SUMS[name](*(each.astype(np.float32) for each in args)), step, *args)


@pytest.mark.parametrize("name", ["product", "convolution", "loop"])
def test_mixed_precision_does_not_round_the_parts_of_a_bf16_product(name):
    # The parts are 257 and -255, and the first is not a bf16.
    a = np.zeros((128, 4), jnp.bfloat16)
    a[::32] = np.array([256, 1, -256, 1])[:, None]
    args = a, np.ones_like(a)
    settings = {"mesh": {"x": 2}, "in_shardings": P("x"), "out_shardings": P()}
    step = dtensor.jit(NARROW_SUMS[name], options={"mixed_precision_reduce": True}, **settings)
    assert_gives(NARROW_SUMS[name](*(each.astype(np.float32) for each in args)), step, *args)
    by_default = dtensor.jit(NARROW_SUMS[name], **settings).plan(*args)
    assert by_default.bytes_sent < step.last_bytes_sent


def accumulate(term, start):
    return lax.fori_loop(0, 3, lambda trip, total: total + term(trip), start)


# Each takes two stacks of terms, a value that all devices hold, and a scale.
SCALED_SUMS = {
    "one_scaled": lambda a, b, c, s: a.sum(0) * s + b.sum(0),
    "both_scaled": lambda a, b, c, s: s * a.sum(0) - b.sum(0) * (s * s),
    "addend_inside": lambda a, b, c, s: (a.sum(0) + c) * s + b.sum(0),
    "addend_outside": lambda a, b, c, s: a.sum(0) * s + c + b.sum(0),
    "scaled_twice": lambda a, b, c, s: (a.sum(0) * s + b.sum(0)) * -s + (a * b).sum(0),
    "also_unscaled": lambda a, b, c, s: (t := a.sum(0)) * s + b.sum(0) + t,
    "loop": lambda a, b, c, s: accumulate(lambda trip: (a + trip * b).sum(0) * s, c),
    "one_trip_of_a_loop": lambda a, b, c, s: accumulate(
        lambda trip: ((a + trip * b).sum(0) + c) * jnp.where(trip == 1, s, 2), c
    ),
}


@pytest.mark.parametrize("out", [P(), P("x")], ids=["whole", "scattered"])
@pytest.mark.parametrize("name", SCALED_SUMS)
def test_a_scale_that_is_known_only_at_run_time(name, out):
    # The devices' parts differ in sign, or are zero.
    a, b = np.random.default_rng(0).integers(-2, 3, (2, 8, 32)).astype(np.float32)
    c = np.arange(-16, 16, dtype=np.float32)
    fn, specs = SCALED_SUMS[name], (P("x"), P("x"), P(), P())
    step = dtensor.jit(fn, mesh={"x": 4}, in_shardings=specs, out_shardings=out)
    plan = step.plan(a, b, c, np.float32(0))
    assert plan.bytes_sent == (96 if out else 192), "one reduction"
    through_xla = compile_blocks(plan.stablehlo)
    for scale in np.array([np.inf, -np.inf, np.nan, 0, 3], np.float32):
        want = np.asarray(jax.jit(fn)(a, b, c, scale))
        np.testing.assert_array_equal(step(a, b, c, scale), want)
        assert (step.last_bytes_sent == plan.bytes_sent) != np.isinf(scale)
        stacks = a.reshape(4, 2, 32), b.reshape(4, 2, 32), np.tile(c, (4, 1)), np.full(4, scale)
        blocks = want.reshape(4, 8) if out else [want] * 4
        np.testing.assert_array_equal(through_xla(*stacks)[0], blocks, "XLA")


@pytest.mark.parametrize(
    "fn",
    [lambda v: jnp.zeros(1, v.dtype).at[np.zeros(8, int)].add(v), lambda v: jnp.cumsum(v)[-1:]],
    ids=["scatter", "scan"],
)
def test_f16_parts_of_an_indexing_op_do_not_overflow(fn):
    values = np.float16([0, 0, 0, -60000, 60000, 60000, 0, 0])
    step = dtensor.jit(fn, mesh={"x": 2}, in_shardings=P("x"), out_shardings=P())
    assert_gives(np.float16([60000]), step, values)
