"""`dtensor.Array`: reading it, feeding it back and donating it."""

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


@pytest.mark.parametrize(
    ("spec", "mesh"), [(P("x", "y"), MESH), (P("y"), MESH), (P("z"), {"z": 3})], ids=str
)
def test_feeds_another_step(spec, mesh):
    assert_array_equal(increment(spec, mesh)(increment(P("x", "y"))(X)), X + 2)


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
