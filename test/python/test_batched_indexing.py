"""Indices that only count through a dim leave that dim split."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import PartitionSpec as P

import dtensor

B, S, D = 10, 5, 3
RNG = np.random.default_rng(0)
X = RNG.integers(-9, 9, (B, S, D)).astype(np.float32)
IDS = RNG.integers(-S - 2, S + 2, B, np.int32)
GRID = RNG.integers(0, D, (B, S), np.int32)
ROWS = np.arange(B)

BATCHED = {
    "labels": lambda x, i, j: x[jnp.arange(B), i],
    "constant rows": lambda x, i, j: x[ROWS, i],
    "filled": lambda x, i, j: x.at[ROWS, i].get(mode="fill", fill_value=7),
    "two batch dims": lambda x, i, j: x[ROWS[:, None], jnp.arange(S), j],
    "two indices": lambda x, i, j: x[ROWS, i, j[:, 0]],
    "several a row": lambda x, i, j: x[ROWS[:, None], j],
    "batch dim last": lambda x, i, j: x.T[j[:, 0], i, ROWS],
    "set": lambda x, i, j: x.at[ROWS, i].set(x[:, 0] + 1),
    "add": lambda x, i, j: x.at[ROWS[:, None], j].add(x),
    "gradient": jax.grad(lambda x, i, j: (x[ROWS, i] ** 2).sum()),
    "put_along_axis": lambda x, i, j: jnp.put_along_axis(x, j[..., None], 1, 2, inplace=False),
}
NOT_BATCHED = {
    "reversed": lambda x, i, j: x[ROWS[::-1], i],
    "shifted": lambda x, i, j: x[ROWS + 1, i],
    "some rows": lambda x, i, j: x[ROWS[:4], i[:4]],
    "a diagonal": lambda x, i, j: x[:S][ROWS[:S], ROWS[:S], j[0]],
    "no other index": lambda x, i, j: x[np.stack([ROWS, ROWS], 1)],
}


@pytest.mark.filterwarnings("ignore::dtensor.GatherWarning")
@pytest.mark.parametrize("name", BATCHED | NOT_BATCHED)
def test_agrees_with_jax(name):
    fn = (BATCHED | NOT_BATCHED)[name]
    step = dtensor.jit(fn, mesh={"x": 4}, in_shardings=P("x"), out_shardings=P("x"))
    np.testing.assert_array_equal(step(X, IDS, GRID), jax.jit(fn)(X, IDS, GRID))
    if name in BATCHED:
        assert step.plan(X, IDS, GRID).bytes_sent == 0
