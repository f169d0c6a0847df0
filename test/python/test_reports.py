"""Programs from public bug reports against other partitioners."""

import itertools
import math

import jax
import numpy as np
import pytest

import dtensor
from cases.reports import ATOL, CASES, RTOL


def expected_blocks(value, spec, mesh):
    """Yields the part of `value` that each device holds, without padding."""
    for coordinates in itertools.product(*map(range, mesh.values())):
        position = dict(zip(mesh, coordinates, strict=True))
        window = []
        for size, entry in zip(value.shape, spec, strict=False):
            axes = [entry] if isinstance(entry, str) else entry or []
            block = 0
            for axis in axes:
                block = block * mesh[axis] + position[axis]
            length = math.ceil(size / math.prod(mesh[axis] for axis in axes))
            window.append(slice(block * length, (block + 1) * length))
        yield value[tuple(window)]


def assert_matches(got, want):
    if np.issubdtype(want.dtype, np.inexact):
        np.testing.assert_allclose(got, want, rtol=RTOL, atol=ATOL, strict=True)
    else:
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("name", CASES)
def test_every_device_holds_the_right_value(name):
    case = CASES[name]()
    step = dtensor.jit(
        case.fn, mesh=case.mesh_axes, in_shardings=case.in_specs, out_shardings=case.out_specs
    )
    results = (step(*case.args), jax.device_get(jax.jit(case.fn)(*case.args)), case.out_specs)

    for got, want, spec in zip(*map(jax.tree.leaves, results), strict=True):
        assert_matches(np.asarray(got), want)
        blocks = expected_blocks(want, spec, case.mesh_axes)
        for shard, block in zip(got.shards(), blocks, strict=True):
            assert_matches(shard[tuple(map(slice, block.shape))], block)
