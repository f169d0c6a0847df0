"""Plans for programs as users write them: what they send, what they hold, and their values."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import PartitionSpec as P

import dtensor
from benchmarks.arena import arena_peak
from cases.faults import CASES
from workloads import build, llm
from workloads.partitioned import partitioned

from .differential.xla import on_both_back_ends


def numbers(*shape, seed=0):
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(np.float32)


def checked_plan(fn, mesh, ins, outs, *args, **options):
    """Runs `fn` on both back ends, where it must give exactly what JAX does."""
    step = dtensor.jit(fn, mesh=mesh, in_shardings=ins, out_shardings=outs, options=options)
    want = jax.tree.leaves(jax.jit(fn)(*args))
    for back_end, results in on_both_back_ends(step, *args).items():
        for got, expected in zip(jax.tree.leaves(results), want, strict=True):
            np.testing.assert_array_equal(np.asarray(got), expected, back_end)
    return step.plan(*args)


@pytest.mark.parametrize("name", ["accumulate_in_mixed_precision", "periodic_blur", "paged_cache"])
def test_a_reported_case_meets_its_cap(name):
    case = CASES[name]()
    plan = checked_plan(case.fn, case.mesh_axes, case.in_specs, case.out_specs, *case.args)
    assert plan.bytes_sent <= case.max_bytes


LINEAR = {
    "product": lambda part, scale: part @ scale[0],
    "weighted sum": lambda part, scale: (part * scale).sum(1),
    "quotient": lambda part, scale: (part / (1 / scale.max())).sum(1),
    "convolution": lambda part, scale: lax.conv(part[:, None], scale[:1, None], (1,), "VALID"),
    "masked": lambda part, scale: jnp.where(scale > 1, part, 0).sum(1),
    "padded": lambda part, _: jnp.pad(part, ((0, 0), (1, 1))).sum(1),
    "looked up": lambda part, _: part[:, np.array([3, 0])],
    "scattered": lambda part, _: jnp.zeros((30, 2)).at[:, np.arange(64) % 2].add(part),
}


@pytest.mark.parametrize("name", LINEAR)
def test_a_partial_sum_passes_a_linear_op_and_an_infinite_scale_gives_no_nan(name):
    def fn(a, b, scale):
        return LINEAR[name](a @ b, scale)

    # The rows are split unevenly, and the parts of each element differ in sign.
    a = np.tile(np.float32([3, -1, 0, 0]).repeat(64), (30, 1))
    scale = np.exp2(numbers(30, 64) % 3)
    settings = {"x": 4, "y": 2}, (P("y", "x"), P("x"), P("y")), None
    plan = checked_plan(fn, *settings, a, np.ones((256, 64), np.float32), scale)
    assert plan.bytes_sent < 1.5 * scale.nbytes / 2 / 4
    scale[0, 5] = np.inf
    checked_plan(fn, *settings, a, np.ones((256, 64), np.float32), scale)


@pytest.mark.parametrize("solve", [True, False])
@pytest.mark.parametrize(("size", "devices"), [(48, 2), (48, 8), (50, 4)])
def test_rolls_of_one_value_share_one_halo(size, devices, solve):
    def fn(u):
        return sum(shift * jnp.roll(u, shift, 0) for shift in (-3, -2, -1, 1, 2))

    plan = checked_plan(fn, {"x": devices}, P("x"), P("x"), numbers(size, 8), solve=solve)
    if size % devices == 0:
        assert (plan.bytes_sent, len(plan.collectives)) == ((3 + 2) * 8 * 4, 2)


def test_rolls_may_reach_past_a_neighbour():
    def fn(u):
        return [jnp.roll(u, shift, (0, 1)) for shift in (1, 3, 4, -5, 6, 11)]

    checked_plan(fn, {"x": 4, "y": 2}, P("x", "y"), P("x", "y"), numbers(12, 6))


def test_a_mean_over_empty_classes_sends_what_its_plan_says():
    def fn(members, x, w):
        counts = members.sum(0)[:, None]
        return jnp.where(counts > 0, members.T @ x / counts, 0) @ w

    args = np.eye(16, dtype=np.float32)[np.arange(64) % 8], numbers(64, 256), numbers(256, 2)
    step = dtensor.jit(fn, mesh={"x": 4}, in_shardings=(P("x"), P("x"), P()), out_shardings=P())
    np.testing.assert_array_equal(step(*args), fn(*args))
    assert step.last_bytes_sent == step.plan(*args).bytes_sent


def both_plans(w):
    return [partitioned(w, solve=solve).plan(*w.abstract_args) for solve in (True, False)]


MODEL = replace(llm.LLAMA_8B, seq=2048)


def test_gradients_of_scanned_bf16_layers_are_reduced_once_after_the_microbatches():
    w = llm.expert(MODEL, llm.Strategy(dp=8, micro=1, remat="full"))
    plan = partitioned(w).plan(*w.abstract_args)
    weights = sum(4 * leaf.size for leaf in jax.tree.leaves(w.abstract_args[0]["params"]))
    assert plan.bytes_sent <= 1.01 * 2 * 7 / 8 * weights


def test_fsdp_gathers_one_scanned_layer_at_a_time():
    w = llm.expert(replace(MODEL, batch=8), llm.Strategy(fsdp=8, remat="full"))
    solved, propagated = both_plans(w)
    assert solved.bytes_sent <= propagated.bytes_sent
    assert solved.peak_memory <= 1.1 * propagated.peak_memory
    stacks = f"tensor<{MODEL.layers}x512x"
    assert not [op for op in solved.collectives if op.kind == "all_gather" and stacks in op.type]


@pytest.mark.parametrize("dims", [(1,), (0, 1)])
def test_a_contrastive_loss_stays_split(dims):
    def loss(a, table, ids):
        scores = a @ table[ids].max(1).T
        return -sum(jnp.diagonal(jax.nn.log_softmax(scores, dim)).mean() for dim in dims)

    shapes = ((16384, 512), np.float32), ((50000, 512), np.float32), ((16384, 128), np.int32)
    settings = {"mesh": {"x": 8}, "in_shardings": (P("x"), P(), P("x"))}
    solved, propagated = (
        dtensor.jit(jax.grad(loss, (0, 1)), options={"solve": solve}, **settings).plan(
            *(jax.ShapeDtypeStruct(*each) for each in shapes)
        )
        for solve in (True, False)
    )
    assert solved.bytes_sent < propagated.bytes_sent
    assert solved.peak_memory <= 1.1 * propagated.peak_memory


@pytest.mark.parametrize("name", ["mlp_dp", "llama_decode", "moe_ep", "stencil", "cg"])
def test_the_predicted_peak_is_near_the_arena(name):
    w = build(name, "bench")
    plan = partitioned(w).plan(*w.abstract_args)
    assert plan.peak_memory == pytest.approx(arena_peak(plan), rel=0.1)


@pytest.mark.parametrize(
    "fn",
    [
        lambda u, v, k: lax.cond(k > 0, lambda: (u + v, v * 2), lambda: (u, v)),
        lambda u, v, _: (v, u),
        lambda u, v, k: lax.fori_loop(0, k, lambda _, pair: pair[::-1], (u, v)),
        lambda u, v, _: (u * jnp.vdot(u, v), v),
    ],
    ids=["branch", "swap", "swap in a loop", "all to all"],
)
def test_the_predicted_peak_counts_the_copies_of_donated_state(fn):
    specs = P("x", "y"), P("x", "y"), P()
    step = dtensor.jit(fn, mesh={"x": 2, "y": 4}, in_shardings=specs, donate_argnums=(0, 1))
    plan = step.plan(numbers(256, 256), numbers(256, 256), np.int32(1))
    assert plan.peak_memory == pytest.approx(arena_peak(plan), rel=0.1)


def test_a_memory_limit_holds_for_the_arena_too():
    w = build("cnn_dp", "bench")
    limit = partitioned(w).plan(*w.abstract_args).peak_memory
    unconfirmed = partitioned(w, memory_limit=limit, confirm_memory=False).plan(*w.abstract_args)
    assert unconfirmed.peak_memory <= limit < arena_peak(unconfirmed)
    limit = arena_peak(unconfirmed) - 1
    assert arena_peak(partitioned(w, memory_limit=limit).plan(*w.abstract_args)) <= limit
