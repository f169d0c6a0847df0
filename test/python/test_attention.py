"""`dtensor.jax.dot_product_attention`: its values against `jax.nn`'s, and what it sends and holds.

Compiling is what takes the time, so each case combines many features.
"""

import inspect
from collections import Counter
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_allclose

import dtensor
from dtensor.jax import dot_product_attention
from dtensor.jax.attention import blockwise, cudnn

from . import fake_cudnn
from .differential.xla import QUICK_XLA

AXES = {"x": 2, "y": 4}
MESH = jax.make_mesh((2, 4), ("x", "y"), axis_types=(AxisType.Auto,) * 2)
EXPLICIT_MESH = jax.make_mesh((2, 4), ("x", "y"), axis_types=(AxisType.Explicit,) * 2)
LENGTHS = np.array([0, 5, 16, 9], np.int32)


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes several blocks of a short sequence, which they do not divide."""
    monkeypatch.setattr(blockwise, "BLOCK", 3)


def normal(*shapes, dtype=np.float32):
    rng = np.random.default_rng(0)
    return tuple(rng.standard_normal(shape).astype(dtype) for shape in shapes)


def qkv(batch=4, queries=16, keys=16, heads=4, key_heads=2, features=8):
    return (batch, queries, heads, features), *[(batch, keys, key_heads, features)] * 2


def with_gradients(fn):
    """Returns the results of `fn`, and the gradients of the first for an uneven cotangent."""

    def step(*args):
        results, pull_back = jax.vjp(fn, *args)
        cotangents = jax.tree.map(lambda x: jnp.cos(jnp.cumsum(jnp.ones_like(x), -1) + x), results)
        return results, pull_back(cotangents)

    return step


def through_xla(jit, fn, specs, mesh=MESH):
    shardings = tuple(NamedSharding(mesh, spec) for spec in specs)
    step = jit(fn, in_shardings=shardings, compiler_options=QUICK_XLA)
    return lambda *args: step(*jax.device_put(args, shardings))


JITS = {
    "jax": partial(through_xla, jax.jit),
    "xla": partial(through_xla, dtensor.jax.jit),
    "own": lambda fn, specs: dtensor.jit(fn, mesh=AXES, in_shardings=tuple(specs)),
}


def assert_as_jax_nn(use, args, specs, jit="xla", attention=dot_product_attention, **how):
    """Compares `use(attention)` with `use` of JAX's own function, which gets 32-bit arguments."""
    reference = jax.jit(
        with_gradients(use(jax.nn.dot_product_attention)), compiler_options=QUICK_XLA
    )
    want = reference(*(x.astype(np.float32) for x in args))
    got = JITS[jit](with_gradients(use(attention)), specs, **how)(*args)
    tolerance = 2e-5 if args[0].dtype == np.float32 else 2e-2
    for ours, theirs in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, args[0].dtype)
        bound = tolerance * np.abs(theirs).max()
        assert_allclose(np.asarray(ours).astype(np.float32), theirs, 0, bound, equal_nan=False)


def given(**keywords):
    return lambda attention: partial(attention, **keywords)


def test_has_the_signature_of_jax_nn():
    ours, theirs = (
        [(p.name, p.kind, p.default) for p in inspect.signature(fn).parameters.values()]
        for fn in (dot_product_attention, jax.nn.dot_product_attention)
    )
    assert ours == theirs


@pytest.mark.usefixtures("small_blocks")
class TestValues:
    @pytest.mark.parametrize("jit", ["xla", "own"])
    def test_split_by_queries_and_heads_with_every_kind_of_mask(self, jit):
        use = given(
            mask=normal((4, 1, 16, 16))[0] > -0.5,
            is_causal=True,
            local_window_size=7,
            query_seq_lengths=LENGTHS[::-1],
            key_value_seq_lengths=LENGTHS,
            scale=0.6,
        )
        specs = [P(None, "y", "x")] * 3 + [P()]
        assert_as_jax_nn(use, normal(*qkv(), (1, 4, 1, 16)), specs, jit)

    @pytest.mark.parametrize("jit", ["xla", "jax"])
    def test_more_devices_than_key_heads(self, jit):
        args = normal(*qkv(queries=7, keys=5, heads=8), (4, 1, 7, 5))
        specs = [P("x", None, "y"), P("x"), P("x"), P("x")]
        assert_as_jax_nn(given(local_window_size=(1, 2)), args, specs, jit)

    def test_devices_that_cut_a_group_of_heads(self):
        args = normal(*qkv(batch=1, queries=5, keys=4, heads=6, key_heads=3))
        assert_as_jax_nn(given(is_causal=True), args, [P(None, None, "x"), P(), P()], "jax")

    def test_bfloat16_with_explicit_axes(self):
        args = normal(*qkv(key_heads=1), dtype=jnp.bfloat16)
        assert_as_jax_nn(given(is_causal=True), args, [P("x", "y")] * 3, mesh=EXPLICIT_MESH)

    def test_under_vmap_scan_and_checkpoint_with_a_learned_scale(self):
        def use(attention):
            def layer(q, k, v, bias, scale):
                return attention(q, k, v, bias, scale=scale)

            def model(q, *rest):
                mapped = jax.checkpoint(jax.vmap(layer, (0, 0, None, None, None)))
                return jax.lax.scan(lambda q, _: (mapped(q, *rest), None), q, length=2)[0]

            return model

        args = normal((4, 4, 2, 8), (4, 5, 2, 8), (5, 2, 8), (4, 5), ())
        assert_as_jax_nn(use, args, [P("y"), P("y"), P(), P(), P()])

    @pytest.mark.parametrize(("axes", "jit"), [({"x", "y"}, "xla"), ({"x"}, "jax")])
    def test_in_a_shard_map_with_a_shared_bias(self, axes, jit):
        def use(attention):
            if attention is jax.nn.dot_product_attention:
                return attention
            specs = {"in_specs": (P("x"),) * 3 + (P(),), "out_specs": P("x")}
            return jax.shard_map(attention, mesh=MESH, axis_names=axes, **specs)

        assert_as_jax_nn(use, normal(*qkv(queries=4, keys=4), (4, 4)), [P("x")] * 3 + [P()], jit)

    def test_an_additive_mask_may_hide_a_whole_row_or_a_whole_block(self):
        bias = np.zeros((4, 7), np.float32)
        bias[0], bias[1, :4] = -1e30, -np.inf
        args = normal(*qkv(batch=1, queries=4, keys=7))
        assert_as_jax_nn(given(bias=bias), args, [P()] * 3, "jax")

    def test_eagerly_with_no_batch_and_with_the_residual(self):
        args = normal((4, 2, 8), (3, 1, 8), (3, 1, 8))
        keywords = {"query_seq_lengths": np.array([3], np.int32), "return_residual": True}
        reference = partial(jax.nn.dot_product_attention, **keywords)
        want = jax.jit(reference, compiler_options=QUICK_XLA)(*args)
        for ours, theirs in zip(dot_product_attention(*args, **keywords), want, strict=True):
            assert_allclose(ours, theirs, 1e-5, 1e-5, strict=True)


@pytest.mark.parametrize(
    ("spec", "keywords"),
    [
        (P("x", "y"), {"is_causal": True, "key_value_seq_lengths": LENGTHS}),
        (P(None, "y", "x"), {"mask": normal((4, 1, 16, 16))[0] > 0.5, "is_causal": True}),
        (P("y", None, "x"), {"local_window_size": (3, 0)}),
    ],
    ids=["causal", "mask", "window"],
)
def test_the_code_around_cudnn(monkeypatch, spec, keywords):
    fake_cudnn.install(monkeypatch.setattr)
    attention = partial(dot_product_attention, implementation="cudnn")
    args = normal(*qkv(), dtype=np.float16)
    assert_as_jax_nn(given(**keywords), args, [spec] * 3, "jax", attention)


@pytest.mark.parametrize(
    ("shapes", "dtype", "keywords", "message"),
    [
        (qkv(keys=4), "bfloat16", {"implementation": "cudnn"}, "JAX finds no cuDNN"),
        (qkv(), "float32", {"implementation": "cudnn"}, "takes float16 and bfloat16, not float32"),
        (qkv(), "float32", {"implementation": "flash"}, "implementation must be"),
        (qkv(key_heads=3), "float32", {}, "must be a multiple of key/value heads"),
        (qkv(), "int32", {}, "query dtype should be a float"),
    ],
)
def test_errors(shapes, dtype, keywords, message):
    with pytest.raises(ValueError, match=message):
        dot_product_attention(*normal(*shapes, dtype=dtype), **keywords)


def plan_of(spec, **sizes):
    """Plans the output and the gradients, with one layout for all arguments and results."""

    def step(q, k, v, cotangent):
        output, pull_back = jax.vjp(partial(dot_product_attention, is_causal=True), q, k, v)
        return output, *pull_back(cotangent)

    q, k, v = (jax.ShapeDtypeStruct(shape, jnp.bfloat16) for shape in qkv(**sizes))
    sharding = NamedSharding(MESH.abstract_mesh, spec)
    return dtensor.jax.jit(step, in_shardings=sharding, out_shardings=sharding).plan(q, k, v, q)


LONG = {"batch": 2, "queries": 8192, "keys": 8192, "heads": 32, "key_heads": 8, "features": 128}


def test_split_by_batch_and_heads_it_sends_nothing_and_holds_no_scores():
    plan = plan_of(P("x", None, "y"), **LONG)
    assert (plan.bytes_sent, plan.warnings) == (0, [])
    assert plan.peak_memory < 8 * 8192 * 8192 * 4 / 10


def test_split_by_queries_it_gathers_keys_and_scatters_their_gradients():
    # With more key heads, trading the split of the sequence for one of the heads would be cheaper.
    plan = plan_of(P(None, ("x", "y")), **LONG | {"key_heads": 1})
    key_bytes, sent = 2 * 8192 * 128 * 2, Counter()
    for each in plan.collectives:
        sent[each.kind] += each.bytes_sent
    assert sent == dict.fromkeys(["all_gather", "reduce_scatter"], 2 * key_bytes * 7 // 8)


def test_cudnn_is_told_the_batch_of_a_chunk(monkeypatch):
    monkeypatch.setattr(cudnn, "_compute_capability", lambda: (9, 0))

    def loss(w, x):
        heads = (x @ w).reshape(*x.shape[:2], 4, 64)
        return dot_product_attention(heads, heads, heads, is_causal=True).sum(dtype=jnp.float32)

    mesh = jax.sharding.AbstractMesh((2,), ("x",))
    shardings = [jax.sharding.NamedSharding(mesh, spec) for spec in (P(), P("x"))]
    step = dtensor.jax.jit(jax.grad(loss), in_shardings=shardings, options={"chunks": 4})
    args = [jax.ShapeDtypeStruct(shape, jnp.bfloat16) for shape in ((8, 256), (24, 125, 8))]
    text = step.trace(*args).lower(lowering_platforms=("cuda",)).as_text().replace("\\22", "")
    calls = [line for line in text.splitlines() if "__cudnn$fmha" in line]
    assert len(calls) == 2
    assert all(
        "dimensions: [3, 4, 125, 125]" in call and "(tensor<3x125x4x64x" in call for call in calls
    )
