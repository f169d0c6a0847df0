"""Puts an op in a loop or a branch."""

from ..draw import replaced
from ..op import op, ops_of
from . import elementwise, generic, moving, named
from .tensor import Tensor, typed
from .writer import UnsuitableError

PLAIN_OPS = ops_of(elementwise, generic, named, moving)
CARRIED_BOUND = 9


def apply(draw, ops, x):
    """Writes one of the ops on `x`. Returns its name and its results."""
    chosen = draw.choice([op for op in ops if op.takes(x)] or [moving.constrain])
    results = chosen.write(draw, x)
    return chosen.name, [results] if isinstance(results, Tensor) else results


def _step(draw, x):
    """Writes an op on `x`, and fits its result to the type of `x` and to the bound of a loop."""
    _, (y, *_) = apply(draw, PLAIN_OPS, x)
    if y.dtype != x.dtype or y.size == 0:
        raise UnsuitableError
    y = draw.within(y, CARRIED_BOUND)
    if y.shape == x.shape:
        return y
    # The last dims of the two are matched, and as much as fits is copied.
    common = list(map(min, x.shape[::-1], y.shape[::-1]))[::-1]
    source, target = (
        moving.window([0] * each.rank, [1] * (each.rank - len(common)) + common) for each in (y, x)
    )
    return moving.insert(draw, moving.extract(draw, y, source, common), x, target)


def _for(draw, x, limits, body):
    """`body` takes the counter and the carried tensor, and returns the next one."""
    start, stop, step = (
        draw.number(each, "index") if isinstance(each, int) else each for each in limits
    )
    counter = draw.new((), "bool")
    carried, result = (draw.new(x.shape, x.dtype, CARRIED_BOUND) for _ in range(2))
    draw.lines.append(
        f"{result} = scf.for {counter} = {start} to {stop} step {step} "
        f"iter_args({carried} = {x}) -> ({x.type}) {{"
    )
    following = body(counter, carried)
    draw.lines += [f"scf.yield {typed(following)}", "}"]
    return result


@op(empty=False, weight=2)
def for_loop(draw, x):
    x = draw.within(x, CARRIED_BOUND)
    stop = draw.index(5) if draw.chance(0.4) else draw.randint(0, 4)
    limits = draw.choice([0, 0, 1]), stop, draw.choice([1, 1, 2])
    return _for(draw, x, limits, lambda _, carried: _step(draw, carried))


@op(empty=False, weight=2)
def tiled_loop(draw, x):
    """Rewrites one tile on each trip. Tiles may overlap, or leave gaps."""
    x, dim = draw.within(x, CARRIED_BOUND), draw.dim(x)
    length = draw.randint(1, min(x.shape[dim], 4))
    shape = replaced(x.shape, dim, length)

    def body(counter, carried):
        where = moving.window(replaced([0] * x.rank, dim, counter), shape)
        tile = moving.extract(draw, draw.choice([x, carried]), where, shape)
        return moving.insert(draw, _step(draw, tile), carried, where)

    return _for(draw, x, (0, x.shape[dim] - length + 1, draw.choice([length, length, 1, 3])), body)


@op(empty=False)
def while_loop(draw, x):
    x, zero, stop = draw.within(x, CARRIED_BOUND), draw.number(0, "index"), draw.index(4)
    before, after, end = (draw.new((), "bool") for _ in range(3))
    tested, carried, result = (draw.new(x.shape, x.dtype, CARRIED_BOUND) for _ in range(3))
    types = f"index, {x.type}"
    draw.lines.append(
        f"{end}, {result} = scf.while ({before} = {zero}, {tested} = {x}) "
        f": ({types}) -> ({types}) {{"
    )
    goes_on = draw.scalar(f"arith.cmpi ult, {before}, {stop} : index")
    draw.lines += [
        f"scf.condition({goes_on}) {before}, {tested} : {types}",
        "} do {",
        f"^bb0({after}: index, {carried}: {x.type}):",
    ]
    counter = draw.scalar(f"arith.addi {after}, {draw.number(1, 'index')} : index")
    following = _step(draw, carried)
    draw.lines += [f"scf.yield {counter}, {following} : {types}", "}"]
    return result


@op(empty=False)
def branch(draw, x):
    condition = draw.scalar(f"arith.index_cast {draw.index(2)} : index to i1")
    result = draw.new(x.shape, x.dtype, max(x.bound, CARRIED_BOUND))
    for opening in (f"{result} = scf.if {condition} -> ({x.type}) {{", "} else {"):
        draw.lines.append(opening)
        value = _step(draw, x) if draw.chance(0.8) else x
        draw.lines.append(f"scf.yield {typed(value)}")
    draw.lines.append("}")
    return result
