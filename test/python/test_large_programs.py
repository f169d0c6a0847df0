"""Programs that are large in some way, and so take paths of their own through the compiler."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import PartitionSpec as P

import dtensor

from .both_jits import checked, whole_numbers

MANY = 140
OWN_RUNTIME = {"jits": [dtensor.jit]}


def diffuse(u):
    def sweep(_, u):
        return sum(jnp.roll(u, shift, axis) for axis in range(3) for shift in (1, -1)) - 6 * u

    return lax.fori_loop(0, 2, sweep, u)


def masked_and_transposed(u):
    plane = u.reshape(-1, 64)
    ramp = lax.broadcasted_iota(np.float32, plane.shape[::-1], 0)
    rolled = jnp.roll(plane, 5, 1).T + jnp.roll(plane, -3, 1).T
    return jnp.where(ramp > 7, rolled, ramp) * plane[:, :1].T


def rotated_halves(u):
    a, b = jnp.split(u, 2, axis=-1)
    return jnp.concatenate([a - b, b * a], -1) + jnp.concatenate([b, a], -1), u


@pytest.mark.parametrize("fn", [diffuse, masked_and_transposed, rotated_halves])
def test_kernels_that_are_cut_at_the_seams_of_their_operands(fn):
    checked(fn, {"x": 2}, P("x"), None, whole_numbers(64, 48, 64), **OWN_RUNTIME)


def trip(number, carried):
    """Swaps two values, updates one in place, repeats one, and leaves one as it is."""
    a, b, c, _, same, *rest = carried
    return b, a + 1, c.at[number % 2].add(b[0]), c, same, *(each - a for each in rest)


def counted(trips, *xs):
    return lax.fori_loop(0, 3, lambda i, c: trip(i, (c[0] + xs[2], *c[1:])), (xs[0], *xs)), xs[1]


def conditional(trips, *xs):
    return lax.fori_loop(0, trips, trip, (xs[0], *xs)), xs[1]


def nested(trips, *xs):
    def outer(i, carried):
        return lax.cond(i == 1, lambda *c: c[::-1], lambda *c: counted(0, *c)[0][1:], *carried)

    return lax.fori_loop(0, trips, outer, xs)


@pytest.mark.parametrize(("fn", "trips"), [(counted, 3), (conditional, 0), (nested, 3)])
def test_regions_that_carry_many_values(fn, trips):
    xs = [whole_numbers(2, 4, seed=seed) for seed in range(MANY)]
    checked(fn, {"x": 2}, (P(), *[P(None, "x")] * MANY), None, trips, *xs, **OWN_RUNTIME)


def test_many_slices_of_values_that_are_also_updated():
    def fn(x):
        y = x * 2
        updated = y.at[3].set(x[5]), x.at[4].add(1)
        looped = lax.fori_loop(0, 2, lambda i, z: z.at[i].add(sum(z[j] for j in range(MANY))), x)
        return updated, looped, sum(x[i] * y[-i] for i in range(MANY))

    x = whole_numbers(MANY, 4)
    step = dtensor.jit(fn, mesh={"x": 2}, in_shardings=P(None, "x"), donate_argnums=0)
    jax.tree.map(np.testing.assert_array_equal, step(x), jax.jit(fn)(x))


@pytest.mark.parametrize("fn", [lambda x: jnp.roll(x, 3), lambda x: jnp.concatenate([x, x])])
def test_a_shift_does_not_list_the_devices(fn):
    def step(devices):
        return dtensor.jit(fn, mesh={"x": devices}, in_shardings=P("x"), out_shardings=P("x"))

    x = whole_numbers(40 * 8)
    np.testing.assert_array_equal(step(40)(x), fn(x))
    assert " count " in step(40).plan(x).local_mlir
    text = step(16384).plan(jax.ShapeDtypeStruct((16384 * 8,), "float32")).local_mlir
    assert max(len(line) for line in text.splitlines() if "collective_permute" in line) < 300


def test_relayouts_on_many_axes_of_unequal_sizes():
    mesh = {"a": 2, "b": 3, "c": 2, "d": 2}
    x = whole_numbers(24, 24, 24)
    ends = P(("a", "b"), ("c", "d")), P(("a", "d"), None, ("b", "c")), P("c", ("d", "a", "b"))
    for source, target in zip(ends, [*ends[1:], ends[0]], strict=True):
        step = dtensor.jit(lambda x: x, mesh=mesh, in_shardings=source, out_shardings=target)
        np.testing.assert_array_equal(step(x), x)
        assert step.last_bytes_sent == step.plan(x).bytes_sent


def test_a_relayout_on_24_axes_finishes_or_is_refused():
    axes = tuple(f"a{number}" for number in range(24))

    def plan(target, *shape):
        mesh = dict.fromkeys(axes, 2)
        step = dtensor.jit(lambda x: x, mesh=mesh, in_shardings=P(axes), out_shardings=target)
        return step.plan(jax.ShapeDtypeStruct(shape, "float32"))

    assert [op.kind for op in plan(P(None, axes), 2**24 + 5, 2**24 + 3).collectives] == [
        "all_to_all"
    ]
    with pytest.raises(dtensor.Error, match="among 16777216 devices, and the limit is 1048576"):
        plan(P(axes[::-1]), 2**25)


@pytest.mark.parametrize("region", ["for", "while", "cond"])
def test_a_long_chain_of_updates_in_a_region(region):
    def sweep(x):
        for i in range(1, 40):
            x = x.at[i].set(x[i - 1] + x[i])
        return x

    def fn(trips, x):
        inner = (
            (lambda x: lax.cond(x[0, 0] < 9, sweep, jnp.negative, x)) if region == "cond" else sweep
        )
        return lax.fori_loop(0, trips if region == "while" else 2, lambda _, x: inner(x), x), x

    checked(fn, {"x": 2}, (P(), P(None, "x")), None, 2, whole_numbers(40, 4), **OWN_RUNTIME)
