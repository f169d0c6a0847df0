"""`dtensor.search` and its command. Each strategy that is run must agree with JAX on one device."""

import json
import re
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AbstractMesh, NamedSharding
from jax.sharding import PartitionSpec as P

import dtensor
import dtensor.jax
from dtensor.__main__ import main
from dtensor.searching.shapes import ANY_AXES, Axes, Shapes
from workloads import llm

from .both_jits import assert_close, mesh_of, whole_numbers

# So slow at arithmetic that even a tiny program is worth splitting.
SLOW = dtensor.Machine(1e7, 1e9, 1e-7, memory_bandwidth=1e9)
H100 = dtensor.Machine.preset("h100")


def train(params, x, pin=lambda h: h):
    def loss(params):
        return jnp.mean((pin(jnp.tanh(x @ params["up"])) @ params["down"]) ** 2)

    value, grads = jax.value_and_grad(loss)(params)
    return jax.tree.map(lambda p, g: p - 0.1 * g, params, grads), value


def arguments(batch=24):
    rng = np.random.default_rng(0)
    up, down, x = (rng.standard_normal(s, np.float32) / 4 for s in ((8, 48), (48, 8), (batch, 8)))
    return {"up": up, "down": down}, x


def search(fn=train, args=None, **settings):
    settings = {"devices": 4, "machine": SLOW, "donate_argnums": 0, "top": 1} | settings
    return dtensor.search(fn, *(args or arguments()), **settings)


def assert_trains(strategy):
    params, x = arguments()
    step, want = strategy.jit(mesh_of(**strategy.mesh)), params
    for _ in range(2):
        (params, loss), (want, wanted) = step(params, x), jax.jit(train)(want, x)
        assert_close((params, loss), (want, wanted), 1e-5)
    assert step.plan(params, x).local_mlir == strategy.plan.local_mlir


@pytest.mark.parametrize("devices", [1, 4, 6])
def test_the_best_strategy_splits_the_work_and_trains(devices):
    found = search(devices=devices, top=3)
    assert np.prod(list(found[0].mesh.values())) == devices
    assert found[0].plan.flops * devices == 5 * 2 * 24 * 8 * 48
    assert [each.plan.seconds for each in found] == sorted(each.plan.seconds for each in found)
    assert_trains(found[0])


def test_a_tiny_model_under_a_tiny_limit():
    w = llm.plain(
        replace(llm.TINY, batch=32, layers=4, gated=False, tied=True),
        dtensor.jax.dot_product_attention,
    )
    args = w.make_args(0)
    (best,) = search(w.fn, w.abstract_args, devices=2, machine=H100, memory_limit=500_000)
    assert re.search("state split 2 ways.*chunks.*recomputed", best.description)
    assert best.plan.peak_memory * 1.15 <= 500_000
    want = jax.device_get(jax.jit(w.fn)(*args))
    assert_close(best.jit(mesh_of(**best.mesh))(*args), want, w.tolerance)


def test_the_mesh_of_a_step_may_have_other_names_but_no_other_shape():
    (best,) = search()
    mesh = jax.make_mesh(tuple(best.mesh.values()), [f"my_{name}" for name in best.mesh])
    assert_close(best.jit(mesh)(*arguments()), train(*arguments()), 1e-5)
    with pytest.raises(dtensor.Error, match="expected a JAX mesh of the shape"):
        best.jit(mesh_of(a=3))


def test_a_slow_network_keeps_the_heavy_traffic_inside_hosts():
    def layer(x, up, down):
        return jnp.tanh(x @ up) @ down

    shapes = (4, 4096), (4096, 16384), (16384, 4096)
    args = [jax.ShapeDtypeStruct(shape, jnp.float32) for shape in shapes]
    machine = dtensor.Machine(1e12, 1e11, devices_per_host=4, network_bandwidth=1e3)
    # No device can hold more than a quarter of the weights, and the batch splits only four ways.
    limit = 0.3 * 2 * 4096 * 16384 * 4
    (best,) = search(
        layer, args, devices=16, machine=machine, memory_limit=limit, donate_argnums=()
    )
    assert "up split 4 ways inside a host along dim 1" in best.description
    assert best.plan.seconds == pytest.approx(4 * 4 * 4096 * 16384 / 16 / 1e12, rel=0.1)


class TestPins:
    def test_specs_name_the_axes_and_leave_their_sizes_open(self):
        (best,) = search(in_shardings=({"up": P("rows"), "down": None}, None))
        assert best.mesh["rows"] > 1
        assert best.plan.in_shardings[0]["up"] == P("rows", None)
        assert_trains(best)

    def test_a_constraint_inside_the_function(self):
        def pinned(params, x):
            return train(params, x, lambda h: jax.lax.with_sharding_constraint(h, P(None, "model")))

        (best,) = search(pinned)
        assert best.mesh["model"] > 1
        assert "[_, model]" in best.plan.global_mlir
        assert_trains(best)

    def test_a_sharding_on_an_argument_keeps_its_mesh(self):
        sharding = NamedSharding(AbstractMesh((2, 2), ("a", "b")), P(None, "b"))
        params, x = arguments()
        (best,) = search(args=(params, jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding)))
        assert (best.mesh, best.plan.in_shardings[1]) == ({"a": 2, "b": 2}, P(None, "b"))

    def test_a_shard_map_keeps_its_mesh(self):
        mesh = mesh_of(a=2, b=2)
        same = jax.shard_map(lambda h: h, mesh=mesh, in_specs=P("a", "b"), out_specs=P("a", "b"))
        (best,) = search(lambda params, x: train(params, x, same))
        assert best.mesh == {"a": 2, "b": 2}
        assert_trains(best)

    def test_a_size_that_is_given(self):
        assert search(devices=6, mesh={"data": None, "model": 3})[0].mesh == {"data": 2, "model": 3}
        with pytest.raises(dtensor.Error, match="no mesh of 4 devices has the axes model=3"):
            search(mesh={"data": None, "model": 3})


def test_static_arguments_keys_and_large_constants():
    table = whole_numbers(8, 1 << 15)

    def step(x, scale, key):
        return (x @ table * scale + jax.random.uniform(key, (len(x), 1))).sum(1)

    args = arguments()[1], 2, jax.random.key(0)
    (best,) = search(step, args, static_argnums=1, donate_argnums=())
    assert_close(best.jit(mesh_of(**best.mesh))(*args), step(*args), 1e-3)


def test_if_nothing_fits_it_says_how_many_devices_would():
    def step(state):
        return state * 2

    args, limit = [jax.ShapeDtypeStruct((1 << 20,), jnp.float32)], 1.25 * (4 << 20) / 16
    with pytest.raises(dtensor.Error, match=r"no plan fits.*16 devices would fit"):
        search(step, args, devices=2, memory_limit=limit)
    assert search(step, args, devices=16, memory_limit=limit)
    with pytest.raises(dtensor.Error, match="None was found on up to 8 either"):
        search(step, args, devices=2, memory_limit=limit, in_shardings=P())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"devices": 0}, "devices: expected a positive count"),
        ({"machine": "h100"}, "machine: expected a dtensor.Machine"),
        ({"mesh": "data"}, "mesh: expected distinct names"),
        ({"top": 0}, "top: expected a positive count"),
    ],
)
def test_a_bad_setting(settings, message):
    with pytest.raises(dtensor.Error, match=message):
        search(**settings)


@pytest.mark.parametrize("axes", [ANY_AXES, Axes(dict.fromkeys("abc"))])
def test_shapes_are_not_only_powers_of_two(axes):
    first = next(Shapes(axes, 24, H100).rounds({}))
    assert all(np.prod([size for _, size in shape]) == 24 for shape in first)
    assert [3, 8] in ([size for _, size in shape if size > 1] for shape in first)


def test_it_prints_as_a_table_and_as_a_page():
    found = search(top=3)
    assert found[0].description in str(found)
    assert "predicted" in str(found)
    assert "<h2>Candidates</h2>" in found.html()


def test_the_command(tmp_path, capfd):
    shapes = {"up": (4096, 16384), "down": (16384, 4096)}, (65536, 4096)
    args = jax.tree.map(
        lambda shape: jax.ShapeDtypeStruct(shape, jnp.bfloat16),
        shapes,
        is_leaf=lambda each: isinstance(each, tuple) and isinstance(each[0], int),
    )
    file, page = tmp_path / "step.mlir", tmp_path / "page.html"
    file.write_text(jax.jit(train, donate_argnums=0).lower(*args).as_text())
    command = ["search", str(file), "--devices", "16", "--machine"]
    assert main([*command, "h100", "--json", "--html", str(page)]) == 0
    best = json.loads(capfd.readouterr().out)[0]
    want = search(args=args, devices=16, machine=H100)[0].plan.seconds
    assert best["plan"]["time"]["seconds"] == pytest.approx(want, rel=0.02)
    assert "Candidates" in page.read_text()
    assert main([*command, "h1000"]) == 1
    assert "--machine: error: there is no machine 'h1000'" in capfd.readouterr().err
