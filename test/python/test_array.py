"""`dtensor.Array`: reading it, feeding it back, donating it, and using it as any other array."""

import copy
import operator
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_array_equal

import dtensor

MESH = {"x": 2, "y": 4}
X = np.arange(64, dtype=np.float32).reshape(8, 8)


def increment(spec, mesh=MESH, **settings):
    return dtensor.jit(
        lambda x: x + 1, mesh=mesh, in_shardings=spec, out_shardings=spec, **settings
    )


def ours(tree, spec=P()):
    return dtensor.jit(lambda x: x, mesh=MESH, in_shardings=spec, out_shardings=spec)(tree)


def assert_same(got, want):
    """Compares two pytrees in their values, and in the Python and JAX types of their leaves."""
    assert jax.tree.structure(got) == jax.tree.structure(want)
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        assert type(a) is type(b)
        assert getattr(a, "weak_type", None) == getattr(b, "weak_type", None)
        assert_array_equal(a, b, strict=True)


def test_describes_the_global_value():
    array = increment(P("x", "y"))(X)
    assert isinstance(array, dtensor.Array)
    assert (array.shape, array.dtype, array.ndim, array.size) == ((8, 8), np.float32, 2, 64)
    assert "[x, y]" in array.layout
    assert repr(array) == f"dtensor.Array(float32[8,8], layout={array.layout})"


def test_gathers_to_another_type_but_never_without_a_copy():
    array = increment(P("x"))(X)
    assert_array_equal(np.asarray(array, np.int64), (X + 1).astype(np.int64), strict=True)
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(array, copy=False)


def test_shards_are_in_device_order():
    shards = increment(P("y"))(X).shards()
    assert_array_equal(shards, np.split(X + 1, 4) * 2)


def test_uneven_shards_are_padded():
    shards = increment(P("y"), mesh={"y": 4})(X[0, :5]).shards()
    assert [shard.shape for shard in shards] == [(2,)] * 4
    assert_array_equal(np.concatenate(shards)[:5], X[0, :5] + 1)


def test_converts_to_python_scalars():
    scalar = increment(P())(1.5)
    assert (float(scalar), int(scalar), bool(scalar), scalar.item()) == (2.5, 2, True, 2.5)
    assert f"{scalar:.2f}" == "2.50"
    assert repr(scalar).startswith("dtensor.Array(float32[], 2.5, ")


def test_many_elements_are_no_scalar():
    with pytest.raises(dtensor.Error, match=r"one element .* not float32\[8,8\]"):
        float(increment(P())(X))


def test_placed_arguments_can_be_used_many_times():
    step = increment(P("x", "y"))
    (placed,) = step.place(X)
    assert_array_equal(step(placed), X + 1)
    assert_array_equal(step(placed), X + 1)
    assert_array_equal(placed, X)


def test_placing_copies_the_host_array():
    x = X.copy()
    (placed,) = increment(P()).place(x)
    x[:] = 0
    assert_array_equal(placed, X)


def test_later_calls_leave_earlier_results_alone():
    step = increment(P("x", "y"))
    first = step(X)
    third = step(step(first))
    assert_array_equal(first, X + 1)
    assert_array_equal(third, X + 3)


@pytest.mark.filterwarnings("error::dtensor.PlacementWarning")
def test_feeds_another_step_in_its_own_layout():
    array = increment(P("x", "y"))(X)
    assert_array_equal(increment(P("x", "y"))(array), X + 2)
    assert_array_equal(increment(None)(array), X + 2)
    assert_array_equal(increment(P("y"))(np.asarray(array)), X + 2)


@pytest.mark.parametrize("use", ["__call__", "place", "check"])
@pytest.mark.parametrize(("axis", "mesh"), [("y", MESH), ("z", {"z": 3})], ids=str)
def test_another_layout_is_reached_through_the_host_with_a_warning(axis, mesh, use):
    message = rf"^args\[0\] .* \[x, y\] on .* as \[{axis}, _\] on .* the host\. .*out_shardings"
    with pytest.warns(dtensor.PlacementWarning, match=message) as caught:
        result = getattr(increment(P(axis), mesh), use)(increment(P("x", "y"))(X))
    assert [warning.filename for warning in caught] == [__file__]
    if use == "__call__":
        assert_array_equal(result, X + 2)


def test_one_warning_covers_all_the_arguments_of_a_call():
    tree = ours({"a": X, "b": X, "c": X})
    with pytest.warns(dtensor.PlacementWarning, match=r"^args\[0\]\['a'\] .* 2 more") as caught:
        ours(tree, P("x"))
    assert len(caught) == 1


def test_a_step_that_xla_runs_takes_it_through_the_host_with_a_warning():
    with pytest.warns(dtensor.PlacementWarning, match=r"^kwargs\['x'\] .*device_put") as caught:
        assert_array_equal(dtensor.jax.jit(lambda x: x + 1)(x=ours(X, P("x"))), X + 1)
    assert [warning.filename for warning in caught] == [__file__]


def test_pickles_hold_public_names():
    assert {getattr(dtensor, name).__module__ for name in dtensor.__all__} == {"dtensor"}
    assert b"native" not in pickle.dumps((dtensor.Array, ours(X)))
    layout = dtensor.Layout(MESH, P("x"))
    assert pickle.loads(pickle.dumps(layout)) == layout


def test_a_donated_array_cannot_be_used_again():
    step = increment(P("x"), donate_argnums=0)
    (placed,) = step.place(X)
    assert not placed.is_deleted()
    assert_array_equal(step(step(placed)), X + 2)

    assert placed.is_deleted()
    assert repr(placed) == "dtensor.Array(float32[8,8], donated)"
    with pytest.raises(dtensor.Error, match=r"args\[0\]: .* donated to an earlier call"):
        step(placed)
    for read in (np.asarray, dtensor.Array.shards):
        with pytest.raises(dtensor.Error, match="donated to an earlier call"):
            read(placed)


def test_donation_leaves_a_host_array_alone():
    x = X.copy()
    increment(P(), donate_argnums=0)(x)
    assert_array_equal(x, X)


@pytest.mark.parametrize("donated", [0, 1, (0, 1)], ids=str)
def test_one_array_passed_twice_and_donated(donated):
    step = dtensor.jit(
        lambda a, b: (a + b.T, b * 2), mesh=MESH, in_shardings=P(), donate_argnums=donated
    )
    placed, _ = step.place(X, X)
    total, doubled = step(placed, placed)
    assert_array_equal(total, X + X.T)
    assert_array_equal(doubled, X * 2)
    assert_array_equal(placed, X)


USES = {
    "ufunc": jnp.sin,
    "reduction": lambda a: jnp.sum(a, axis=0),
    "asarray": jnp.asarray,
    "array of a list": lambda a: jnp.array([a, a]),
    "concatenate": lambda a: jnp.concatenate([a, a]),
    "einsum": lambda a: jnp.einsum("ij,jk", a, a),
    "where": lambda a: jnp.where(a > 9, a, 0),
    "zeros_like": jnp.zeros_like,
    "linalg": jnp.linalg.norm,
    "nn": jax.nn.softmax,
    "lax": lambda a: (jax.lax.add(a, a), jax.lax.convert_element_type(a, int)),
    "scan": lambda a: jax.lax.scan(lambda total, row: (total + row, total), X[0], a),
    "jit": jax.jit(lambda a: a + 1),
    "jit of the identity": jax.jit(lambda a: a),
    "closure": lambda a: jax.jit(lambda i: a[i] + i * a + a.sum())(2),
    "closure as a result": lambda a: jax.jit(lambda: a)(),
    "grad": jax.grad(lambda a: (a * a).sum()),
    "vmap": jax.vmap(jnp.sum),
    "device_put": jax.device_put,
    "device_put to a device": lambda a: jax.device_put(a, jax.devices()[1]),
    "device_get": jax.device_get,
    "unary": lambda a: (-a, +a, abs(a), ~(a > 9), round(a / 7, 1)),
    "index": lambda a: (a[1], a[-1, 2], a[::2, None], a[X > 9], a[np.array([3, 1])]),
    "at": lambda a: a.at[0].set(7),
    "iteration": lambda a: (len(a), list(a), list(reversed(a))),
    "methods": lambda a: (a.sum(), a.mean(axis=1), a.astype(jnp.bfloat16), a.reshape(4, -1)),
    "properties": lambda a: (a.T, a.mT, a.real, a.nbytes, a.itemsize),
    "python values": lambda a: (a.tolist(), a.tobytes(), a.item(9), a.item(1, 2)),
    "dlpack": np.from_dlpack,
    "pickle": lambda a: pickle.loads(pickle.dumps(a)),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_acts_as_a_jax_array_of_the_same_value(use):
    assert_same(use(ours(X, P("x", "y"))), use(jnp.asarray(X)))


def test_jax_can_split_it_over_devices_of_its_own():
    mesh = jax.make_mesh((8,), ("d",))
    sharding = jax.NamedSharding(mesh, P("d"))
    array = ours(X, P("x", "y"))
    for got in jax.device_put(array, sharding), jax.jit(jnp.abs, in_shardings=sharding)(array):
        assert got.sharding.is_equivalent_to(sharding, 2)
        assert_array_equal(got, X)
    with jax.set_mesh(mesh):
        assert_array_equal(array + jax.device_put(X, sharding), 2 * X)
        assert_array_equal(jnp.negative(array), -X)


@pytest.mark.parametrize(
    "op",
    [
        divmod,
        *operator.attrgetter("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")(operator),
        *operator.attrgetter("and_", "or_", "xor", "lshift", "rshift")(operator),
        *operator.attrgetter("eq", "ne", "lt", "le", "gt", "ge")(operator),
    ],
    ids=lambda op: op.__name__,
)
def test_operators_are_jaxs_unless_the_other_operand_is_numpys(op):
    x, y = np.array([[1, 2, 3, 4], [4, 2, 1, 3]], np.int32)
    array = ours(x, P("y"))
    for other in 3, jnp.asarray(y), y.astype(np.int64), np.int64(3):
        like = x if isinstance(other, np.ndarray | np.generic) else jnp.asarray(x)
        assert_same(op(array, other), op(like, other))
        assert_same(op(other, array), op(other, like))
    assert_same(op(array, ours(y)), op(jnp.asarray(x), jnp.asarray(y)))


def test_multiplies_matrices():
    array = ours(X, P("x", "y"))
    assert_array_equal([array @ X.T, array @ ours(X.T)], [X @ X.T] * 2)
    assert_array_equal([X.T @ array, jnp.asarray(X.T) @ array], [X.T @ X] * 2)


def test_a_scalar_compares_and_converts_by_value():
    three = increment(P())(2.0)
    assert three == 3.0
    assert three != 4.0
    assert three not in (None, "three")
    assert complex(ours(1 + 2j)) == 1 + 2j
    assert "abc"[ours(1)] == "b"
    assert 3 in ours(X[0])
    for use in len, list, operator.index:
        with pytest.raises(TypeError):
            use(three)


def test_hashes_by_identity():
    first, second = ours(X), ours(X)
    names = {first: "first", second: "second"}
    assert (names[first], names[second]) == ("first", "second")


def test_numpy_functions_compute_in_numpys_types():
    x = np.full(8, 2**30, np.int32)
    for use in np.sum, np.mean, np.cumsum, np.sqrt, lambda a: np.stack([a, a]):
        assert_same(use(ours(x, P("y"))), use(x))


def test_a_weak_type_stays_weak():
    halves = jnp.ones(4, jnp.bfloat16)
    array, like = increment(P())(2.0), jnp.asarray(3.0)
    assert jax.typeof(array) == jax.typeof(like)
    assert jnp.result_type(array, halves) == jnp.bfloat16
    for use in (
        lambda a: (a * halves, halves * a, jnp.multiply(a, halves), jnp.zeros_like(a)),
        jax.jit(lambda a: a * halves),
        USES["pickle"],
    ):
        assert_same(use(array), use(like))


@pytest.mark.parametrize("x64", [False, True])
def test_keeps_64_bits_whatever_jax_is_set_to(x64):
    x = np.array([2**40, 2**40 + 1])
    with jax.enable_x64():
        array = ours(x)
    with jax.enable_x64(x64):
        assert_array_equal(array == 2**40, [True, False])
        for use in lambda a: a + 1, lambda a: a[1], lambda a: a.sum(), USES["pickle"]:
            assert_array_equal(use(array), use(x), strict=True)
        assert array.tolist() == x.tolist()
        assert_same(jnp.negative(array), jnp.negative(x))


def test_refuses_writes():
    array = ours(X)
    with pytest.raises(TypeError, match="immutable"):
        array[0] = 1
    with pytest.raises(ValueError, match="read-only"):
        np.copyto(array, 1)
    with pytest.raises(TypeError):
        np.add(X, 1, out=array)
    alias = array
    alias += 1
    assert_array_equal([array, alias], [X, X + 1])


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, dtensor.Array.copy])
def test_a_copy_keeps_the_layout_and_outlives_a_donation(duplicate):
    array = ours(X, P("x"))
    layout, kept = array.layout, duplicate(array)
    increment(P("x"), donate_argnums=0)(array)
    assert array.is_deleted()
    assert kept.layout == layout
    assert_array_equal(kept, X)


@pytest.mark.parametrize(
    "use",
    [jnp.sin, np.sum, jax.jit(abs), jax.device_put, jax.block_until_ready, copy.copy, pickle.dumps],
)
def test_every_use_of_a_donated_value_raises(use):
    array = ours(X, P("x"))
    use(array)
    increment(P("x"), donate_argnums=0)(array)
    with pytest.raises(dtensor.Error, match="donated to an earlier call"):
        use(array)


def test_donation_to_jax_consumes_only_a_copy():
    array = ours(X, P("x"))
    assert_array_equal(jax.jit(lambda a: a + 1, donate_argnums=0)(array), X + 1)
    assert_array_equal(array, X)


def test_describing_it_gathers_nothing(monkeypatch):
    # With several processes, one that gathered alone would wait for the others.
    array = ours(X, P("x", "y"))
    monkeypatch.setattr(dtensor.Array, "__array__", lambda *_, **__: pytest.fail("gathered"))
    assert (len(array), array.nbytes, np.ndim(array), np.shape(array)) == (8, 256, 2, (8, 8))
    assert np.result_type(array) == jnp.result_type(array) == np.float32
    assert jax.typeof(array) == jax.typeof(X)
    assert jax.eval_shape(jnp.sum, array).shape == ()
    assert jax.block_until_ready(array) is array
    assert (array.sharding, array.committed) == (jnp.asarray(X).sharding, False)
    assert callable(array.astype)
    assert copy.deepcopy(array).layout == array.layout


def test_equinox_saves_and_differentiates_a_model(tmp_path):
    import equinox as eqx

    model = eqx.nn.Linear(8, 8, key=jax.random.key(0))
    placed = ours(model, P("y"))
    eqx.tree_serialise_leaves(tmp_path / "model.eqx", placed)
    blank = jax.tree.map(jnp.zeros_like, placed)
    assert_same(eqx.tree_deserialise_leaves(tmp_path / "model.eqx", blank), model)

    gradient = eqx.filter_jit(eqx.filter_grad(lambda model: model(X[0]).sum()))
    assert_same(gradient(placed), gradient(model))


def test_flax_serializes_a_tree():
    from flax import serialization

    tree = {"layers": [X.astype(jnp.bfloat16)], "w": X}
    assert serialization.to_bytes(ours(tree, P("x", "y"))) == serialization.to_bytes(tree)


def test_optax_updates_a_tree():
    import optax

    def update(params):
        optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(0.1))
        updates, state = optimizer.update(params, optimizer.init(params), params)
        return optax.apply_updates(params, updates), state

    assert_same(update(ours({"w": X}, P("x", "y"))), update({"w": jnp.asarray(X)}))


def test_orbax_saves_and_restores_a_tree(tmp_path):
    import orbax.checkpoint as ocp

    tree = {"w": jnp.asarray(X), "b": jnp.asarray(X[0], jnp.bfloat16)}
    with ocp.StandardCheckpointer() as checkpointer:
        checkpointer.save(tmp_path / "saved", ours(tree, P("y")))
        checkpointer.wait_until_finished()
        blank = ours(jax.tree.map(jnp.zeros_like, tree))
        assert_same(checkpointer.restore(tmp_path / "saved", blank), tree)
