"""The settings that steer the solver: `memory_limit`, `max_bytes` and `machine`."""

import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import PartitionSpec as P

import dtensor
from workloads import build
from workloads.compare import worst_error
from workloads.partitioned import partitioned

from .differential.xla import QUICK_XLA

X = np.ones((64, 8), np.float32)


def column_sums(**settings):
    shardings = {"mesh": {"x": 4}, "in_shardings": P("x"), "out_shardings": P()}
    return dtensor.jit(lambda x: jnp.tanh(x).sum(axis=0), **shardings, **settings)


def gathered(plan):
    return sum(op.bytes_sent for op in plan.collectives if op.kind == "all_gather")


def test_fits_a_limit_below_the_default_peak_by_gathering_again():
    w = build("gpt_fsdp", "paper", layers=2)
    free = partitioned(w).plan(*w.abstract_args)
    limit = int(0.99 * free.peak_memory)
    plan = partitioned(w, memory_limit=limit).plan(*w.abstract_args)
    assert plan.peak_memory <= limit
    assert plan.bytes_sent - free.bytes_sent == gathered(plan) - gathered(free) > 0
    assert plan.flops == free.flops
    assert "keeping the gathered value would take too much memory" in str(plan)


def test_a_run_under_a_limit_is_right():
    w = build("gpt_fsdp", "tiny", layers=1)
    free = partitioned(w).plan(*w.abstract_args)
    step = partitioned(w, memory_limit=free.peak_memory - 1)
    want = jax.device_get(w.lower_unsharded().compile(QUICK_XLA)(*w.make_args(0)))
    error, leaf = worst_error(step(*w.make_args(0)), want)
    assert error <= w.tolerance, leaf
    plan = step.plan(*w.abstract_args)
    assert plan.peak_memory < free.peak_memory
    assert free.bytes_sent < plan.bytes_sent == step.last_bytes_sent


def test_when_nothing_fits_the_error_gives_a_peak_that_does_and_the_largest_tensors():
    with pytest.raises(dtensor.Error, match="no plan fits the memory limit of 100 bytes") as caught:
        column_sums(memory_limit=100).plan(X)
    assert re.search(r"live at the peak: 512 bytes of .*tensor<16x8xf32>", str(caught.value))
    smallest = re.search(r"smallest peak found is ([\d,]+)", str(caught.value))[1].replace(",", "")
    assert column_sums(memory_limit=int(smallest)).plan(X).peak_memory <= int(smallest)


def test_a_budget_holds_to_the_byte_and_its_error_names_the_collective():
    assert column_sums(max_bytes=48).plan(X).bytes_sent == 48
    with pytest.raises(dtensor.Error, match="sends 48 bytes, which is more than the 47") as caught:
        column_sums(max_bytes=47).plan(X)
    assert re.search(r"test_limits.py:\d+:\d+: note: all_reduce sum \[x\]: 48", str(caught.value))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_bytes": 0}, "more than the 0 allowed"),
        ({"memory_limit": 1e1}, "memory limit of 10 bytes"),
        ({"machine": dtensor.Machine(1, {"z": 1})}, "unknown axis 'z'"),
    ],
)
def test_from_stablehlo_takes_the_settings(settings, message):
    text = jax.jit(lambda x: x.sum(axis=0)).lower(X).as_text()
    with pytest.raises(dtensor.Error, match=message):
        dtensor.from_stablehlo(
            text, mesh={"x": 4}, in_shardings=P("x"), out_shardings=P(), **settings
        )


def test_a_machine_trades_bytes_for_flops():
    def plan_on(machine):
        step = dtensor.jit(
            jnp.matmul, mesh={"a b": 4}, in_shardings=P(), out_shardings=P(), machine=machine
        )
        return step.plan(X, X.T)

    whole = plan_on(dtensor.Machine(1e12, 1e3))
    split = plan_on(dtensor.Machine(1e3, {"a b": 1e12}))
    assert (whole.bytes_sent, whole.flops) == (0, 4 * split.flops)
    assert split.bytes_sent > 0
    assert split.lower_bound is None
    assert plan_on(dtensor.Machine(1e3, 1e12, latency={"a b": 1e6})).bytes_sent == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"memory_limit": -1}, "memory_limit: expected a number of bytes"),
        ({"memory_limit": "1GB"}, "memory_limit: expected a number of bytes"),
        ({"max_bytes": True}, "max_bytes: expected a number of bytes"),
        ({"max_bytes": float("nan")}, "max_bytes: expected a number of bytes"),
        ({"max_bytes": 1, "options": {"max_bytes": 2}}, "also given as a setting"),
        ({"machine": (1, 1)}, "expected a dtensor.Machine"),
        ({"machine": dtensor.Machine(1, 1, {"y": 1})}, "latency names the unknown axis 'y'"),
        ({"machine": dtensor.Machine(1, {})}, 'positive bandwidth for axis "x"'),
    ],
)
def test_refuses_a_bad_setting(settings, message):
    with pytest.raises(dtensor.Error, match=message):
        column_sums(**settings).plan(X)


@pytest.mark.parametrize(
    "speeds", [(0, 1), (1, "fast"), (1, {"x": float("inf")}), (1, {0: 1}), (1, 1, -1)]
)
def test_refuses_a_bad_machine(speeds):
    with pytest.raises(dtensor.Error, match="Machine: "):
        dtensor.Machine(*speeds)


def test_a_checkpoint_lowers_the_peak_and_keeps_the_value():
    def layer(x, w):
        return jnp.tanh(jnp.tanh(x @ w) @ w.T)

    def gradient(block):
        def loss(weights, x):
            return functools.reduce(block, weights, x).sum()

        return jax.grad(loss)

    rng = np.random.default_rng(0)
    weights = list(rng.standard_normal((8, 8, 128), np.float32) / 8)
    x = rng.standard_normal((512, 8), np.float32)
    kept, recomputed = (
        dtensor.jit(gradient(block), mesh={"x": 2}, in_shardings=(P(), P("x")))
        for block in (layer, jax.checkpoint(layer))
    )
    assert recomputed.plan(weights, x).peak_memory < 0.5 * kept.plan(weights, x).peak_memory
    for got, want in zip(recomputed(weights, x), gradient(layer)(weights, x), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-3, atol=1e-3)
