"""Calling `dtensor.jit`: the values, meshes and shardings that it takes, and its cache."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AbstractMesh, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_array_equal

import dtensor

MESH = {"x": 2, "y": 4}
X = np.arange(64, dtype=np.float32).reshape(8, 8)


def double(x):
    return x + x


def assert_same(got, want):
    assert_array_equal(np.asarray(got), np.asarray(want), strict=True)


def test_matmul_with_a_split_contraction():
    step = dtensor.jit(
        jnp.matmul, mesh=MESH, in_shardings=(P("x", "y"), P("y")), out_shardings=P("x")
    )
    assert_same(step(X, X), X @ X)


def test_decorator_keeps_the_name_and_the_docstring():
    @dtensor.jit(mesh=MESH, in_shardings=P("x"))
    def negate(x):
        """Negates."""
        return -x

    assert (negate.__name__, negate.__doc__) == ("negate", "Negates.")
    assert_same(negate(X), -X)


@pytest.mark.parametrize(
    "make_mesh",
    [
        lambda: AbstractMesh((2, 4), ("x", "y")),
        lambda: jax.make_mesh((2, 4), ("x", "y")),
        lambda: Mesh(np.array(jax.devices()[::-1]).reshape(2, 4), ("x", "y")),
    ],
    ids=["abstract", "concrete", "reversed"],
)
def test_jax_meshes_and_named_shardings(make_mesh):
    mesh = make_mesh()

    def fn(x):
        return jax.lax.with_sharding_constraint(x + x, P("y"))

    sharding = NamedSharding(mesh, P("x", "y"))
    result = dtensor.jit(fn, mesh=mesh, in_shardings=sharding, out_shardings=sharding)(X)
    assert_same(result, X + X)
    assert result.shards()[0].shape == (4, 2)


def test_ignores_the_mesh_that_jax_has_set():
    with jax.set_mesh(jax.make_mesh((4,), ("other",))):
        assert_same(dtensor.jit(double, mesh=MESH, in_shardings=P("y"))(X), X + X)


def test_shardings_are_pytree_prefixes():
    step = dtensor.jit(
        lambda tree, b: {"sum": tree["u"][0] + tree["u"][1], "rest": (tree["v"], b, None)},
        mesh=MESH,
        in_shardings=[{"u": P("x"), "v": None}, P(None, ("y", "x"))],
        out_shardings={"sum": P("y"), "rest": P()},
    )
    tree, b = step.place({"u": [X, X], "v": X}, X)
    assert [a.shards()[0].shape for a in (*tree["u"], b)] == [(4, 8), (4, 8), (8, 1)]

    result = step(tree, b)
    assert result["rest"][2] is None
    assert [a.shards()[0].shape for a in jax.tree.leaves(result)] == [(8, 8), (8, 8), (2, 8)]
    assert_same(result["sum"], X + X)


def test_an_unconstrained_dim_follows_the_operand():
    step = dtensor.jit(
        double, mesh=MESH, in_shardings=P("x", "y"), out_shardings=P(P.UNCONSTRAINED, "y")
    )
    assert step.plan(X).bytes_sent == 0
    assert_same(step(X), X + X)


def test_a_constraint_splits_the_work():
    def fn(a, b):
        return jax.lax.with_sharding_constraint(a @ b, P("x", "y"))

    step = dtensor.jit(fn, mesh=MESH, in_shardings=P())
    assert step.plan(X, X).flops == 2 * 4 * 2 * 8
    assert_same(step(X, X), X @ X)


def test_no_shardings_at_all():
    assert_same(dtensor.jit(double, mesh=MESH)(X), X + X)


def test_dims_that_the_mesh_does_not_divide():
    x = X[:5, :7]
    step = dtensor.jit(
        lambda x: (x + 1, x.sum()),
        mesh=MESH,
        in_shardings=P("x", "y"),
        out_shardings=(P("y", "x"), P()),
    )
    shifted, total = step(x)
    assert_same(shifted, x + 1)
    assert float(total) == x.sum()


@pytest.mark.parametrize(
    "value",
    [X.T, X[::-1, ::2], np.broadcast_to(X[0], (8, 8)), np.asfortranarray(X), X[:, :0]],
    ids=["transposed", "strided", "broadcast", "fortran", "empty"],
)
def test_any_memory_order(value):
    assert_same(dtensor.jit(double, mesh=MESH, in_shardings=P("x"))(value), value + value)


@pytest.mark.parametrize(
    "dtype", [bool, np.int8, np.uint32, np.int64, np.float16, jnp.bfloat16, np.float64]
)
def test_element_types_are_those_of_jax(dtype):
    x = (X % 5).astype(dtype)
    assert_same(dtensor.jit(double, mesh=MESH, in_shardings=P("y"))(x), jax.jit(double)(x))


def test_64_bit_types_survive_when_jax_enables_them():
    step = dtensor.jit(double, mesh=MESH, in_shardings=P("y"))
    x = X.astype(np.float64) + 2.0**-40
    assert step(x).dtype == np.float32
    with jax.enable_x64(True):
        assert_same(step(x), x + x)


def test_jax_arrays():
    assert_same(dtensor.jit(double, mesh=MESH, in_shardings=P("x"))(jnp.asarray(X)), X + X)


def test_python_scalars_are_weakly_typed():
    step = dtensor.jit(lambda x, scale, n: (x * scale, n + 1), mesh=MESH)
    x = X.astype(jnp.bfloat16)
    scaled, count = step(x, 2.0, 41)
    assert_same(scaled, x + x)
    assert (int(count), count.dtype) == (42, np.int32)


def test_typed_prng_keys():
    def fn(key):
        key, subkey = jax.random.split(key)
        return key, jax.random.bits(subkey, (8, 8))

    step = dtensor.jit(fn, mesh=MESH, in_shardings=P(), out_shardings=(P(), P("x", "y")))
    key, bits = step(step(jax.random.key(7))[0])
    want_key, want_bits = fn(fn(jax.random.key(7))[0])
    assert key == want_key
    assert_same(bits, want_bits)


def test_unused_and_returned_arguments():
    step = dtensor.jit(lambda unused, x: (x, x), mesh=MESH, in_shardings=(P("x"), P("y")))
    first, second = step(X[0], X)
    assert_same(first, X)
    assert_same(second, X)


def test_no_arguments():
    step = dtensor.jit(lambda: jnp.arange(8), mesh=MESH, out_shardings=P("y"))
    assert_same(step(), np.arange(8, dtype=np.int32))


def test_static_arguments_take_no_sharding():
    step = dtensor.jit(
        lambda op, x: getattr(x, op)(axis=0), mesh=MESH, in_shardings=(P("y"),), static_argnums=0
    )
    assert_same(step("sum", X), X.sum(axis=0))
    assert_same(step(*step.place("max", X)), X.max(axis=0))


def test_equal_static_arguments_of_different_types_are_told_apart():
    step = dtensor.jit(lambda x, k: x * k, mesh=MESH, static_argnums=-1)
    x = np.arange(8, dtype=np.int32)
    assert [step(x, k).dtype for k in (1, 1.0)] == [np.int32, np.float32]


def test_partitions_once_for_each_signature():
    step = dtensor.jit(lambda x, n: (x + x, n + 1), mesh=MESH, in_shardings=(P("x"), P()))
    plan = step.plan(X, 0)
    assert step.plan(X.astype(np.float64), 1) is plan
    assert step.plan(jax.ShapeDtypeStruct(X.shape, X.dtype), 2) is plan
    assert step.plan(*step.place(X, 3)) is plan
    assert step.plan(*step(X, 4)) is plan
    assert step.plan(X[:4], 0) is not plan
    assert step.plan(X, 0.0) is not plan
