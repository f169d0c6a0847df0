"""Machines, and predicted times against sums worked by hand."""

import csv
from dataclasses import fields, replace

import jax
import jax.numpy as jnp
import pytest
from jax.sharding import AbstractMesh, NamedSharding
from jax.sharding import PartitionSpec as P

import dtensor
import dtensor.jax
from benchmarks.predictions import RUNS, plan_on
from workloads import llm

PRESETS = ["a100", "h100", "h200", "b200", "tpu-v4", "tpu-v5e", "tpu-v5p", "tpu-v6e"]
PLAIN = dtensor.Machine(1e12, 1e9, 1e-5)
N = 1024


def f32(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.float32)


def plan(fn, args, machine, axes=None, ins=P(), outs=P()):
    axes = axes or {"x": 4}
    mesh = AbstractMesh(tuple(axes.values()), tuple(axes))
    ins, outs = jax.tree.map(lambda spec: NamedSharding(mesh, spec), (ins, outs))
    settings = {"machine": machine, "options": {"solve": False}}
    return dtensor.jax.jit(fn, in_shardings=ins, out_shardings=outs, **settings).plan(*args)


def gather_seconds(machine, axes, along):
    return plan(lambda x: x, [f32(N, N)], machine, axes, P(along)).time.communication


@pytest.mark.parametrize("name", PRESETS)
def test_each_figure_of_a_preset_has_a_source(name):
    machine = dtensor.Machine.preset(name)
    figures = {f.name for f in fields(machine) if isinstance(getattr(machine, f.name), int | float)}
    figures |= {f"flops_by_type.{element}" for element in machine.flops_by_type}
    assert set(machine.sources) == figures >= {"flops", "memory", "memory_bandwidth", "bandwidth"}
    assert all(machine.sources.values())


def test_presets_have_the_rates_of_the_data_sheets():
    with RUNS.with_name("devices.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    for name, row in zip(PRESETS, rows, strict=True):
        machine = dtensor.Machine.preset(name)
        assert machine.flops == float(row["bf16_flops"])
        assert machine.bandwidth == float(row["fast_link_bw_one_way"])


@pytest.mark.parametrize(
    ("figures", "message"),
    [
        ({"product_efficiency": 2}, "product-efficiency must be above 0 and at most 1"),
        ({"flops_by_type": {"float32": 1e9}}, "no setting 'flops.float32'"),
        ({"devices_per_host": 8}, "needs a positive network-bandwidth"),
        ({"memory": "80GB"}, "memory must be a positive number"),
        ({"devices_per_host": 2.5, "network_bandwidth": 1}, "must be a whole number"),
    ],
)
def test_a_bad_figure_is_refused(figures, message):
    with pytest.raises(dtensor.Error, match=message):
        replace(PLAIN, **figures)


def test_an_unknown_preset_lists_the_others():
    with pytest.raises(dtensor.Error, match=r"no machine 'h1000'.*tpu-v6e"):
        dtensor.Machine.preset("h1000")


def test_without_a_machine_there_is_no_time():
    found = plan(jnp.matmul, [f32(N, N)] * 2, None)
    assert found.seconds is found.utilization is found.time is None


def test_a_product_takes_its_flops_over_the_rate_of_its_type():
    machine = replace(PLAIN, flops_by_type={"f32": 2e11}, product_efficiency=0.5)
    found = plan(jnp.matmul, [f32(N, N)] * 2, machine, ins=(P("x"), P()), outs=P("x"))
    assert found.seconds == found.time.compute == pytest.approx(2 * N**3 / 4 / 1e11)
    assert found.utilization == pytest.approx(0.5)


def test_a_fused_kernel_moves_each_array_once():
    machine = replace(PLAIN, memory_bandwidth=1e10, kernel_latency=1e-6)
    found = plan(lambda x, y: jnp.tanh(x) * y + x, [f32(N, N)] * 2, machine)
    assert found.seconds == found.time.memory == pytest.approx(3 * 4 * N * N / 1e10 + 1e-6)


def test_a_loop_counts_its_trips_and_one_of_unknown_length_says_so():
    counted = plan(lambda x: jax.lax.fori_loop(0, 7, lambda _, y: y @ y, x), [f32(N, N)], PLAIN)
    assert (counted.seconds, counted.time.is_exact) == (pytest.approx(7 * 2 * N**3 / 1e12), True)
    unknown = plan(
        lambda x: jax.lax.while_loop(lambda y: y[0, 0] > 1, lambda y: y @ y, x), [f32(N, N)], PLAIN
    )
    assert not unknown.time.is_exact


@pytest.mark.parametrize("overlap", [0, 0.25, 1])
def test_independent_work_hides_a_collective(overlap):
    machine = replace(PLAIN, flops=1e11, overlap=overlap)
    found = plan(lambda x, w: (x, w @ w), [f32(N, N)] * 2, machine, ins=(P("x"), P()))
    gather = 1e-5 + 3 * N * N / 1e9
    assert found.seconds == pytest.approx(2 * N**3 / 1e11 + (1 - overlap) * gather)


def test_an_axis_has_the_speed_of_where_its_devices_lie():
    machine = replace(PLAIN, latency=0, devices_per_host=4, network_bandwidth=1e8)
    axes = {"x": 4, "y": 4}
    assert gather_seconds(machine, axes, "y") == pytest.approx(3 * N * N / 1e9)
    assert gather_seconds(machine, axes, "x") == pytest.approx(3 * N * N / 1e8)
    # A ring through all devices leaves each host by four cards.
    assert gather_seconds(machine, axes, ("x", "y")) == pytest.approx(15 / 4 * N * N / 4e8)


def test_a_ring_of_a_torus_has_two_links():
    torus = {"torus_rank": 2, "torus_devices": 256, "network_bandwidth": 1e6, "latency": 0}
    line, ring = (replace(PLAIN, **torus, torus_wrap=wrap) for wrap in (16, 4))
    assert gather_seconds(line, {"x": 4, "y": 4}, "x") == pytest.approx(3 * N * N / 1e9)
    assert gather_seconds(ring, {"x": 4, "y": 4}, "x") == pytest.approx(3 * N * N / 2e9)


@pytest.mark.parametrize(("causal", "share"), [(False, 1), (True, 0.5)])
def test_attention_is_priced_as_the_kernel_of_a_gpu(causal, share):
    def attend(q):
        return dtensor.jax.dot_product_attention(q, q, q, is_causal=causal)

    q = jax.ShapeDtypeStruct((4, 2048, 8, 128), jnp.bfloat16)
    found = plan(attend, [q], replace(PLAIN, attention_efficiency=0.5), ins=P("x"), outs=P("x"))
    assert found.seconds == pytest.approx(share * 4 * 2048 * 2048 * 8 * 128 / 0.5e12, rel=1e-3)


@pytest.mark.parametrize("name", ["mpt13b_a100x8_s2048", "playbook8b_h100x8_tp4"])
def test_a_published_run(name):
    model, strategy, row = llm.published(RUNS)[name]
    w = llm.expert(model, strategy, dtensor.jax.dot_product_attention, megatron=True)
    found = plan_on(w, dtensor.Machine.preset(row["device"]))
    assert found.seconds == pytest.approx(float(row["seconds"]), rel=0.12)


def test_a_measured_machine_can_be_planned_for():
    machine = dtensor.Machine.measure(jax.devices()[:2])
    assert set(machine.sources) >= {"flops", "bandwidth", "latency", "memory_bandwidth"}
    found = plan(jnp.matmul, [f32(N, N)] * 2, machine, {"x": 2})
    assert found.time.compute == pytest.approx(2 * N**3 / machine.flops + machine.kernel_latency)
