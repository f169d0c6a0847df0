"""Faults that users of other partitioners have met, each at its smallest input."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import PartitionSpec as P

import dtensor

from .differential.blocks import block_pairs
from .differential.scope import whole
from .tools import run

X2, X4, X2_Y2 = {"x": 2}, {"x": 4}, {"x": 2, "y": 2}
X, XY = P("x"), P(("x", "y"))


def floats(*values):
    return np.array(values, np.float32)


def numbers(*shape):
    return whole(len(shape), shape, "float32", -4, 4)


def check(fn, mesh, inputs, want, spec=P()):
    """Checks every device's part of the result of `fn`, given (array, spec) pairs.

    Returns the plan.
    """
    args, specs = [array for array, _ in inputs], [layout for _, layout in inputs]
    step = dtensor.jit(fn, mesh=mesh, in_shardings=specs, out_shardings=spec)
    got = step(*args)
    assert got.shape == np.shape(want)
    for held, block in block_pairs(got, np.asarray(want), spec, mesh):
        np.testing.assert_array_equal(held, block)
    plan = step.plan(*args)
    assert step.last_bytes_sent <= plan.bytes_sent
    return plan


def kinds(plan):
    return [op.kind for op in plan.collectives]


class TestValues:
    @pytest.mark.parametrize(
        ("fn", "values", "want"),
        [(jnp.mean, [-1, -2, -6], -3), (jnp.max, [-1, -2, -6], -1), (jnp.mean, [-1], -1)],
    )
    def test_padding_and_empty_shards_are_not_counted(self, fn, values, want):
        check(fn, X2, [(floats(*values), X)], want)

    def test_uneven_shards_move_when_flattened(self):
        x = np.arange(24, dtype=np.float32)
        plan = check(jnp.ravel, X4, [(x.reshape(6, 4), X)], x, X)
        assert set(kinds(plan)) == {"collective_permute"}

    def test_a_term_is_added_once(self):
        x = (floats(1, 2), X)
        check(lambda x: x.sum() + 10, X2, [x], 13)
        check(lambda x, w, bias: x @ w + bias, X2, [x, (floats(1, 1), X), (floats(10), P())], [13])

    def test_a_sum_is_finished_before_a_non_linear_op(self):
        inputs = [(floats([1.5, 0], [0.5, 3]), X)]
        check(lambda x: x.sum(0).astype(jnp.int32), X2, inputs, [2, 3])
        check(lambda x: x.sum(0).max(), X2, inputs, 3)

    @pytest.mark.parametrize(("values", "want"), [([1, 2, 9, 9], 2), ([1, 9, 9, 2], 1)])
    def test_argmax_is_global_and_the_lower_index_wins(self, values, want):
        check(jnp.argmax, X2, [(floats(*values), X)], want)

    def test_an_iota_starts_at_the_offset_of_its_shard(self):
        assert kinds(check(lambda: lax.iota(jnp.int32, 4), X2, [], [0, 1, 2, 3], X)) == []

    @pytest.mark.parametrize("spec", [X, P()])
    def test_copies_along_an_unused_axis_are_not_summed(self, spec):
        check(lambda x: jnp.concatenate([x, x]), X2_Y2, [(floats(1, 1), X)], [1, 1, 1, 1], spec)

    def test_a_start_is_clamped_before_its_owner_is_chosen(self):
        inputs = [(floats(0, 1), X), (floats(9), P()), (np.int32(2), P())]
        plan = check(lambda x, new, i: lax.dynamic_update_slice(x, new, [i]), X2, inputs, [0, 9], X)
        assert kinds(plan) == []

    @pytest.mark.parametrize("size", [4, 400])
    def test_only_totals_travel_in_a_running_sum(self, size):
        plan = check(jnp.cumsum, X2, [(np.ones(size, np.float32), X)], np.arange(size) + 1, X)
        assert plan.bytes_sent == 4

    def test_tables_are_summed_before_they_are_sliced(self):
        inputs = [(floats(0, 0), X), (np.zeros(2, np.int32), X)]
        check(lambda table, ids: table.at[ids].add(1), X2, inputs, [2, 0], X)

    def test_the_order_of_axes_in_a_dim_counts(self):
        x = floats(1, 2, 3, 4)
        plan = check(jnp.dot, X2_Y2, [(x, XY), (x, P(("y", "x")))], 30)
        assert kinds(plan) == ["collective_permute", "all_reduce"]

    @pytest.mark.parametrize("spec", [X, P()])
    def test_random_bits_do_not_depend_on_the_layout(self, spec):
        def bits(key):
            return jax.random.bits(key, [4])

        key = jax.random.key(7)
        assert kinds(check(bits, X2, [(key, P())], bits(key), spec)) == []

    def test_copies_do_not_drift_apart(self):
        step = dtensor.jit(jnp.sum, mesh=X2_Y2, in_shardings=P("x", "y"), out_shardings=P())
        x = floats([1e8, 1], [-1e8, 1])  # The sum is 0, 1 or 2, depending on the order.
        assert len({shard.tobytes() for shard in step(x).shards()}) == 1
        assert [(op.kind, op.group_size) for op in step.plan(x).collectives] == [("all_reduce", 4)]


class TestCommunication:
    def test_a_reshard_makes_no_full_copy(self):
        x = numbers(8, 8, 8)
        inputs = [(x, P("y", None, "x"))]
        plan = check(lambda x: x, {"x": 4, "y": 2}, inputs, x, P(None, ("x", "y")))
        assert (kinds(plan), plan.bytes_sent) == (["all_to_all", "all_to_all"], 320)

    def test_a_sum_that_is_wanted_in_shards_is_a_reduce_scatter(self):
        a, b = numbers(8, 64), numbers(64, 16)
        plan = check(jnp.matmul, X4, [(a, P(None, "x")), (b, X)], a @ b, X)
        assert (kinds(plan), plan.bytes_sent) == (["reduce_scatter"], 384)

    def test_only_one_factor_of_an_accumulated_product_leaves_the_loop(self):
        def accumulate(parts, scales):
            def step(total, trip):
                return total + trip[0].sum(0) * trip[1].sum(), None

            return lax.scan(step, jnp.zeros((16, 4)), (parts, scales))[0]

        args = numbers(6, 4, 16, 4), numbers(6, 4)
        plan = check(accumulate, X4, [(arg, P(None, "x")) for arg in args], accumulate(*args))
        assert [(op.bytes, op.times) for op in plan.collectives] == [(6, 6), (384, 1)]

    def test_a_tiled_image_swaps_only_its_borders(self):
        def convolve(image, kernel):
            return lax.conv(image[None, None], kernel[None, None], (1, 1), "SAME")[0, 0]

        image, kernel, tiles = numbers(32, 32), numbers(3, 3), P("x", "y")
        inputs = [(image, tiles), (kernel, P())]
        plan = check(convolve, X2_Y2, inputs, convolve(image, kernel), tiles)
        assert set(kinds(plan)) == {"collective_permute"}
        assert plan.bytes_sent <= 4 * (2 * 16 + 2 * 18)


class TestHangsCrashesAndErrors:
    def test_an_axis_of_size_one_changes_nothing(self):
        x = numbers(4, 16)
        plan = check(lambda x: x, {"x": 1, "y": 8}, [(x, P(None, "y"))], x, P("x", "y"))
        assert kinds(plan) == []

    def test_uneven_and_empty_shards_are_gathered(self):
        x = floats(1, 2, 3, 4, 5)
        assert kinds(check(lambda x: x, X2_Y2, [(x, XY)], x)) == ["all_gather"]

    def test_a_known_group_beside_a_new_one(self, tmp_path):
        program = """
        #mesh = #dtensor.mesh<x = 6>
        #x = #dtensor.layout<#mesh, [x]>
        func.func @main(%a: tensor<1xf32> {dtensor.layout = #x})
            -> (tensor<1xf32> {dtensor.layout = #x}) {
          %0 = dtensor.all_reduce sum %a on #mesh groups = [[0, 1], [2, 3], [4, 5]]
            : tensor<1xf32>
          %1 = dtensor.all_reduce sum %0 on #mesh groups = [[0, 1], [2, 4], [3, 5]]
            : tensor<1xf32>
          return %1 : tensor<1xf32>
        }"""
        np.savez(tmp_path / "in.npz", floats(1, 2, 3, 4, 5, 6))
        done = run(program, "--inputs", tmp_path / "in.npz", "--outputs", tmp_path / "out.npz")
        assert done.returncode == 0, done.stderr
        (got,) = np.load(tmp_path / "out.npz").values()
        assert got.tolist() == [6, 6, 18, 18, 18, 18]

    @pytest.mark.parametrize(("spec", "sent"), [(P(), 0), (X, 4)])
    def test_the_same_devices_in_another_order(self, spec, sent):
        first, second = (dtensor.Mesh(X4, order) for order in ([0, 1, 2, 3], [0, 2, 1, 3]))
        step = dtensor.jit(
            lambda x: dtensor.copy_to_mesh(x, dtensor.Layout(second, spec)),
            in_shardings=dtensor.Layout(first, spec),
        )
        x = floats(1, 2, 3, 4)
        for held, block in block_pairs(step(x), x, spec, X4):
            np.testing.assert_array_equal(held, block)
        assert step.last_bytes_sent == sent

    def test_a_copy_arrives_on_the_other_mesh(self):
        cpus, gpus = (dtensor.Mesh(X2, kind=kind) for kind in ("cpu", "gpu"))
        step = dtensor.jit(
            lambda x: dtensor.copy_to_mesh(x, dtensor.Layout(gpus, P())),
            in_shardings=dtensor.Layout(cpus, X),
        )
        x = numbers(4, 4)
        got = step(x)
        assert "kind = gpu" in got.layout
        np.testing.assert_array_equal(got.shards(), [x, x])

    def test_an_unused_argument_and_a_reshard_on_two_axes(self):
        x = numbers(4, 4)
        check(lambda x, unused: x, X2_Y2, [(x, P("x", "y")), (x, XY)], x, P("y", "x"))

    def test_a_full_gather_names_its_line_its_layouts_and_its_bytes(self):
        line = sys._getframe().f_lineno + 1
        step = dtensor.jit(lambda x: lax.sort(x), mesh=X4, in_shardings=X, out_shardings=X)
        pattern = rf"test_pitfalls\.py:{line}:.* from \[x\] to \[_\].* 96 bytes"
        with pytest.warns(dtensor.GatherWarning, match=pattern):
            plan = step.plan(numbers(32))
        assert (kinds(plan), plan.bytes_sent) == (["all_gather"], 96)
