"""Whole training steps: their values against unsharded JAX, and their traffic."""

import pytest

from workloads import build
from workloads.compare import worst_error
from workloads.expert import expert_bytes
from workloads.partitioned import partitioned

CORRECT = ["mlp_dp", "mlp_tp", "gpt_dp", "gpt_tp", "gpt_2d", "gpt_accum"]
AS_FRUGAL_AS_THE_EXPERT = ["gpt_dp", "gpt_accum"]


@pytest.mark.parametrize("name", CORRECT)
def test_matches_unsharded_jax_and_sends_what_was_planned(name):
    w = build(name, "tiny")
    step = partitioned(w)
    got = step(*w.make_args(0))

    error, leaf = worst_error(got, w.lower_unsharded().compile()(*w.make_args(0)))
    assert error <= w.tolerance, leaf
    assert step.last_bytes_sent == step.plan(*w.abstract_args).bytes_sent > 0


@pytest.mark.parametrize("name", AS_FRUGAL_AS_THE_EXPERT)
def test_sends_what_the_expert_does_at_paper_size(name):
    w = build(name, "paper")
    plan = partitioned(w).plan(*w.abstract_args)
    # Far fewer bytes than the expert's would mean that the count, or the program, is wrong.
    assert 0.98 <= plan.bytes_sent / expert_bytes(w) <= 1.02, plan
