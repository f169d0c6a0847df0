"""Collectives through XLA against NumPy, and what they send against the report."""

import functools
import itertools
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import dtensor
from dtensor import _native
from workloads import h100

from ..differential.xla import compile_blocks, run_blocks

MESH = "#dtensor.mesh<x = 2, y = 3>"
DTYPES = {
    "i1": "bool",
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
}


def unsigned(combine):
    return lambda a, b: combine(*(x.view(f"u{x.itemsize}") for x in (a, b))).view(a.dtype)


COMBINERS = {
    "sum": np.add,
    "prod": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "umin": unsigned(np.minimum),
    "umax": unsigned(np.maximum),
    "any": np.logical_or,
    "all": np.logical_and,
}


def reductions_on(element):
    if element == "i1":
        return ["any", "all", "umin", "umax"]
    extrema = {"i": ["min", "max", "umin", "umax"], "c": []}.get(element[0], ["min", "max"])
    return ["sum", "prod", *extrema]


def sample(element, *shape):
    """A block for each device. Integers use their whole range, and the rest stay exact."""
    rng, dtype = np.random.default_rng(shape), jnp.dtype(DTYPES[element])
    if dtype.kind == "i":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (6, *shape), dtype)
    real, imaginary = rng.integers(-3, 4, (2, 6, *shape))
    numbers = {"b": real > -2, "c": real + 1j * imaginary}.get(dtype.kind, real)
    return numbers.astype(dtype)


def tensor(value):
    element = next(name for name, dtype in DTYPES.items() if dtype == value.dtype.name)
    return f"tensor<{''.join(f'{size}x' for size in value.shape[1:])}{element}>"


def program(inputs, lines, outputs, options=""):
    """Arguments are `%a0` and so on, and `lines` define the results `%r0` and so on."""
    arguments = ", ".join(f"%a{index}: {tensor(value)}" for index, value in enumerate(inputs))
    names = ", ".join(f"%r{index}" for index in range(len(outputs)))
    types = ", ".join(map(tensor, outputs))
    body = "\n".join(lines).replace("#mesh", MESH)
    text = f"func.func @main({arguments}) -> ({types}) {{\n{body}\nreturn {names} : {types}\n}}"
    return _native.Program(text, f"cleanup=false sum-reordering=false {options}")


def check(inputs, lines, outputs):
    results = run_blocks(program(inputs, lines, outputs).stablehlo(), *inputs)
    for index, (got, want) in enumerate(zip(results, outputs, strict=True)):
        assert got.dtype == want.dtype
        wide = np.complex128 if jnp.issubdtype(want.dtype, jnp.inexact) else want.dtype
        np.testing.assert_array_equal(got.astype(wide), want.astype(wide), f"result {index}")


def reduced_along_y(reduction, stack):
    rows = stack.reshape(2, 3, *stack.shape[1:])
    totals = [functools.reduce(COMBINERS[reduction], row) for row in rows]
    return np.repeat(np.stack(totals), 3, axis=0)


def own_blocks(stack, dim, count, coordinate):
    """Each device's block of its own value. `coordinate` takes a position."""
    return np.stack([np.split(stack[at], count, dim)[coordinate(at)] for at in range(6)])


def reductions(stack):
    """The lines and the results of each reduction of `%a0` along y, whole and scattered."""
    element = next(name for name, dtype in DTYPES.items() if dtype == stack.dtype.name)
    lines, outputs = [], []
    for reduction in reductions_on(element):
        whole = reduced_along_y(reduction, stack)
        block = own_blocks(whole, 0, 3, lambda position: position % 3)
        number = len(outputs)
        lines += [
            f"%r{number} = dtensor.all_reduce {reduction} %a0 on #mesh [y] : {tensor(stack)}",
            f"%r{number + 1} = dtensor.reduce_scatter {reduction} %a0 on #mesh [y]"
            f" : {tensor(stack)} -> {tensor(block)}",
        ]
        outputs += [whole, block]
    return lines, outputs


@pytest.mark.parametrize("element", DTYPES)
def test_every_reduction(element):
    stack = sample(element, 12)
    check([stack], *reductions(stack))


@pytest.mark.parametrize("element", ["f16", "bf16", "f32", "f64"])
def test_a_nan_on_any_device_wins_an_extremum(element):
    values = [np.nan, -np.nan, np.inf, -np.inf, 1, -2]
    mixes = np.array(list(itertools.product(values, repeat=3))).T
    stack = np.concatenate([mixes, mixes[::-1]]).astype(DTYPES[element])
    with np.errstate(invalid="ignore"):
        check([stack], *reductions(stack))


def assert_sends_what_is_planned(stack, lines, outputs, overcount=0):
    partitioned = program([stack], lines, outputs)
    planned = json.loads(partitioned.report())["bytes_sent"]

    executable = partitioned.compile()
    executable.run([executable.place(0, stack.reshape(-1).view(np.uint8))])
    assert executable.bytes_sent == planned
    # XLA's CPU compiler widens every collective of 16-bit floats, unlike that for GPUs.
    if stack.dtype.name not in ("bfloat16", "float16"):
        with jax.enable_x64(True):
            counted = h100.costs(compile_blocks(partitioned.stablehlo()))["h100_bytes"]
        assert counted == planned + overcount


@pytest.mark.parametrize("element", DTYPES)
def test_the_report_counts_what_both_back_ends_send(element):
    stack = sample(element, 12)
    assert_sends_what_is_planned(stack, *reductions(stack))


@pytest.mark.parametrize("element", list(DTYPES)[1:])
def test_the_report_counts_what_a_mean_sends(element):
    stack = sample(element, 12)
    block, given = stack[:, :4], f"mean %a0 on #mesh [y] : {tensor(stack)}"
    lines = [
        f"%r0 = dtensor.all_reduce {given}",
        f"%r1 = dtensor.reduce_scatter {given} -> {tensor(block)}",
    ]
    assert_sends_what_is_planned(stack, lines, [stack, block])


@pytest.mark.parametrize("element", DTYPES)
def test_the_report_counts_what_moving_data_sends(element):
    stack = sample(element, 6, 2)
    # For XLA the broadcast is two permutes. Both are counted, though no device sends in both.
    assert_sends_what_is_planned(stack, *movements(stack), overcount=stack[0].nbytes)


@pytest.mark.parametrize("element", ["bf16", "f16", "f32"])
def test_max_bytes_bounds_what_a_float_extremum_sends(element):
    stack = sample(element, 1024)
    line = f"%r0 = dtensor.all_reduce max %a0 on #mesh [x] : {tensor(stack)}"
    size = 4096  # 16-bit floats travel as 32-bit keys.
    executable = program([stack], [line], [stack], f"max-bytes={size}").compile()
    executable.run([executable.place(0, stack.reshape(-1).view(np.uint8))])
    assert executable.bytes_sent == size
    with pytest.raises(dtensor.Error, match=f"more than the {size - 1:,} allowed"):
        program([stack], [line], [stack], f"max-bytes={size - 1}")


def movements(stack):
    """The lines and the results of each collective that only moves `%a0`."""
    whole, given = tensor(stack), "%a0 on #mesh"
    rows = stack.reshape(2, 3, 6, 2)
    by_y_then_x = [stack[position] for position in (0, 3, 1, 4, 2, 5)]
    gathered = np.stack([np.concatenate(by_y_then_x, 1)] * 6)
    exchanged = np.stack(
        [np.concatenate(rows[x, :, 2 * y : 2 * y + 2], 1) for x in range(2) for y in range(3)]
    )
    shifted = np.zeros_like(rows)
    shifted[:, [1, 2]] = rows[:, [0, 2]]
    scattered = own_blocks(stack, 0, 6, lambda position: position % 3 * 2 + position // 3)
    lines = [
        f"%r0 = dtensor.all_gather {given} [_, (y, x)] : {whole} -> {tensor(gathered)}",
        f"%r1 = dtensor.all_to_all {given} [y] split 0 concat 1 : {whole} -> {tensor(exchanged)}",
        f"%r2 = dtensor.collective_permute {given} [y] pairs = [[0, 1], [2, 2]] : {whole}",
        f"%r3 = dtensor.broadcast {given} [y] root = 1 : {whole}",
        f"%r4 = dtensor.all_scatter {given} [(y, x), _] : {whole} -> {tensor(scattered)}",
    ]
    broadcast = np.repeat(rows[:, 1], 3, axis=0)
    return lines, [gathered, exchanged, shifted.reshape(6, 6, 2), broadcast, scattered]


@pytest.mark.parametrize("element", DTYPES)
def test_moving_data(element):
    stack = sample(element, 6, 2)
    check([stack], *movements(stack))


def test_a_batch_of_several_types_and_listed_groups():
    inputs = [sample("f32", 3), sample("i16", 2, 2), sample("f32"), sample("complex<f32>", 2)]
    groups = [[5, 0], [1, 3], [4, 2]]
    partner = [5, 3, 4, 1, 2, 0]
    types = ", ".join(map(tensor, inputs))
    op = f"dtensor.all_reduce prod %a0, %a1, %a2, %a3 on #mesh groups = {groups} : {types}"
    check(inputs, [f"%r0, %r1, %r2, %r3 = {op}"], [each * each[partner] for each in inputs])


def test_a_mean_divides_once():
    numbers = np.array([[1, -1], [1, -1], [0, 0], [7, 7], [8, -8], [9, 9]], np.int32)
    line = "%r0 = dtensor.all_reduce mean %a0 on #mesh [y] : tensor<2xi32>"
    check([numbers], [line], [np.repeat(np.array([[0, 0], [8, 2]], np.int32), 3, axis=0)])


def test_a_gather_of_two_uneven_dims():
    value = np.arange(35, dtype=np.float32).reshape(5, 7)
    padded = np.pad(value, [(0, 1), (0, 2)], constant_values=np.nan)
    stack = padded.reshape(2, 3, 3, 3).transpose(0, 2, 1, 3).reshape(6, 3, 3)
    line = "%r0 = dtensor.all_gather %a0 on #mesh [x, y] : tensor<3x3xf32> -> tensor<5x7xf32>"
    check([stack], [line], [np.stack([value] * 6)])
