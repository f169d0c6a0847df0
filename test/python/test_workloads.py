"""Whole training steps: their values against unsharded JAX, and their costs."""

import jax
import pytest

from benchmarks.targets import TARGETS
from workloads import build
from workloads.compare import worst_error
from workloads.partitioned import partitioned
from workloads.registry import REGISTRY

from .differential.compare import QUICK_XLA


@pytest.mark.parametrize("name", REGISTRY)
def test_matches_unsharded_jax_on_eight_devices_and_on_two(name):
    eight = build(name, "tiny")
    two = build(name, "tiny", mesh_shape=(2, 1)[: len(eight.mesh_axes)])
    want = jax.device_get(eight.lower_unsharded().compile(QUICK_XLA)(*eight.make_args(0)))

    for w, devices in ((eight, 8), (two, 2)):
        step = partitioned(w)
        error, leaf = worst_error(step(*w.make_args(0)), want)
        assert error <= w.tolerance, f"{leaf} on {devices} devices"
        assert len(step.last_stats) == devices
        plan = step.plan(*w.abstract_args)
        assert all(op.times_known or op.times_bounded for op in plan.collectives)
        # The counts are equal, but for loops that may end early.
        unsure = sum(op.bytes_sent for op in plan.collectives if not op.times_known)
        assert plan.bytes_sent - unsure <= step.last_bytes_sent <= plan.bytes_sent
        assert step.last_bytes_sent > 0


@pytest.mark.parametrize("name", REGISTRY)
def test_meets_its_targets_at_paper_size(name):
    w, target = build(name, "paper"), TARGETS[name]
    plan = partitioned(w).plan(*w.abstract_args)
    assert plan.bytes_sent <= 1.02 * target["expert_bytes"], plan
    assert plan.flops <= 1.02 * target["matrix_flops"]
    assert plan.peak_memory <= 1.25 * target["peak_bytes"]
    assert plan.warnings == []
