"""Ops of `linalg` and `tensor` that touch only some elements, against NumPy."""

import jax
import numpy as np
import pytest
from jax.sharding import PartitionSpec as P

import dtensor
from dtensor import _native

from .differential.xla import on_both_back_ends, run_blocks

MESH = "#dtensor.mesh<x = 2>"


def tensor(value):
    return f"tensor<{''.join(f'{size}x' for size in value.shape)}f32>"


def numbers(*shape, first=1):
    return np.arange(first, first + np.prod(shape), dtype=np.float32).reshape(shape)


def assert_gives(want, body, *args):
    """Returns the program in which `body` makes `%r` of `%a0` and so on. The last is split."""

    def whole(value):
        dims = ", ".join("_" * value.ndim)
        return f"{tensor(value)} {{dtensor.layout = #dtensor.layout<{MESH}, [{dims}]>}}"

    last = len(args) - 1
    names = [*(f"%a{index}" for index in range(last)), "%last"]
    arguments = ", ".join(f"{name}: {whole(each)}" for name, each in zip(names, args, strict=True))
    split = ", ".join("x" + "_" * (args[-1].ndim - 1))
    program = _native.Program(f"""func.func @main({arguments}) -> ({whole(want)}) {{
        %a{last} = dtensor.relayout %last to <{MESH}, [{split}]> : {tensor(args[-1])}
        {body}
        return %r : {tensor(want)}
    }}""")
    for target in ("cpu", "cuda-emulated"):
        executable, got = program.compile(target=target), np.empty_like(want)
        placed = [executable.place(at, each.ravel().view(np.uint8)) for at, each in enumerate(args)]
        executable.run(placed)[0].gather(got.reshape(-1).view(np.uint8))
        np.testing.assert_array_equal(got, want, target)
    return program


SOURCE, INIT = numbers(4, first=100), numbers(8, 4)
TYPE = tensor(INIT)
MAPS = {
    "strided": ("2 * i, 1", np.s_[::2, 1]),
    "diagonal": ("i + 1, i", ([1, 2, 3, 4], [0, 1, 2, 3])),
    "shifted": ("i + 3, 3 - i", ([3, 4, 5, 6], [3, 2, 1, 0])),
}


@pytest.mark.parametrize("init", ["argument", "computed", "shared", "splat", "filled", "in_a_loop"])
@pytest.mark.parametrize("name", MAPS)
def test_an_init_shows_where_the_output_map_does_not_write(name, init):
    expressions, index = MAPS[name]

    def write(into):
        return f"""linalg.generic {{iterator_types = ["parallel"],
            indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ({expressions})>]}}
            ins(%a0 : {tensor(SOURCE)}) outs({into} : {TYPE}) {{
          ^bb0(%new: f32, %old: f32):
            linalg.yield %new : f32
        }} -> {TYPE}"""

    def written(into):
        result = into.copy()
        result[index] = SOURCE
        return result

    sevens = written(np.full_like(INIT, 7))
    body, want = {
        "argument": (f"%r = {write('%a1')}", written(INIT)),
        "computed": (f"%n = arith.negf %a1 : {TYPE}\n%r = {write('%n')}", written(-INIT)),
        "shared": (
            f"%n = arith.negf %a1 : {TYPE}\n%w = {write('%n')}\n%r = arith.addf %w, %n : {TYPE}",
            written(-INIT) - INIT,
        ),
        "splat": (f"%s = arith.constant dense<7.0> : {TYPE}\n%r = {write('%s')}", sevens),
        "filled": (
            f"""%seven = arith.constant 7.0 : f32
            %s = linalg.fill ins(%seven : f32) outs(%a1 : {TYPE}) -> {TYPE}
            %w = {write("%s")}
            %r = arith.negf %w : {TYPE}""",
            -sevens,
        ),
        "in_a_loop": (
            f"""%one = arith.constant 1 : index
            %three = arith.constant 3 : index
            %r = scf.for %trip = %one to %three step %one iter_args(%c = %a1) -> {TYPE} {{
              %w = {write("%c")}
              %next = arith.addf %w, %c : {TYPE}
              scf.yield %next : {TYPE}
            }}""",
            written(written(INIT) + INIT) + written(INIT) + INIT,
        ),
    }[init]
    program = assert_gives(want, body, SOURCE, INIT)
    with pytest.raises(dtensor.Error, match="must write every element of its results"):
        program.stablehlo()


@pytest.mark.parametrize(
    ("shape", "offsets", "sizes", "strides", "reduced"),
    [
        ((3, 5), [1, 0], [1, 5], [3, 1], (5,)),
        ((15, 3, 6), [1, 1, 3], [10, 1, 1], [1, 3, 1], (10, 1)),
        ((12, 12, 1, 1), [0, 0, 0, 0], [3, 12, 1, 1], [3, 1, 1, 1], (3, 12, 1)),
        ((4, 4, 6), [3, 1, 1], [1, 1, 3], [2, 2, 2], (1, 3)),
        ((4, 4), [2, 1], [1, 1], [2, 3], ()),
    ],
    ids=str,
)
def test_a_strided_slice_that_drops_dims(shape, offsets, sizes, strides, reduced):
    whole, piece = numbers(*shape), -numbers(*sizes).reshape(reduced)
    dims = zip(offsets, sizes, strides, strict=True)
    index = tuple(slice(start, start + size * step, step) for start, size, step in dims)
    place = f"%a1{offsets} {sizes} {strides}"
    body = f"""
        %old = tensor.extract_slice {place} : {tensor(whole)} to {tensor(piece)}
        %new = arith.mulf %old, %a0 : {tensor(piece)}
        %r = tensor.insert_slice %new into {place} : {tensor(piece)} into {tensor(whole)}"""
    want = whole.copy()
    want[index] *= piece.reshape(sizes)
    program = assert_gives(want, body, piece, whole)
    (blocks,) = run_blocks(program.stablehlo(), np.stack([piece] * 2), np.stack([whole] * 2))
    np.testing.assert_array_equal(blocks, [want] * 2, "XLA")


def test_a_slice_that_a_device_does_not_need_may_start_out_of_bounds():
    """XLA loses the clamp of a dynamic slice when it merges two, so ours are clamped outright."""
    args = np.arange(24, dtype=np.float32), np.float32([101])
    step = dtensor.jit(
        lambda a, b: a.at[11:12].set(b),
        mesh={"x": 1, "y": 2, "z": 3},
        in_shardings=(P(("x", "y")), P("y")),
        out_shardings=P(("y", "z", "x")),
    )
    for back_end, got in on_both_back_ends(step, *args).items():
        np.testing.assert_array_equal(got, np.where(args[0] == 11, 101, args[0]), back_end)


def test_a_stencil_does_not_read_what_it_has_just_written():
    """XLA's CPU compiler updates a slice of a temporary in place, even if it reads it shifted."""
    x = np.arange(72, dtype=np.int16).reshape(24, 3) % 5
    want = x.copy()
    want[1:23, 1:] = 2 * x[:22, 1:] + 3 * x[1:23, :2] + x[:22, :2]
    step = dtensor.jit(
        lambda a: a.at[1:23, 1:].set(2 * a[:22, 1:] + 3 * a[1:23, :2] + a[:22, :2]),
        mesh={"x": 7},
        in_shardings=P("x"),
        out_shardings=P(),
    )
    for back_end, got in on_both_back_ends(step, x).items():
        np.testing.assert_array_equal(got, want, back_end)


def test_a_long_chain_of_updates_leaves_its_earlier_links_as_they_were():
    def update(x):
        links = []
        for i in range(40):
            x = x.at[:, i % 8].set(x[:, (3 * i + 1) % 8] + i)
            links.append(x)
        return x, links[14], links[15], links[16] * 2, links[31][:, :2]

    x = np.arange(32, dtype=np.float32).reshape(4, 8)
    got = dtensor.jit(update, mesh={"x": 2}, in_shardings=P("x"), donate_argnums=0)(x)
    for ours, theirs in zip(got, jax.jit(update)(x), strict=True):
        np.testing.assert_array_equal(ours, theirs)
