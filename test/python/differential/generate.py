"""The cases of a seed."""

import os
import random

import jax

from . import moving, transforms
from .case import Case, Statement
from .draw import MAX_ELEMENTS, MESHES, Draw, Value
from .op import ops_of

OPS = transforms.PLAIN_OPS + ops_of(transforms)
random.Random(0).shuffle(OPS)
OPS_PER_SEED = 16
CHAINS_PER_SEED = 4
QUICK_SEEDS = -(-len(OPS) // OPS_PER_SEED)
"""Enough seeds to draw every op."""

CHAIN_TYPES = ["float32", "float32", "float32", "int32", "int8", "uint16", "complex64"]
"""Types in which a few sums in a row stay exact."""


def seeds():
    """The seeds that DTENSOR_DIFFERENTIAL_SEEDS asks for, as `END` or `START:END`."""
    text = os.environ.get("DTENSOR_DIFFERENTIAL_SEEDS", str(QUICK_SEEDS))
    return range(*map(int, text.split(":")))


def op_cases(seed):
    """Cases of one op each. Successive seeds take the ops in turn."""
    numbers = range(seed * OPS_PER_SEED, (seed + 1) * OPS_PER_SEED)
    return [_case(f"op {seed}.{n % OPS_PER_SEED}", seed, _one, OPS[n % len(OPS)]) for n in numbers]


def chain_cases(seed):
    return [_case(f"chain {seed}.{index}", seed, _chain) for index in range(CHAINS_PER_SEED)]


def _case(name, seed, write, *details):
    mesh, x64 = MESHES[seed % len(MESHES)], seed % 3 == 2
    draw = Draw(name, mesh)
    with jax.enable_x64(x64):
        statements, strictness = write(draw, *details)
    return Case(name, mesh, x64, tuple(draw.arguments), tuple(statements), strictness)


def _statement(draw, label, name, source, x, is_returned=True):
    """Returns a statement, and the values that it defines."""
    types = draw.types_of(source, x)
    values = [Value(f"v{label}_{index}", *type_) for index, type_ in enumerate(types)]
    targets = {value.name: draw.sharding(value.rank) for value in values}
    return Statement(name, targets, source, len(draw.arguments), is_returned), values


def _one(draw, op):
    shape, dtype = draw.shape(draw.choice(op.ranks), empty=op.empty), draw.dtype(op.kinds)
    if op.effect in ("moves", "compares"):
        # A value of one sign shows up padding with zeros, and a narrow range makes ties.
        ranges = [(-100, 100)] + [(-9, -1), (1, 9), (-2, 2)] * (op.effect == "compares")
        fill = "extreme" if draw.chance(0.3) else "whole"
        x = draw.argument(shape, dtype, *draw.choice(ranges), fill)
    else:
        x = draw.argument(shape, dtype)
    statement, _ = _statement(draw, 0, op.name, op.write(draw, x), x)
    return [statement], {"moves": "bits", "rounds": "closely"}.get(op.effect, "numbers")


def _chain(draw):
    x = draw.argument(draw.shape(draw.randint(1, 4)), draw.choice(CHAIN_TYPES))
    values, statements, length = [x], [], draw.randint(2, 6)
    sums = {x: 0}  # How many ops have grown a value since it was last small.
    for position in range(length):
        is_last = position == length - 1
        x = values[-1] if draw.chance(0.8) else draw.choice(values)
        op = draw.choice([op for op in OPS if op.takes(x) and op.effect != "rounds"])
        if draw.chance(0.1):
            op = moving.constrain
        source, count = op.write(draw, x), sums[x] + (op.effect == "grows")
        if count == 3:
            source, count = f"jax.tree.map(tame, {source})", 0
        # A value that is not returned can fuse, and take any layout.
        is_returned = is_last or draw.chance(0.25)
        statement, results = _statement(draw, position, op.name, source, x, is_returned)
        statements.append(statement)
        sums |= dict.fromkeys(results, count)
        values += reversed([value for value in results if _can_go_on(value, values[0])])
    return statements, "numbers"


def _can_go_on(value, first):
    """Whether later ops can take a value, and stay cheap and exact."""
    is_exact = value.dtype == first.dtype or value.kind in "biu"
    return is_exact and value.size <= 2 * MAX_ELEMENTS and value.rank <= 4
