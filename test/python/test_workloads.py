"""Whole training steps: their values against unsharded JAX, and their costs."""

import jax
import numpy as np
import pytest

from benchmarks.targets import TARGETS
from dtensor.native.checking.reference import Reference
from workloads import build, h100
from workloads.partitioned import partitioned, through_xla
from workloads.registry import REGISTRY

from .differential.xla import QUICK_XLA
from .launch import EXHAUSTIVE


def on_the_host(tree):
    return list(map(np.asarray, jax.tree.leaves(tree)))


@pytest.mark.parametrize("name", REGISTRY)
def test_matches_unsharded_jax_on_both_back_ends(name):
    eight = build(name, "tiny")
    two = build(name, "tiny", mesh_shape=(2, 1)[: len(eight.mesh_axes)])
    unsharded = jax.jit(eight.fn, keep_unused=True).lower(*eight.abstract_args)
    reference = Reference(unsharded.compiler_ir(), on_the_host(eight.make_args(0)))

    for w, devices in ((eight, 8), (two, 2))[: 2 if EXHAUSTIVE else 1]:
        step = partitioned(w)
        results = on_the_host(step(*w.make_args(0)))
        assert reference.differences(results) == [], f"on {devices} devices"
        assert len(step.last_stats) == devices
        plan = step.plan(*w.abstract_args)
        assert all(op.times_known or op.times_bounded for op in plan.collectives)
        # The counts are equal, but for loops that may end early.
        unsure = sum(op.bytes_sent for op in plan.collectives if not op.times_known)
        assert plan.bytes_sent - unsure <= step.last_bytes_sent <= plan.bytes_sent
        assert step.last_bytes_sent > 0

    step = through_xla(eight)
    with jax.set_mesh(eight.mesh()):
        compiled = step.lower(*eight.abstract_args).compile(QUICK_XLA)
        planned = step.plan(*eight.abstract_args)
    assert reference.differences(on_the_host(compiled(*eight.make_args(0)))) == [], "through XLA"
    # XLA adds no collective of its own. Its CPU compiler does send 16-bit floats as 32-bit ones.
    widening = 2 if "bf16" in planned.stablehlo else 1
    assert 0 < h100.costs(compiled)["h100_bytes"] <= 1.02 * widening * planned.bytes_sent


@pytest.mark.parametrize("name", REGISTRY)
def test_meets_its_targets_at_paper_size(name):
    w, target = build(name, "paper"), TARGETS[name]
    plan = partitioned(w).plan(*w.abstract_args)
    assert plan.bytes_sent <= 1.02 * target["expert_bytes"], plan
    assert plan.flops <= 1.02 * target["matrix_flops"]
    assert plan.peak_memory <= 1.25 * target["peak_bytes"]
    assert plan.warnings == []
