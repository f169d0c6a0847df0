"""The habits of `jax.jit` that `dtensor.jit` has: keywords, nesting, and meshes it is not given."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_allclose, assert_array_equal

import dtensor

MESH = {"x": 2, "y": 4}
AUTO = jax.make_mesh((2, 4), ("x", "y"), axis_types=(AxisType.Auto,) * 2)
EXPLICIT = jax.make_mesh((2, 4), ("x", "y"))
X = np.arange(64, dtype=np.float32).reshape(8, 8)


def put(x, *spec, mesh=AUTO):
    return jax.device_put(x, NamedSharding(mesh, P(*spec)))


def block(array):
    return array.shard(0).shape


def double(x):
    return x + x


def scaled(x, scale=1.0, *, train=False):
    return x * scale if train else x


def test_keywords():
    step = dtensor.jit(scaled, mesh=MESH, in_shardings=P("x"), static_argnames="train")
    assert_array_equal(step(X, train=True, scale=3.0), 3 * X)
    assert_array_equal(step(X, scale=3.0), X)
    step.check(X, train=True, scale=3.0)

    args, kwargs = step.place(X, train=True, scale=3.0)
    assert (block(args[0]), kwargs["train"]) == ((4, 8), True)
    assert step.plan(*args, **kwargs) is step.plan(X, scale=2.0, train=True)
    assert step.plan(*args, **kwargs).in_shardings == ((P("x", None),), {"scale": P()})


@pytest.mark.parametrize("setting", [{"static_argnums": 1}, {"static_argnames": ["axis"]}])
def test_a_static_parameter_may_come_by_position_by_keyword_or_not_at_all(setting):
    step = dtensor.jit(lambda x, axis=0: x.sum(axis), mesh=MESH, **setting)
    assert_array_equal(step(X, 1), X.sum(1))
    assert_array_equal(step(axis=1, x=X), X.sum(1))
    assert_array_equal(step(X), X.sum(0))


@pytest.mark.parametrize("setting", [{"donate_argnums": 1}, {"donate_argnames": "a"}])
def test_a_donated_parameter_may_come_either_way(setting):
    step = dtensor.jit(lambda z, a: z + a, mesh=MESH, out_shardings=P("x"), **setting)
    for call in (step, lambda z, a: step(z=z, a=a)):
        z, a = step(X, X), step(X, X)
        assert_array_equal(call(z, a), 4 * X)
        assert (z.is_deleted(), a.is_deleted()) == (False, True)


@pytest.mark.parametrize(
    ("settings", "kwargs", "message"),
    [
        ({"static_argnames": "trian"}, {}, "^static_argnames: the function has no keyword 'trian'"),
        ({"donate_argnames": 0}, {}, "^donate_argnames: expected a name or a sequence of names"),
        ({"static_argnames": "train"}, {"train": []}, r"^kwargs\['train'\]: a static argument"),
        ({}, {"scale": "big"}, r"^kwargs\['scale'\]: .*not a valid JAX type"),
        (
            {"static_argnames": "scale", "donate_argnames": "scale"},
            {"scale": 1.0},
            "^donate_argnames: argument 'scale' is static",
        ),
    ],
)
def test_bad_keywords(settings, kwargs, message):
    with pytest.raises(dtensor.Error, match=message):
        dtensor.jit(scaled, **settings)(X, **kwargs)


def test_only_a_method_is_bound():
    class Model:
        plain = dtensor.jit(double)

        @functools.partial(dtensor.jit, static_argnums=0)
        def apply(self, x):
            return x + x

    assert_array_equal(Model().apply(X), Model().plain(X))


@pytest.mark.parametrize("mesh", [AUTO, EXPLICIT], ids=["auto", "explicit"])
def test_mesh_and_shardings_come_from_the_arguments(mesh):
    step = dtensor.jit(jnp.matmul)
    product = step(put(X, "x", mesh=mesh), put(X, None, "y", mesh=mesh))
    assert_array_equal(product, X @ X)
    assert block(product) == (4, 2)

    shape = jax.ShapeDtypeStruct(X.shape, X.dtype, sharding=NamedSharding(mesh, P("y")))
    assert step.plan(shape, X).in_shardings[0] == P("y", None)
    assert step.plan(X, X).flops == 2 * 8**3


def test_our_own_arrays_keep_their_mesh_and_layout():
    mesh = dtensor.Mesh({"a b": 2, "y": 2}, devices=[3, 1, 2, 0], kind="cpu", name="stage, 1")
    first = dtensor.jit(double, mesh=mesh, out_shardings=P(None, ("y", "a b")))(X)
    step = dtensor.jit(double)
    second = step(first)
    assert_array_equal(second, 4 * X)
    assert (second.layout, step.last_bytes_sent) == (first.layout, 0)


@pytest.mark.parametrize("mesh", [MESH, {"x": 8, "y": 1}])
def test_placed_arguments_use_the_plan_that_placed_them(mesh):
    step = dtensor.jit(jnp.add, mesh=mesh, out_shardings=P("x", "y"))
    a, b = step.place(X, X)
    assert step.plan(a, b) is step.plan(a, X) is step.plan(X, X)


@pytest.mark.filterwarnings("ignore::dtensor.PlacementWarning")
def test_what_is_given_outright_wins():
    assert block(dtensor.jit(double, mesh=MESH, in_shardings=P("y"))(put(X, "x"))) == (2, 8)

    step = dtensor.jit(double, mesh={"x": 4})
    for foreign in (put(X, "x"), dtensor.jit(double, mesh=MESH, in_shardings=P("x"))(X / 2)):
        assert_array_equal(step(foreign), 2 * X)
        assert step.plan(foreign) is step.plan(X)

    named = dtensor.jit(double, in_shardings=dtensor.Layout({"z": 4}, P("z")))
    with jax.set_mesh(AUTO):
        assert block(named(put(X, "x"))) == (2, 8)


def test_the_mesh_that_jax_has_set():
    step = dtensor.jit(lambda x: jax.lax.with_sharding_constraint(x + x, P("y")), in_shardings=P())
    with jax.set_mesh(AUTO):
        assert block(step(X)) == (2, 8)
    with jax.set_mesh(jax.make_mesh((8,), ("y",), axis_types=(AxisType.Auto,))):
        assert block(step(X)) == (1, 8)


def test_explicit_axes_with_results_fed_back():
    @dtensor.jit
    def step(x, w):
        assert jax.typeof(x).sharding.spec == P("x", "y")
        return jax.sharding.reshard(jnp.matmul(x, w, out_sharding=P("x", None)), P("x", "y"))

    with jax.set_mesh(EXPLICIT):
        x, w = put(X, "x", "y", mesh=EXPLICIT), put(np.eye(8, dtype=np.float32), "y", mesh=EXPLICIT)
        result = step(step(x, w), w)
        assert step.plan(result, w) is step.plan(x, w)
    assert_array_equal(result, X)


def test_traces_again_when_the_configuration_changes():
    def draw(key):
        return jax.random.bits(key, (8,))

    step, key = dtensor.jit(draw, mesh=MESH, out_shardings=P("x")), jax.random.key(0)
    for is_partitionable in (True, False):
        with jax.threefry_partitionable(is_partitionable):
            assert_array_equal(step(key), draw(key))


@pytest.mark.parametrize(("target", "added"), [("cpu", 1), ("cuda-emulated", 2)])
def test_takes_the_branch_of_its_target(target, added):
    def fn(x):
        return jax.lax.platform_dependent(x, cpu=lambda v: v + 1, default=lambda v: v + 2)

    assert_array_equal(dtensor.jit(fn, mesh=MESH, in_shardings=P("x"), target=target)(X), X + added)


def test_a_target_with_no_branch():
    step = dtensor.jit(lambda x: jax.lax.platform_dependent(x, cuda=double))
    with pytest.raises(dtensor.Error, match="platform_dependent has no branch for cpu"):
        step(X)


def test_is_inlined_under_transformations():
    def energy(x, power):
        return jnp.sum(jax.lax.with_sharding_constraint(x, P("x")) ** power)

    inner = dtensor.jit(energy, mesh=MESH, in_shardings=P("x"), static_argnames="power")
    assert_allclose(jax.grad(inner)(X, power=2), 2 * X)
    assert_allclose(jax.vmap(lambda row: inner(row, 2))(X), (X * X).sum(1))
    assert_allclose(jax.jit(inner, static_argnums=1)(X, 1), X.sum())
    assert jax.eval_shape(lambda x: inner(x, 1), X).shape == ()
    assert_allclose(dtensor.jit(jax.grad(lambda x: inner(x, 2)), mesh=MESH)(X), 2 * X)


def test_nested_shardings_are_constraints_on_the_same_mesh_only():
    inner = dtensor.jit(double, mesh=MESH, out_shardings=P(None, "y"))
    assert block(dtensor.jit(lambda x: inner(x) + 1, mesh=MESH)(X)) == (8, 2)
    assert_array_equal(dtensor.jit(lambda x: inner(x) + x, mesh={"z": 2})(X), 3 * X)


def test_the_shardings_of_a_plan():
    def fn(scale, state):
        return {"w": state["w"] * scale, "keys": jax.vmap(jax.random.split)(state["keys"])}

    state = {"w": X, "keys": jax.random.split(jax.random.key(0), 2)}
    step = dtensor.jit(fn, mesh=MESH, in_shardings=P("x"), static_argnums=0)
    plan = step.plan(2, state)
    assert plan.in_shardings == ({"w": P("x", None), "keys": P("x")},)
    assert plan.out_shardings == {"w": P("x", None), "keys": P("x", None)}
    assert "func.func" in plan.stablehlo
    assert dtensor.jit(double).plan(X).out_shardings == P(None, None)


def test_a_layout_that_no_spec_describes():
    plan = dtensor.jit(lambda x: x.reshape(2, 32), mesh={"x": 8}, in_shardings=P("x")).plan(X)
    with pytest.raises(dtensor.Error, match=r"^result: no PartitionSpec describes the layout"):
        _ = plan.out_shardings

    layouts = dtensor.Layout({"x": 2}, P("x")), dtensor.Layout({"y": 4}, P("y"))
    plan = dtensor.jit(double, in_shardings=layouts[0], out_shardings=layouts[1]).plan(X)
    with pytest.raises(dtensor.Error, match="this plan has several"):
        _ = plan.in_shardings
