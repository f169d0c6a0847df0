"""Programs from public bug reports against other partitioners."""

import jax
import numpy as np
import pytest
from jax.sharding import AxisType
from jax.sharding import PartitionSpec as P

import dtensor.jax
from cases.reports import ATOL, CASES, RTOL

from .differential.blocks import block_pairs, expected_blocks
from .differential.xla import on_both_back_ends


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
    expected = jax.device_get(jax.jit(case.fn)(*case.args))

    for results in on_both_back_ends(step, *case.args).values():
        leaves = map(jax.tree.leaves, (results, expected, case.out_specs))
        for got, want, spec in zip(*leaves, strict=True):
            assert_matches(np.asarray(got), want)
            for held, block in block_pairs(got, want, spec, case.mesh_axes):
                assert_matches(held, block)
    if case.max_bytes is not None:
        plan = step.plan(*case.args)
        assert step.last_bytes_sent <= plan.bytes_sent <= case.max_bytes, plan


@pytest.mark.parametrize("name", CASES)
def test_the_drop_in_gives_the_right_value_and_sends_no_more_than_the_cap(name):
    case = CASES[name]()
    expected = jax.device_get(jax.jit(case.fn)(*case.args))
    axes = case.mesh_axes
    mesh = jax.make_mesh(tuple(axes.values()), tuple(axes), (AxisType.Auto,) * len(axes))

    def is_even(value, spec):
        return len({block.shape for block in expected_blocks(value, spec, axes)}) == 1

    def pin(values, specs):
        return jax.tree.map(jax.lax.with_sharding_constraint, values, specs)

    def held(values, specs):
        """A `jax.Array` cannot be split unevenly, so such a layout holds only inside the step."""
        return jax.tree.map(lambda *pair: pair[1] if is_even(*pair) else P(), values, specs)

    ins, outs = held(case.args, case.in_specs), held(expected, case.out_specs)
    with jax.set_mesh(mesh):
        step = dtensor.jax.jit(
            lambda *args: pin(case.fn(*pin(args, case.in_specs)), case.out_specs),
            in_shardings=ins,
            out_shardings=outs,
        )
        jax.tree.map(assert_matches, jax.device_get(step(*case.args)), expected)
        if case.max_bytes is not None and (ins, outs) == (case.in_specs, case.out_specs):
            assert step.plan(*case.args).bytes_sent <= case.max_bytes
