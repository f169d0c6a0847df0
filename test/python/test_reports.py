"""Programs from public bug reports against other partitioners."""

import jax
import numpy as np
import pytest

import dtensor
from cases.reports import ATOL, CASES, RTOL

from .differential.blocks import block_pairs


def assert_matches(got, want):
    if np.issubdtype(want.dtype, np.inexact):
        np.testing.assert_allclose(got, want, rtol=RTOL, atol=ATOL, strict=True)
    else:
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("name", CASES)
def test_every_device_holds_the_right_value_and_sends_no_more_than_the_cap(name):
    case = CASES[name]()
    step = dtensor.jit(
        case.fn, mesh=case.mesh_axes, in_shardings=case.in_specs, out_shardings=case.out_specs
    )
    results = (step(*case.args), jax.device_get(jax.jit(case.fn)(*case.args)), case.out_specs)

    for got, want, spec in zip(*map(jax.tree.leaves, results), strict=True):
        assert_matches(np.asarray(got), want)
        for held, block in block_pairs(got, want, spec, case.mesh_axes):
            assert_matches(held, block)
    if case.max_bytes is not None:
        plan = step.plan(*case.args)
        assert step.last_bytes_sent <= plan.bytes_sent <= case.max_bytes, plan
