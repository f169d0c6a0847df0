"""`step.plan`, and the options that change it."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import PartitionSpec as P

import dtensor

F32 = 4


def abstract(*shape):
    return jax.ShapeDtypeStruct(shape, np.float32)


def ones_like(args):
    return [np.ones(arg.shape, arg.dtype) for arg in args]


MLP_ARGS = (abstract(16, 8), abstract(8, 32), abstract(32, 8))


def megatron_mlp(mesh):
    return dtensor.jit(
        lambda x, up, down: jnp.maximum(x @ up, 0) @ down,
        mesh=mesh,
        in_shardings=(P("x"), P(None, "y"), P("y")),
        out_shardings=P("x"),
    )


def test_a_megatron_mlp_needs_one_all_reduce():
    step = megatron_mlp({"x": 2, "y": 4})
    plan = step.plan(*MLP_ARGS)

    (op,) = plan.collectives
    assert (op.kind, op.reduction, op.axes, op.group_size) == ("all_reduce", "sum", "[y]", 4)
    assert (op.type, op.times, op.times_known) == ("tensor<8x8xf32>", 1, True)
    assert "test_plan.py:" in op.location
    assert plan.bytes_sent == op.bytes == 2 * 3 * (8 * 8 * F32) // 4
    assert plan.flops == 2 * (2 * 8 * 8 * 8)

    step(*ones_like(MLP_ARGS))
    assert step.last_bytes_sent == plan.bytes_sent


def test_shows_the_program_before_and_after():
    plan = megatron_mlp({"x": 2, "y": 4}).plan(*MLP_ARGS)
    assert "tensor<16x8xf32>" in plan.global_mlir
    assert "dtensor.all_reduce" not in plan.global_mlir
    assert plan.local_mlir.count("dtensor.all_reduce") == 1


def test_prints_as_a_table():
    assert str(megatron_mlp({"x": 2, "y": 4}).plan(*MLP_ARGS)).splitlines() == [
        "Each device sends 384 bytes and does 2,048 flops a call:",
        "  collective      axes  runs  bytes",
        "  all_reduce sum  [y]      1    384",
    ]
    assert str(megatron_mlp({"x": 2, "y": 1}).plan(*MLP_ARGS)).endswith("with no collectives.")


def test_plans_for_more_devices_and_memory_than_there_are():
    n = 2**17
    plan = megatron_mlp({"x": 64, "y": 64}).plan(*[abstract(n, n)] * 3)
    block = n * n // 64 * F32
    assert plan.bytes_sent == 2 * 63 * block // 64
    assert 4 * block <= plan.peak_memory <= 6 * block  # Three arguments and a result, at least.


def test_counts_a_collective_in_a_loop_once_a_trip():
    def fn(x):
        return jax.lax.fori_loop(0, 5, lambda _, x: x / x.sum(axis=0), x)

    step = dtensor.jit(fn, mesh={"x": 4}, in_shardings=P("x"), out_shardings=P("x"))
    x = np.ones((64, 8), np.float32)
    (op,) = step.plan(x).collectives
    assert (op.times, op.times_known) == (5, True)

    step(x)
    assert step.last_bytes_sent == step.plan(x).bytes_sent == 5 * op.bytes


def two_sums(**options):
    step = dtensor.jit(
        lambda a, b: (a.sum(axis=0), b.sum(axis=0)),
        mesh={"x": 4},
        in_shardings=P("x"),
        out_shardings=P(),
        options=options,
    )
    return step.plan(abstract(64, 8), abstract(64, 8))


def test_options_reach_the_pipeline():
    assert len(two_sums().collectives) == 1
    assert len(two_sums(combine=False).collectives) == 2
    assert len(two_sums(combine_bytes=1).collectives) == 2


def test_remarks_come_on_request():
    assert two_sums().remarks == []
    assert two_sums(remarks=True).remarks != []
