"""The cases of a seed, in batches that share a mesh."""

import contextlib

from ..case import Statement
from ..draw import mesh_and_solver
from ..op import ops_of
from . import control
from .case import LinalgCase
from .writer import UnsuitableError, Writer

OPS = control.PLAIN_OPS + ops_of(control)
BATCH = 16
MOST_FIRST_ELEMENTS = 300


def chain_cases(seed):
    """Chains of any ops."""
    return _batch("linalg chain", seed, is_short=False)


def short_cases(seed):
    """Short chains of few kinds of op."""
    return _batch("linalg short", seed, is_short=True)


FAMILIES = [chain_cases, short_cases]


def _batch(family, seed, is_short):
    mesh, solve = mesh_and_solver(f"{family} {seed}")
    return [_case(f"{family} {seed}.{index}", mesh, solve, is_short) for index in range(BATCH)]


def _case(name, mesh, solve, is_short):
    draw = Writer(name, mesh)
    shape = draw.shape(draw.choice([1, 1, 2, 2, 2, 3, 3, 4]), MOST_FIRST_ELEMENTS)
    if len(shape) == 1 and draw.chance():
        # A vector loop and its remainder can go wrong at any one width.
        shape = (draw.randint(1, 70),)
    first = draw.argument(shape, draw.dtype())
    draw.values.append(first)
    ops = draw.narrow(OPS, first) if is_short else OPS
    length = draw.randint(2, 3) if is_short else draw.randint(1, 5)
    statements = [_statement(draw, ops, position == length - 1) for position in range(length)]
    return LinalgCase(name, mesh, solve, tuple(draw.arguments), tuple(statements))


def _statement(draw, ops, is_last):
    """Draws ops until one suits. After many misses, any op will do."""
    before, misses = len(draw.arguments), 0
    while True:
        x = draw.values[-1] if draw.chance(0.85) else draw.choice(draw.values)
        draw.lines, draw.arguments[before:] = [], []
        with contextlib.suppress(UnsuitableError):
            name, results = control.apply(draw, ops if misses < 20 else OPS, x)
            draw.values += draw.shuffled(results)
            targets = {value: draw.sharding(value.rank) for value in results}
            # A value that is not returned can fuse, and take any layout.
            return Statement(name, targets, "\n".join(draw.lines), is_last or draw.chance(0.2))
        misses += 1
