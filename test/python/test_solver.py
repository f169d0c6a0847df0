"""What the solver may do with partial sums, and how it accounts for collectives."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import PartitionSpec as P

import dtensor

MESH = {"x": 4}
CONTRACTED = (P(None, "x"), P("x"))


@pytest.mark.parametrize("solve", [True, False])
def test_a_scale_that_is_infinite_at_run_time_gives_no_nan(solve):
    def f(table, ids, scale, a, w):
        return table[ids] * scale + (a @ w) * scale

    a = np.tile(np.repeat(np.float32([3, -1, 0, 0]), 16), (8, 1))
    ones = np.ones((64, 8), np.float32)
    args = (ones, np.arange(8), np.full((8, 8), np.inf, np.float32), a, ones)
    specs = (P("x"), P(), P(), *CONTRACTED)
    step = dtensor.jit(
        f, mesh=MESH, in_shardings=specs, out_shardings=P(), options={"solve": solve}
    )
    np.testing.assert_array_equal(step(*args), np.full((8, 8), np.inf))


@pytest.mark.parametrize(
    "pick",
    [
        lambda y: y[3],
        lambda y: y[2:6],
        lambda y: jnp.concatenate([y[:2], y[-2:]]),
        lambda y: jax.lax.dynamic_update_slice(y[:4], y[9:10], (1, 0)),
    ],
    ids=["row", "rows", "concatenate", "update"],
)
def test_only_what_is_kept_of_a_partial_sum_is_reduced(pick):
    rng = np.random.default_rng(0)
    a, w = (rng.integers(-4, 4, shape).astype(np.float32) for shape in ((256, 64), (64, 256)))
    step = dtensor.jit(
        lambda a, w: pick(a @ w), mesh=MESH, in_shardings=CONTRACTED, out_shardings=P()
    )
    want = np.asarray(pick(a @ w))
    np.testing.assert_array_equal(step(a, w), want)
    assert step.plan(a, w).bytes_sent <= 1.5 * want.nbytes


def test_the_gather_of_an_argument_is_placed_at_its_first_use():
    def f(x, w):
        y = x @ w
        return y @ w

    step = dtensor.jit(f, mesh=MESH, in_shardings=(P("x"), P("x")), out_shardings=P("x"))
    (gather,) = step.plan(np.ones((256, 16), np.float32), np.ones((16, 16), np.float32)).collectives
    assert f"test_solver.py:{f.__code__.co_firstlineno + 1}:" in gather.location
