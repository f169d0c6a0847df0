"""The JAX cases of a seed, in batches that share a mesh."""

import math
import os
import random
from dataclasses import replace
from functools import partial

import jax

from . import moving, transforms
from .case import JaxCase, Statement
from .draw import MAX_ELEMENTS, Draw, Value, mesh_and_solver
from .op import ops_of

OPS = transforms.PLAIN_OPS + ops_of(transforms)
random.Random(0).shuffle(OPS)
OPS_PER_SEED = 16
QUICK_SEEDS = -(-len(OPS) // OPS_PER_SEED)
"""Enough seeds to draw every op."""

EXACT_OPS = [op for op in OPS if op.effect != "rounds"]
FLOAT_TYPES = [*["float32"] * 4, "float16", "bfloat16"]
CHAIN_TYPES = [*FLOAT_TYPES, "int8", "int16", "int32", "uint8", "uint16", "uint32", "complex64"]
SHORT_FLOATS = {"float16": 256, "bfloat16": 48}
"""The most elements of a value in each 16-bit type, so that a sum of them all is exact."""


def seeds():
    """The seeds that DTENSOR_DIFFERENTIAL_SEEDS asks for, as `END` or `START:END`."""
    text = os.environ.get("DTENSOR_DIFFERENTIAL_SEEDS", str(QUICK_SEEDS))
    return range(*map(int, text.split(":")))


def op_cases(seed):
    """Cases of one op each. Successive seeds take the ops in turn."""
    ops = (OPS[(seed * OPS_PER_SEED + index) % len(OPS)] for index in range(OPS_PER_SEED))
    return _batch("op", seed, [partial(_one, op=op) for op in ops])


def chain_cases(seed):
    """Chains of any ops."""
    return _batch("chain", seed, [_long_chain] * 8)


def gradient_cases(seed):
    """Chains of any ops that have a gradient, with the gradient of the whole."""
    return _batch("gradient", seed, [partial(_long_chain, is_differentiated=True)] * 8)


def short_cases(seed):
    """Short chains of few kinds of op, half of them with their gradient."""
    return _batch("short", seed, [_short_chain, partial(_short_chain, is_differentiated=True)] * 8)


FAMILIES = [op_cases, chain_cases, gradient_cases, short_cases]


def _batch(family, seed, writers):
    (mesh, solve), x64 = mesh_and_solver(f"{family} {seed}"), seed % 3 == 2
    cases = []
    for index, write in enumerate(writers):
        name = f"{family} {seed}.{index}"
        draw = Draw(name, mesh)
        with jax.enable_x64(x64):
            statements, strictness = write(draw)
        parts = name, mesh, solve, tuple(draw.arguments), tuple(statements)
        cases.append(JaxCase(*parts, x64, strictness, draw.is_differentiated))
    return cases


def _statement(draw, label, name, source, x):
    types = draw.types_of(source, x)
    values = [Value(f"v{label}_{index}", *type_) for index, type_ in enumerate(types)]
    targets = {value: draw.sharding(value.rank) for value in values}
    return Statement(name, targets, source, is_returned=True)


def _one(draw, op):
    shape, dtype = draw.shape(draw.choice(op.ranks), empty=op.empty), draw.dtype(op.kinds)
    if op.effect in ("moves", "compares"):
        # A value of one sign shows up padding with zeros, and a narrow range makes ties.
        ranges = [(-100, 100)] + [(-9, -1), (1, 9), (-2, 2)] * (op.effect == "compares")
        fill = "extreme" if draw.chance(0.3) else "whole"
        x = draw.argument(shape, dtype, *draw.choice(ranges), fill)
    else:
        x = draw.argument(shape, dtype)
    statement = _statement(draw, 0, op.name, op.write(draw, x), x)
    return [statement], {"moves": "bits", "rounds": "closely"}.get(op.effect, "numbers")


def _long_chain(draw, is_differentiated=False):
    x, ops = _start(draw, draw.randint(1, 4), is_differentiated)
    return _chain(draw, x, ops + [moving.constrain] * (len(ops) // 10), draw.randint(2, 6))


def _short_chain(draw, is_differentiated=False):
    x, ops = _start(draw, draw.choice([1, 1, 2, 2, 3, 4]), is_differentiated)
    # Folds are mostly of ops that move elements.
    ops = draw.narrow(ops_of(moving) if draw.chance(0.3) else ops, x)
    return _chain(draw, x, ops, draw.randint(2, 4))


def _start(draw, rank, is_differentiated):
    """Draws the first argument of a chain. Returns it, and the ops that the chain may have."""
    draw.is_differentiated = is_differentiated
    dtype = draw.choice(FLOAT_TYPES if is_differentiated else CHAIN_TYPES)
    # The larger of two shapes has more left after a slice or two.
    shapes = (draw.shape(rank, SHORT_FLOATS.get(dtype, MAX_ELEMENTS)) for _ in range(2))
    x = draw.argument(max(shapes, key=math.prod) if draw.chance(0.8) else next(shapes), dtype)
    return x, [op for op in EXACT_OPS if op.differentiable or not is_differentiated]


def _chain(draw, first, ops, length):
    values, statements = [first], []
    sums = {first: 0}  # How many ops have grown a value since it was last small.
    for position in range(length):
        x = values[-1] if draw.chance(0.8) else draw.choice(values)
        statement, count = _link(draw, position, ops, x, sums[x])
        # A value that is not returned can fuse, and take any layout.
        is_returned = position == length - 1 or draw.chance(0.25)
        statements.append(replace(statement, is_returned=is_returned))
        sums |= dict.fromkeys(statement.targets, count)
        values += reversed([value for value in statement.targets if _can_go_on(value, first)])
    return statements, "numbers"


def _link(draw, position, ops, x, sums):
    """Draws a statement on `x`. Also returns how many ops have grown its results."""
    before = len(draw.arguments)
    op = draw.choice([op for op in ops if op.takes(x)] or [moving.reshape])
    source, count = op.write(draw, x), sums + (op.effect == "grows")
    if op.effect == "grows" and x.dtype in SHORT_FLOATS:
        source = f"jax.tree.map(tame, (lambda {x}: {source})(tame({x})))"
    elif count == 3:
        source, count = f"jax.tree.map(tame, {source})", 0
    statement = _statement(draw, position, op.name, source, x)
    # The gradient of a broadcast or of a padding value is a sum over the whole result.
    most = SHORT_FLOATS.get(x.dtype, math.inf) if draw.is_differentiated else math.inf
    if any(value.size > most for value in statement.targets):
        del draw.arguments[before:]
        return _link(draw, position, [*ops, moving.reshape], x, sums)
    return statement, count


def _can_go_on(value, first):
    """Whether later ops can take a value, and stay cheap and exact."""
    is_exact = value.dtype == first.dtype or value.kind in "biu"
    most = SHORT_FLOATS.get(value.dtype, 2 * MAX_ELEMENTS)
    return is_exact and value.size <= most and value.rank <= 4
