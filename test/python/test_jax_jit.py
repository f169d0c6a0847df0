"""`dtensor.jax.jit` in place of `jax.jit`: where shardings come from, and what a call does."""

import functools
import gc
import inspect
import logging
import re
import warnings
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental.layout import Format, Layout
from jax.sharding import AbstractMesh, AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_allclose, assert_array_equal

import dtensor
from cases.drop_in import CASES
from dtensor.jax import jit

AUTO, EXPLICIT = AxisType.Auto, AxisType.Explicit
X = np.arange(64, dtype=np.float32).reshape(8, 8)
COLLECTIVE = re.compile(r" (all-\w+(?:-all)?|reduce-scatter|collective-permute)(?:-start)?\(")


def mesh_of(order=range(8), types=(AUTO, AUTO), **axes):
    axes = axes or {"x": 2, "y": 4}
    devices = np.array(jax.devices())[list(order)].reshape(*axes.values())
    return Mesh(devices, tuple(axes), axis_types=types[: len(axes)])


MESH = mesh_of()


def on(*spec, mesh=MESH):
    return NamedSharding(mesh, P(*spec))


def put(x, *spec, mesh=MESH):
    return jax.device_put(x, on(*spec, mesh=mesh))


def double(x):
    return x + x


def assert_holds(array, want, sharding):
    """Checks the layout, and the block of every device."""
    assert array.sharding.is_equivalent_to(sharding, array.ndim), array.sharding
    for shard in array.addressable_shards:
        assert_array_equal(shard.data, want[shard.index])


def assert_runs_its_plan(step, *args):
    """Checks that XLA takes the plan's layouts, and adds no kind of collective to it."""
    plan, compiled = step.plan(*args), step.lower(*args).compile()
    planned = {each.kind.replace("_", "-") for each in plan.collectives}
    assert set(COLLECTIVE.findall(compiled.as_text())) == planned
    specs = jax.tree.leaves((plan.in_shardings, plan.out_shardings))
    actual = jax.tree.leaves((compiled.input_shardings, compiled.output_shardings))
    for spec, sharding in zip(specs, actual, strict=True):
        assert sharding.is_equivalent_to(NamedSharding(MESH, spec), len(spec))


@pytest.fixture
def partitions(monkeypatch):
    """The global programs that have been partitioned."""
    seen, partition = [], dtensor.compiler.partition
    monkeypatch.setattr(
        dtensor.compiler, "partition", lambda *args: seen.append(args) or partition(*args)
    )
    return seen


@pytest.mark.parametrize("name", CASES)
def test_habit(name):
    got, want = (jax.tree.flatten(CASES[name](each)) for each in (jit, jax.jit))
    assert got[1] == want[1]
    for ours, theirs in zip(got[0], want[0], strict=True):
        assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5, strict=True)


def test_takes_every_argument_of_jax_jit():
    assert set(inspect.signature(jax.jit).parameters) <= set(inspect.signature(jit).parameters)
    step = jit(inline=True)(double)
    assert (step.__name__, inspect.signature(step)) == ("double", inspect.signature(double))


@pytest.mark.parametrize("order", [range(8), [5, 2, 7, 0, 3, 6, 1, 4]], ids=["plain", "permuted"])
@pytest.mark.parametrize("source", ["in_shardings", "specs", "arguments", "shapes"])
def test_sources_of_shardings(source, order):
    def fn(a, b):
        return a @ b + jnp.arange(8.0)[:, None]

    mesh = mesh_of(order)
    shardings, out = (on("x", "y", mesh=mesh), on("y", mesh=mesh)), on("y", "x", mesh=mesh)
    if source == "in_shardings":
        result = jit(fn, in_shardings=shardings, out_shardings=out)(X, X)
    elif source == "specs":
        with jax.set_mesh(mesh):
            result = jit(fn, in_shardings=(P("x", "y"), P("y")), out_shardings=out.spec)(X, X)
    elif source == "arguments":
        result = jit(fn, out_shardings=out)(*jax.device_put((X, X), shardings))
    else:
        shapes = [jax.ShapeDtypeStruct(X.shape, X.dtype, sharding=each) for each in shardings]
        result = jit(fn, out_shardings=out).lower(*shapes).compile()(X, X)
    assert_holds(result, np.asarray(fn(X, X)), out)


def test_the_mesh_of_a_constraint_serves():
    step = jit(lambda x: jax.lax.with_sharding_constraint(x + x, on(None, "y")))
    assert_holds(step(X), 2 * X, on(None, "y"))


def test_one_device():
    step = jit(lambda x, n: (x @ x, n + 1))
    product, count = step(X, 1)
    assert_array_equal(product, X @ X)
    assert (count.weak_type, product.committed, step.plan(X, 1).bytes_sent) == (True, False, 0)
    device = jax.devices()[3]
    assert step(jax.device_put(X, device), 1)[0].devices() == {device}
    lone = mesh_of([5], x=1)
    assert step(put(X, "x", mesh=lone), 1)[0].devices() == {jax.devices()[5]}


@pytest.mark.parametrize("is_set", [True, False], ids=["set_mesh", "arguments"])
@pytest.mark.parametrize("types", [(EXPLICIT, EXPLICIT), (EXPLICIT, AUTO)], ids=["all", "mixed"])
def test_results_have_their_explicit_types(types, is_set):
    def fn(x, w):
        return x @ w, x.sum(0), w

    mesh = mesh_of(types=types)
    args = put(X, "x", mesh=mesh), put(X, None, "y", mesh=mesh)
    with jax.set_mesh(mesh if is_set else None):
        for got, want in zip(jit(fn)(*args), jax.jit(fn)(*args), strict=True):
            assert_array_equal(got, want)
            assert jax.typeof(got) == jax.typeof(want)


def test_an_argument_on_another_mesh_over_the_same_devices():
    flat = put(X, "z", mesh=mesh_of(z=8))
    step = jit(lambda a, b: a + b)
    assert_array_equal(step(flat, put(X, "x", "y")), 2 * X)
    assert step.plan(flat, put(X, "x", "y")).in_shardings == (P(("x", "y"), None), P("x", "y"))
    assert_runs_its_plan(step, flat, put(X, "x", "y"))

    assert_array_equal(step(put(X, "x", "y"), put(X, "p", mesh=mesh_of(p=4, q=2))), 2 * X)


def test_constraints_on_two_meshes():
    def fn(x):
        x = jax.lax.with_sharding_constraint(x, on("x"))
        return jax.lax.with_sharding_constraint(x, on("x", mesh=mesh_of(x=4, y=2)))

    assert_array_equal(jit(fn)(X), X)


def test_a_copy_must_stay_on_the_mesh():
    def copy_to(mesh):
        return jit(lambda x: dtensor.copy_to_mesh(x, dtensor.Layout(mesh, P("y"))))

    assert_holds(copy_to(MESH)(put(X, "x")), X, on("y"))
    with pytest.raises(dtensor.Error, match="XLA runs a step on one mesh"):
        copy_to({"y": 2})(put(X, "x"))


def test_open_layouts_are_those_of_the_plan():
    step = jit(lambda x, w, odd: (jnp.tanh(x @ w), x.reshape(2, 32), x[:3] * odd))
    assert_runs_its_plan(step, put(X, ("x", "y")), X, X[:3])
    assert_runs_its_plan(jit(jnp.matmul), put(X, "x", "y"), X)


def test_keys_weak_types_and_closures():
    table, placed = X.astype(np.uint8), put(X, "y")

    def fn(keys, key, scale, x):
        noise = jax.vmap(lambda each: jax.random.bits(each, (8,), np.uint8))(keys)
        return (
            jax.random.split(key),
            jax.vmap(jax.random.split)(keys),
            noise + table,
            scale * 2,
            (x * scale + placed.astype(x.dtype)),
        )

    keys = put(jax.random.split(jax.random.key(1), 8), "y")
    args = keys, jax.random.key(2), 2.0, put(X.astype(jnp.bfloat16), "x")
    for got, want in zip(jit(fn)(*args), jax.jit(fn)(*args), strict=True):
        assert (got.dtype, got.shape, got.aval.weak_type) == (
            want.dtype,
            want.shape,
            want.aval.weak_type,
        )
        assert (got == want).all()


def test_unused_arguments():
    def fn(unused, x):
        return x + x

    elsewhere = jax.device_put(X, jax.devices()[1])
    assert_array_equal(jit(fn)(elsewhere, put(X, "x")), 2 * X)
    assert jit(fn).plan(X, put(X, "x")).in_shardings == (None, P("x", None))
    kept = jit(fn, keep_unused=True)
    assert kept.plan(put(X, "y"), put(X, "x")).in_shardings == (P("y", None), P("x", None))
    assert_array_equal(kept(put(X, "y"), put(X, "x")), 2 * X)


def test_no_arguments_or_no_results():
    assert_holds(jit(lambda: jnp.arange(8), out_shardings=on("y"))(), np.arange(8), on("y"))
    step = jit(lambda x: None)
    assert step(X) is None
    with pytest.raises(dtensor.Error, match="returns no arrays"):
        step.plan(X)


def train(params, momenta, x):
    """A step of scanned layers in mixed precision, which returns its state in another order."""

    def loss(params):
        def layer(h, w):
            return jnp.tanh(h @ w.astype(jnp.bfloat16)), None

        hidden, _ = jax.lax.scan(layer, x.astype(jnp.bfloat16), params["w"])
        return jnp.mean((hidden.astype(jnp.float32) + params["b"]) ** 2)

    value, grads = jax.value_and_grad(loss)(params)
    mu = jax.tree.map(lambda m, g: 0.9 * m + g, momenta["mu"], grads)
    return value, {"mu": mu}, jax.tree.map(lambda p, m: p - 0.1 * m, params, mu)


def test_a_training_loop_compiles_once_and_reuses_its_memory(partitions, caplog):
    def run(step):
        w = np.random.default_rng(0).standard_normal((3, 8, 8), np.float32) / 4
        params = {"w": put(w), "b": put(X[0] / 8)}
        momenta = {"mu": {"w": put(0 * w, None, "x", "y"), "b": put(0 * X[0], "y")}}
        x = put(X / 64, "x")
        for _ in range(3):
            old = jax.tree.leaves((params, momenta))
            value, momenta, params = step(params, momenta, x)
            assert step is not ours or all(leaf.is_deleted() for leaf in old)
        return value, momenta, params

    ours = jit(train, donate_argnames=("params", "momenta"))
    want = run(jax.jit(train))
    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        got = run(ours)
    assert len(partitions) == caplog.text.count("Finished XLA compilation of jit(train)") == 1
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=0.02), got, want)

    state = got[2], got[1]
    memory = ours.lower(*state, put(X, "x")).compile().memory_analysis()
    held = sum(leaf.addressable_shards[0].data.nbytes for leaf in jax.tree.leaves(state))
    assert memory.alias_size_in_bytes == held


def test_a_donated_argument_and_its_replacement_have_one_layout():
    def specs(x, **settings):
        plan = jit(lambda x, y: x.T * y[:, :1], donate_argnums=0, **settings).plan(x, put(X, "x"))
        return plan.in_shardings[0], plan.out_shardings

    assert specs(put(X, "y")) == (P("y", None), P("y", None))
    argument, result = specs(X)
    assert argument == result
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        assert specs(put(X, "y"), out_shardings=on("x")) == (P("y", None), P("x", None))


def test_a_plan_is_the_one_that_runs(partitions):
    step, x = jit(lambda x: x.T @ x), put(X, "y")
    plan = step.plan(jax.ShapeDtypeStruct(X.shape, X.dtype, sharding=x.sharding))
    assert_array_equal(step(x), X.T @ X)
    assert step.plan(x) is plan
    assert len(partitions) == 1
    step.clear_cache()
    assert step.plan(x) is not plan


def test_steps_of_one_function_share_a_plan(partitions):
    def scale(x, by):
        return x * by

    x = put(X, "y")
    for _ in range(3):
        assert_array_equal(jit(scale)(x, 2), 2 * X)
    assert len(partitions) == 1
    assert_array_equal(jit(scale, static_argnames="by")(x, 3), 3 * X)
    assert_holds(jit(scale, out_shardings=on("x"))(x, 2), 2 * X, on("x"))
    with pytest.raises(dtensor.Error, match="memory"):
        jit(scale, memory_limit=1)(x, 2)


def test_caches_do_not_keep_a_function_alive():
    def fn(x):
        return x + 1

    jit(fn)(put(X, "y"))
    traced, reference = jit(fn).trace(put(X, "x")), weakref.ref(fn)
    del fn
    gc.collect()
    assert reference() is None
    assert_array_equal(traced.lower().compile()(X), X + 1)


def test_a_partial_has_the_name_and_the_parameters_of_its_function():
    def shift(by, x, times):
        return x + by * times

    step = jit(functools.partial(shift, 1), static_argnames="times")
    assert step.lower(X, 2).as_text().startswith("module @jit_shift ")
    assert_array_equal(step(X, 2), X + 2)


@pytest.mark.parametrize("is_method", [False, True])
def test_an_object_has_the_parameters_of_its_method(is_method):
    class Model:
        def __call__(self, x, rows):
            return x[:rows]

    step = jit(Model().__call__ if is_method else Model(), static_argnames="rows")
    assert_array_equal(step(put(X, "y"), 4), X[:4])


def test_a_call_of_an_export():
    exported = jax.export.export(jax.jit(double))(X)
    assert_array_equal(jit(exported.call)(put(X, "y")), 2 * X)


@pytest.mark.parametrize("kind", [AUTO, EXPLICIT])
def test_plans_for_an_abstract_mesh(kind):
    mesh = AbstractMesh((64, 4), ("x", "y"), axis_types=(kind, kind))
    shape = jax.ShapeDtypeStruct((1 << 20, 256), np.float32, sharding=on("x", mesh=mesh))
    plan = jit(lambda x: x.sum()).plan(shape)
    assert (plan.in_shardings, plan.out_shardings) == ((P("x", None),), P())
    assert "all_reduce" in plan.stablehlo


def test_a_plan_serves_plain_jax():
    def fn(params, x):
        return {"y": x @ params["w"]}

    plan = jit(fn).plan({"w": put(X, None, "y")}, put(X, "x"))
    with jax.set_mesh(MESH):
        step = jax.jit(fn, in_shardings=plan.in_shardings, out_shardings=plan.out_shardings)
        assert_holds(step({"w": X}, X)["y"], X @ X, on("x", "y"))


def test_only_the_outermost_jit_partitions(partitions):
    inner = jit(lambda x: jnp.sum(x * x), in_shardings=on("y"))
    assert_holds(jit(jax.grad(inner))(X), 2 * X, on("y"))
    assert len(partitions) == 1
    assert_array_equal(jax.jit(inner)(X), np.sum(X * X))
    assert len(partitions) == 1
    assert_array_equal(dtensor.jit(inner, mesh=MESH)(X), np.sum(X * X))
    assert len(partitions) == 2

    ours = dtensor.jit(double, mesh=MESH, out_shardings=P(None, "y"))
    with jax.set_mesh(MESH):
        assert_holds(jit(ours)(X), 2 * X, on(None, "y"))


def test_settings_of_the_partitioner():
    def plan(**settings):
        return jit(lambda x: jnp.tanh(x).sum(0), out_shardings=on(), **settings).plan(put(X, "y"))

    assert plan(options={"solve": False}).lower_bound is None is not plan().lower_bound
    assert plan(machine=dtensor.Machine(1e12, 1e9)).lower_bound is None
    for settings, message in [
        ({"max_bytes": 1}, "bytes"),
        ({"memory_limit": 1}, "memory"),
        ({"machine": dtensor.Machine(1e12, {"z": 1e9})}, "unknown axis 'z'"),
        ({"options": {"even_signature": False}}, "also given as a setting"),
    ]:
        with pytest.raises(dtensor.Error, match=message):
            plan(**settings)


def test_our_own_buffers_are_planned_only_on_request(partitions):
    jit(double, memory_limit=1e6).plan(put(X, "y"))
    jit(double, memory_limit=1e6, options={"confirm_memory": True}).plan(put(X, "y"))
    assert [re.findall(r"confirm-memory=(\w+)", options) for _, options in partitions] == [
        ["false"],
        ["true"],
    ]


def test_settings_of_xla():
    transposed = Format(Layout(major_to_minor=(1, 0)), on("x"))
    result = jit(double, out_shardings=transposed)(put(X, "x"))
    assert result.format.layout.major_to_minor == (1, 0)
    assert_array_equal(jit(double)(result), 4 * X)
    with pytest.raises(jax.errors.JaxRuntimeError, match="no_such_option"):
        jit(double, compiler_options={"no_such_option": True})(X)


def test_what_a_plan_cannot_do_is_refused():
    with pytest.raises(dtensor.Error, match="takes no other memory kind"):
        jit(double, out_shardings=on("x").with_memory_kind("pinned_host"))(X)
    with pytest.raises(dtensor.Error, match=r"cannot take or close over a jax\.Ref"):
        jit(lambda ref: ref[...] + 1)(jax.new_ref(jnp.ones(8)))
    with pytest.raises(dtensor.Error, match="no sharding to inspect"):
        jit(lambda x: jax.debug.inspect_array_sharding(x, callback=print))(X)

    mesh = mesh_of(types=(EXPLICIT, EXPLICIT))
    step = jit(lambda x: jnp.einsum("ab,ac->bc", x, x, out_sharding=P(unreduced={"x"})))
    with jax.set_mesh(mesh), pytest.raises(dtensor.Error, match=r"^result: .* unreduced axes"):
        step(put(X, "x", mesh=mesh))


def test_a_warning_comes_from_the_line_that_it_is_about():
    step = jit(jax.named_call(lambda x: jnp.sort(x)))
    with pytest.warns(dtensor.GatherWarning) as caught:
        step(put(np.arange(1024.0), "y"))
    assert [warning.filename for warning in caught] == [__file__]


def test_xla_knows_the_source_line_and_the_scope_of_an_op():
    def model(x):
        with jax.named_scope("attention"):
            return jnp.tanh(x @ x)

    text = jit(model).lower(put(X, "x")).compile().as_text()
    assert 'op_name="jit(model)/attention/tanh"' in text
    assert __file__ in text
    assert f" line={model.__code__.co_firstlineno + 2} " in text


def test_an_all_to_all_of_transposed_pieces_compiles_on_the_cpu():
    def join(a, b):
        return jnp.concatenate([a.transpose(1, 0, 2), b], 2)

    def exchange(a, b):
        return jax.lax.all_to_all(join(a, b), "x", 2, 0, tiled=True)

    a = np.arange(16**3, dtype=np.float32).reshape(16, 16, 16)
    specs = {"in_specs": (P(None, "x"), P("x")), "out_specs": P(None, None, "x")}
    assert_array_equal(jit(jax.shard_map(exchange, mesh=MESH, **specs))(a, -a), join(a, -a))


def test_a_plan_that_ignores_an_abstract_mesh_says_so():
    ignored = pytest.warns(dtensor.CompileWarning, match="this plan is for one device")
    with jax.sharding.use_abstract_mesh(MESH.abstract_mesh), ignored:
        jit(double).plan(jax.ShapeDtypeStruct((8,), jnp.float32))
