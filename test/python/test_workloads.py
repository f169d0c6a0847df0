"""Whole training steps: their values against unsharded JAX, and their traffic."""

import jax
import pytest

from workloads import build
from workloads.compare import worst_error
from workloads.expert import expert_bytes
from workloads.partitioned import partitioned
from workloads.registry import REGISTRY

from .differential.compare import QUICK_XLA

# The least share of the expert's bytes that a right program can send. The expert's stencil sends
# two columns, though with two devices along `y` each has one neighbour there.
LEAST_SHARE = {"gpt_dp": 0.98, "gpt_accum": 0.98, "llama_decode": 0.98, "stencil": 0.83}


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
        if not all(op.times_known for op in plan.collectives):
            continue
        # The plan counts every permute, though no one device may take part in them all.
        permuted = sum(op.bytes_sent for op in plan.collectives if op.kind == "collective_permute")
        assert plan.bytes_sent - permuted <= step.last_bytes_sent <= plan.bytes_sent
        assert step.last_bytes_sent > 0


@pytest.mark.parametrize("name", LEAST_SHARE)
def test_sends_what_the_expert_does_at_paper_size(name):
    w = build(name, "paper")
    plan = partitioned(w).plan(*w.abstract_args)
    # Far fewer bytes than the expert's would mean that the count, or the program, is wrong.
    assert LEAST_SHARE[name] <= plan.bytes_sent / expert_bytes(w) <= 1.02, plan
    assert plan.warnings == []
