"""Plans that recompute and work in chunks, against JAX on one device."""

from dataclasses import replace

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.sharding import PartitionSpec as P

import dtensor
import dtensor.jax
from workloads import build, llm

from .both_jits import assert_close, mesh_of, whole_numbers
from .differential.levers import compare_levers

JITS = pytest.mark.parametrize("jit", [dtensor.jax.jit, dtensor.jit], ids=["xla", "native"])
H100 = dtensor.Machine.preset("h100")


def smallest(chunks):
    """Settings that recompute all that they can."""
    options = {"chunks": chunks, "memory_price": 1, "keep_smallest": True}
    return {"memory_limit": 0, "options": options}


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def run(jit, fn, args, axes, tolerance=1e-4, **settings):
    """Returns the plan, whose results must be those of JAX on one device."""
    want = jax.device_get(jax.jit(fn)(*args))
    with jax.set_mesh(mesh_of(**axes)):
        step = jit(fn, **settings)
        plan = step.plan(*args)
        assert_close(step(*args), want, tolerance)
    return plan


def levers_of(plan):
    levers = plan._report["levers"]
    return [chunk["count"] for chunk in levers["chunks"]], set(levers["recomputed"])


def layer(x, w, key):
    kept = jax.random.bernoulli(key, 0.8, (*x.shape[:-1], w[0].shape[1]))
    return x + jnp.where(kept, jax.nn.gelu(x @ w[0]), 0) @ w[1]


def dropout_network(scanned, checkpointed=False):
    apply = jax.checkpoint(layer) if checkpointed else layer

    def loss(weights, x, key):
        keys = jax.random.split(key, len(weights[0]))
        if scanned:
            x, _ = jax.lax.scan(lambda x, each: (apply(x, *each), None), x, (weights, keys))
        else:
            for index, own in enumerate(keys):
                x = apply(x, [w[index] for w in weights], own)
        return jnp.mean(x**2)

    weights = normal(4, 16, 64) / 8, normal(4, 64, 16) / 8
    return jax.value_and_grad(loss), (weights, normal(256, 16), jax.random.key(1))


@JITS
@pytest.mark.parametrize("scanned", [True, False], ids=["scanned", "unrolled"])
class TestDropout:
    def test_recomputed_masks_are_the_same(self, jit, scanned):
        fn, args = dropout_network(scanned)
        ins = (None, P("x"), None)
        plain = run(jit, fn, args, {"x": 2}, in_shardings=ins)
        limit = 0.7 * plain.peak_memory
        plan = run(
            jit, fn, args, {"x": 2}, in_shardings=ins, memory_limit=limit, options={"chunks": 1}
        )
        chunks, recomputed = levers_of(plan)
        assert recomputed
        assert not chunks
        assert plan.peak_memory <= limit

    def test_each_chunk_draws_its_own_numbers(self, jit, scanned):
        fn, args = dropout_network(scanned)
        ins = (None, P("x"), None)
        plan = run(jit, fn, args, {"x": 2}, in_shardings=ins, options={"chunks": 4})
        assert levers_of(plan)[0] == [4]


def test_the_users_checkpoints_are_kept():
    def flops(checkpointed, **settings):
        fn, args = dropout_network(True, checkpointed)
        return run(dtensor.jax.jit, fn, args, {"x": 2}, machine=H100, **settings).flops

    assert flops(True, memory_limit=1e9) == flops(True) > flops(False)


def test_a_tiny_transformer_pulls_every_lever():
    w = llm.plain(replace(llm.TINY, batch=16, layers=4), dtensor.jax.dot_product_attention)
    args = w.make_args(0)
    plan = run(dtensor.jit, w.fn, args, {"x": 2}, w.tolerance, **smallest(2))
    chunks, recomputed = levers_of(plan)
    assert chunks
    assert "products" in recomputed
    assert any(part.path for op in plan.collectives if op.kind == "all_gather" for part in op.parts)
    assert plan.in_shardings[0]["params"]["layers"]["up"] != P(None, None, None)


def test_attention_over_blocks_is_recomputed():
    def loss(weights, x):
        def block(x, w):
            heads = (x @ w).reshape(*x.shape[:2], 2, -1)
            mixed = dtensor.jax.dot_product_attention(heads, heads, heads, is_causal=True)
            return x + mixed.reshape(x.shape), None

        return jnp.mean(jax.lax.scan(block, x, weights)[0] ** 2)

    args = normal(3, 8, 8) / 4, normal(4, 520, 8)
    plan = run(dtensor.jax.jit, jax.grad(loss), args, {"x": 2}, **smallest(2))
    chunks, recomputed = levers_of(plan)
    assert chunks == [2]
    assert "attention" in recomputed


def test_a_loss_over_a_large_vocabulary_is_chunked():
    def loss(table, x, labels):
        return optax.softmax_cross_entropy_with_integer_labels(x @ table, labels).mean()

    args = normal(8, 512), normal(1, 512, 8), whole_numbers(1, 512, low=0, high=512, dtype=np.int32)
    logits = 512 * 512 * 4
    plan = run(dtensor.jax.jit, jax.grad(loss), args, {"x": 2}, memory_limit=logits / 4)
    assert levers_of(plan)[0]


def test_batch_statistics_stay_those_of_the_whole_batch():
    class Network(nn.Module):
        @nn.compact
        def __call__(self, x):
            for _ in range(3):
                x = nn.relu(nn.BatchNorm(use_running_average=False)(nn.Conv(8, (3, 3))(x)))
            return nn.Dense(2)(x.mean((1, 2)))

    def loss(variables, x):
        output, statistics = Network().apply(variables, x, mutable="batch_stats")
        return jnp.mean(output**2), statistics

    x = normal(16, 8, 8, 3)
    args = Network().init(jax.random.key(0), x), x
    step = jax.value_and_grad(loss, has_aux=True)
    plan = run(dtensor.jax.jit, step, args, {"x": 2}, **smallest(2))
    assert all(levers_of(plan))


@pytest.mark.parametrize("name", ["moe_ep", "gpt_2d"])
def test_a_workload_in_its_smallest_plan(name):
    w = build(name, "tiny", layers=1)
    axes, args = dict(zip(w.mesh_axes, w.mesh_shape, strict=True)), w.make_args(0)
    settings = {"in_shardings": w.in_specs, **smallest(2)}
    assert any(levers_of(run(dtensor.jax.jit, w.fn, args, axes, 1e-3, **settings)))


@pytest.mark.parametrize("taken", [True, False])
def test_a_step_in_a_branch(taken):
    fn, (weights, x, key) = dropout_network(scanned=True)

    def maybe(weights, x, taken):
        return jax.lax.cond(taken, lambda: fn(weights, x, key)[1], lambda: weights)

    plan = run(dtensor.jax.jit, maybe, (weights, x, taken), {"x": 2}, **smallest(4))
    assert all(levers_of(plan))


def test_a_limit_just_under_a_peak_is_met_by_other_levers():
    fn, args = dropout_network(scanned=True)
    with jax.set_mesh(mesh_of(x=2)):
        settings = {"in_shardings": (P(), P("x"), P()), "out_shardings": P()}
        peak = dtensor.jit(fn, **settings).plan(*args).peak_memory
        for limit in (peak, peak - 1):
            assert dtensor.jit(fn, memory_limit=limit, **settings).plan(*args).peak_memory <= limit


def test_random_programs():
    counts = compare_levers(first_seed=0, programs=16)
    assert counts["wrong"] == 0 < counts["chunks"]


def test_a_count_that_no_dim_has_is_not_ignored_in_silence():
    fn, args = dropout_network(scanned=True)
    with pytest.warns(dtensor.CompileWarning, match="no dim of this program can be cut in 7"):
        run(dtensor.jax.jit, fn, args, {"x": 2}, options={"chunks": 7})
