"""Generic ops, with indexing maps of every sort."""

import math

from ..op import ANY_RANK, op
from . import reducers
from .tensor import loops
from .writer import UnsuitableError

MOST_ITERATIONS = 5000


class _Nest:
    """The loops of a generic op, which are added as its operands need them."""

    def __init__(self, draw, oddness):
        self.draw, self.oddness = draw, oddness
        self.sizes = {}
        """The trip count of each loop, by its name."""

    def loop(self, size):
        name = f"d{len(self.sizes)}"
        self.sizes[name] = size
        return name

    def read(self, size):
        """An index into a dim of that size, from new loops or as a diagonal."""
        draw = self.draw
        if size == 0 or not draw.chance(self.oddness):
            return self.loop(size)
        step, start = draw.randint(1, 3), draw.randrange(min(size, 3))
        steps = (size - 1 - start) // step + 1
        match draw.choice(
            ["reversed", "strided", "window", "fixed", "repeated", "wrapped", "same"]
        ):
            case "reversed":
                return f"{size - 1 - start} - {self.loop(steps)} * {step}"
            case "strided":
                return f"{self.loop(steps)} * {step} + {start}"
            case "window":
                return f"{self.loop(steps)} * {step} + {self.loop(start + 1)}"
            case "fixed":
                return str(draw.randrange(size))
            case "repeated":
                return f"{self.loop(size * step)} floordiv {step}"
            case "wrapped":
                return f"({self.loop(size + start)} + {step}) mod {size}"
        alike = [name for name, other in self.sizes.items() if other == size]
        return draw.choice(alike) if alike else self.loop(size)

    def write(self, names):
        """The shape of an output and its indices. No two iterations of `names` write one place."""
        draw, dims = self.draw, []
        for name in draw.shuffled(names) if draw.chance() else names:
            size, step, start = self.sizes[name], draw.randint(1, 3), draw.randrange(3)
            last = (size - 1) * step + start
            if size == 0 or not draw.chance(self.oddness):
                dims.append((size, name))
            elif draw.chance(0.3):
                dims.append((size, f"{size - 1} - {name}"))
            elif draw.chance(0.3):
                dims.append((last + 1, f"{last} - {name} * {step}"))
            elif (step, start) == (1, 0):
                dims.append((size + 2, f"{name} + 1"))
            else:
                dims.append((last + draw.randint(1, 3), f"{name} * {step} + {start}"))
        if draw.chance(self.oddness / 3):
            diagonals = [(self.sizes[name], name) for name in names]
            dims.insert(draw.randint(0, len(dims)), draw.choice([(1, "0"), (3, "1"), *diagonals]))
        return [size for size, _ in dims], [index for _, index in dims]

    def partner(self, indices):
        """The shape and indices of another input. It sizes each loop that `indices` do not."""
        names = [name for name in self.sizes if name not in indices or self.draw.chance(0.6)]
        names = self.draw.shuffled(names)
        return [self.sizes[name] for name in names], names


def _arith(draw, name, x, *operands):
    return draw.scalar(f"arith.{name} {', '.join(map(str, operands))} : {x.element}")


def _position(draw, x, loop):
    """The index of a loop, as a number of the type of `x` that is below 7."""
    index = draw.scalar(f"linalg.index {loop} : index")
    index = draw.scalar(f"arith.remui {index}, {draw.number(7, 'index')} : index")
    if x.kind != "f":
        return draw.scalar(f"arith.index_cast {index} : index to {x.element}")
    index = draw.scalar(f"arith.index_cast {index} : index to i32")
    return draw.scalar(f"arith.sitofp {index} : i32 to {x.element}")


def _generic(draw, x, oddness, reduces):
    nest = _Nest(draw, oddness)
    reads = [nest.read(size) for size in x.shape]
    if draw.chance(0.3):
        nest.loop(draw.size(6))
    if math.prod(nest.sizes.values()) > MOST_ITERATIONS:
        raise UnsuitableError
    reduced = [name for name in nest.sizes if reduces and draw.chance()]
    kept = [name for name in nest.sizes if name not in reduced]
    shape, writes = nest.write(kept)
    partner_shape, partner_reads = nest.partner(reads + writes)

    suffix = "f" if x.kind == "f" else "i"
    reducer = draw.choice([*reducers.REDUCERS[x.kind], f"sub{suffix}"])
    accumulates = bool(reduced) or draw.chance(0.3)
    # A term is the element of `x`, alone or joined with that of its partner or with a position.
    mix = draw.choice([None, f"mul{suffix}", f"mul{suffix}", f"add{suffix}", "position"])
    if reducer == "mulf" or not nest.sizes:
        mix = None
    count = math.prod(nest.sizes[name] for name in reduced)
    scale = {None: 1, "position": 4}.get(mix, 2)
    x, bound = reducers.terms(draw, reducer, x, count, scale)

    inputs = [(x, reads)]
    if mix not in (None, "position") or not nest.sizes.keys() <= {*reads, *writes}:
        inputs.append((draw.operand(partner_shape, x.dtype, 2), partner_reads))
    if accumulates:
        out = reducers.start(draw, reducer, shape, x.dtype)
    elif sorted(writes) == sorted(kept):
        out = draw.destination(shape, x.dtype)
    else:
        out = draw.operand(shape, x.dtype, reducers.START_BOUND)

    def body(term, *others):
        if mix == "position":
            position = _position(draw, x, draw.randrange(len(nest.sizes)))
            term = _arith(draw, f"add{suffix}", x, term, position)
        elif mix:
            term = _arith(draw, mix, x, term, others[0])
        operands = [others[-1], term]
        if not reducer.startswith("sub"):
            operands = draw.shuffled(operands)
        return [_arith(draw, reducer, x, *operands) if accumulates else term]

    iterators = ["reduction" if name in reduced else "parallel" for name in nest.sizes]
    return draw.generic(iterators, inputs, [(out, writes)], body, bound)


@op(ranks=ANY_RANK, weight=2)
def plain_map(draw, x):
    return _generic(draw, x, oddness=0, reduces=False)


@op(weight=4)
def odd_map(draw, x):
    return _generic(draw, x, oddness=0.4, reduces=False)


@op(weight=3)
def plain_reduction(draw, x):
    return _generic(draw, x, oddness=0, reduces=True)


@op(weight=3)
def odd_reduction(draw, x):
    return _generic(draw, x, oddness=0.4, reduces=True)


def _along(draw, x, dims, outs, body, bound):
    """Reduces those dims of `x`. `outs` makes the initial values from their shape."""
    kept = [dim for dim in range(x.rank) if dim not in dims]
    outputs = [(out, loops(kept)) for out in outs([x.shape[dim] for dim in kept])]
    iterators = ["reduction" if dim in dims else "parallel" for dim in range(x.rank)]
    return draw.generic(iterators, [(x, loops(range(x.rank)))], outputs, body, bound)


@op()
def two_reductions(draw, x):
    dims = draw.dims(x)
    names = draw.sample([name for name in reducers.REDUCERS[x.kind] if name != "mulf"], 2)
    count = math.prod(x.shape[dim] for dim in dims)
    x, bound = reducers.terms(draw, "addf" if x.kind == "f" else "addi", x, max(count, 1))

    def starts(shape):
        return [reducers.start(draw, name, shape, x.dtype) for name in names]

    def body(term, *totals):
        pairs = zip(names, totals, strict=True)
        return [_arith(draw, name, x, total, term) for name, total in pairs]

    return _along(draw, x, dims, starts, body, bound)


@op(kinds="if")
def argmax(draw, x):
    dim = draw.dim(x)
    compare = "arith.cmpf ogt" if x.kind == "f" else "arith.cmpi sgt"

    def starts(shape):
        return [draw.operand(shape, x.dtype, 2), draw.splat(shape, "int32", -1)]

    def body(element, best, place):
        wins = draw.scalar(f"{compare}, {element}, {best} : {x.element}")
        here = draw.scalar(f"linalg.index {dim} : index")
        here = draw.scalar(f"arith.index_cast {here} : index to i32")
        return [
            _arith(draw, "select", x, wins, element, best),
            _arith(draw, "select", place, wins, here, place),
        ]

    return _along(draw, x, [dim], starts, body, x.bound)


@op(kinds="i")
def polynomial(draw, x):
    """A reduction whose result depends on the order of its terms."""

    def body(term, total):
        scaled = _arith(draw, "muli", x, total, draw.number(3, x.dtype))
        return [_arith(draw, "addi", x, scaled, term)]

    return _along(draw, x, [draw.dim(x)], lambda shape: [draw.operand(shape, x.dtype)], body, 2)


@op(empty=False)
def lookup(draw, x):
    """Reads `x` from within a body, at places that are data."""
    places = draw.argument(draw.shape(draw.randint(1, 2), 40), "int32", 100)

    def body(place):
        place = draw.scalar(f"arith.index_castui {place} : i32 to index")
        indices = (
            draw.scalar(f"arith.remui {place}, {draw.number(size, 'index')} : index")
            for size in x.shape
        )
        return draw.scalar(f"tensor.extract {x}[{', '.join(indices)}] : {x.type}")

    return draw.each([places], x.dtype, body, x.bound)
