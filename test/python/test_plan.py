"""`step.plan`, and the options that change it."""

import json
from pathlib import Path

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


def test_explains_a_collective():
    plan = megatron_mlp({"x": 2, "y": 4}).plan(*MLP_ARGS)
    (op,) = plan.collectives
    (part,) = op.parts
    assert (op.before, op.after) == ("[x, _] partial sum[y]", "[x, _]")
    assert (part.type, part.bytes, part.reason) == (op.type, op.bytes, op.reason)
    assert "only a part of the value" in op.reason
    assert plan.lower_bound == plan.bytes_sent


def test_prints_the_totals_and_each_collective():
    plan = megatron_mlp({"x": 2, "y": 4}).plan(*MLP_ARGS)
    (op,) = plan.collectives
    lines = str(plan).splitlines()
    assert lines[:3] == [
        "Each device sends 384 bytes and does 2,048 flops a call.",
        f"Predicted peak memory is {plan.peak_memory:,} bytes.",
        "  bytes  runs  collective",
    ]
    assert lines[3].startswith("    384     1  all_reduce sum [y] at ")
    assert lines[3].endswith(f"test_plan.py:{op.line}")
    assert op.location.startswith(f"{op.file}:{op.line}:")
    source = Path(op.file).read_text().splitlines()[op.line - 1].strip()
    details = [f"| {source}", f"{op.before} -> {op.after}", op.reason]
    assert list(map(str.strip, lines[4:])) == details
    assert "with no collectives." in str(megatron_mlp({"x": 2, "y": 1}).plan(*MLP_ARGS))


def test_prints_many_collectives_by_source_line_and_reason():
    def fn(xs):
        return [x.sum(axis=0) for x in xs]

    step = dtensor.jit(fn, mesh={"x": 4}, in_shardings=P("x"), out_shardings=P())
    plan = step.plan([abstract(64, 8)] * 20)
    assert sum(len(op.parts) for op in plan.collectives) == 20
    (row,) = (line for line in str(plan).splitlines() if "all_reduce" in line)
    assert row.split()[:2] == [str(plan.bytes_sent), "20"]


def test_flags_a_trip_count_that_is_a_bound_or_unknown():
    def plan_of(goes_on):
        def fn(x):
            return jax.lax.while_loop(goes_on, lambda c: (c[0] + 1, c[1] / c[1].sum()), (0, x))[1]

        return dtensor.jit(fn, mesh={"x": 4}, in_shardings=P("x")).plan(abstract(64))

    bounded = plan_of(lambda c: (c[0] < 7) & (c[1].max() > 0))
    assert all(op.times_bounded and not op.times_known for op in bounded.collectives)
    assert str(bounded).startswith("Each device sends <=")
    assert "<=7  all_reduce sum" in str(bounded)
    unknown = plan_of(lambda c: c[1].max() > 0)
    assert str(unknown).startswith("Each device sends ~")
    assert "~1  all_reduce sum" in str(unknown)


def test_gives_its_figures_as_json():
    plan = megatron_mlp({"x": 2, "y": 4}).plan(*MLP_ARGS)
    report = json.loads(plan.json())
    assert (report["bytes_sent"], report["flops"]) == (plan.bytes_sent, plan.flops)
    assert report["memory"]["peak_memory"] == plan.peak_memory
    assert report["collectives"][0]["parts"][0]["reason"] == plan.collectives[0].reason
    layouts = [tensor["layout"]["text"] for tensor in report["tensors"]]
    assert layouts == ["[x, _]", "[_, y]", "[y, _]", "[x, _]"]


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
