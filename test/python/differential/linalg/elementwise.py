"""Ops on each element: as `arith` on tensors, as named ops, and in the body of a generic op."""

import jax.numpy as jnp

from ..op import ANY_RANK, op
from .reducers import REDUCERS
from .tensor import ELEMENTS, typed

NAMED = {
    "addi": "add",
    "subi": "sub",
    "muli": "mul",
    "maxsi": "max",
    "minsi": "min",
    "addf": "add",
    "subf": "sub",
    "mulf": "mul",
    "maximumf": "max",
    "minimumf": "min",
}
UNARY = {
    "i": ["math.absi", "math.ctpop", "math.ctlz", "math.cttz"],
    "f": ["arith.negf", "math.absf", "math.floor", "math.ceil"],
}
BY_CONSTANT = [
    *("divsi", "divui", "remsi", "remui", "floordivsi", "ceildivsi", "shli", "shrsi", "shrui")
]
PREDICATES = {
    "i": ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"],
    "f": ["oeq", "one", "olt", "ole", "ogt", "oge", "ord", "ueq", "une", "ult", "uge", "uno"],
}


def _apply(draw, name, inputs, bound):
    """Applies a scalar op whose operands and result have one type."""
    x = inputs[0]

    def text(operands, type_):
        return f"{name} {', '.join(map(str, operands))} : {type_}"

    if draw.chance(0.35):
        return draw.define(text(inputs, "$"), x.shape, x.dtype, bound)
    if draw.chance(0.2):
        out = draw.destination(x.shape, x.dtype)
        mapped = f"linalg.map {{ {name} }} ins({typed(*inputs)}) outs({typed(out)})"
        return draw.define(mapped, x.shape, x.dtype, bound)
    return draw.each(inputs, x.dtype, lambda *each: draw.scalar(text(each, x.element)), bound)


@op(kinds="if", ranks=ANY_RANK)
def unary(draw, x):
    return _apply(draw, draw.choice(UNARY[x.kind]), [x], x.bound)


@op(ranks=ANY_RANK, weight=3)
def binary(draw, x):
    name = draw.choice([*REDUCERS[x.kind], "subf" if x.kind == "f" else "subi"])
    other = draw.operand(x.shape, x.dtype, 9)
    x = draw.within(x, x.limit / 10)
    bounds = {"mulf": x.bound * other.bound, "addf": x.bound + 9, "subf": x.bound + 9}
    bound, inputs = bounds.get(name, max(x.bound, 9)), draw.shuffled([x, other])
    if name in NAMED and x.kind != "b" and draw.chance(0.4):
        return draw.named(NAMED[name], inputs, draw.destination(x.shape, x.dtype), bound)
    return _apply(draw, f"arith.{name}", inputs, bound)


@op(kinds="i", ranks=ANY_RANK)
def by_constant(draw, x):
    """Divisions and shifts, which are defined for every `x` only with such a constant."""
    constant = draw.splat(x.shape, x.dtype, draw.randint(1, 7))
    return _apply(draw, f"arith.{draw.choice(BY_CONSTANT)}", [x, constant], x.bound)


@op(ranks=ANY_RANK)
def select(draw, x):
    kind = "f" if x.kind == "f" else "i"
    compare = f"arith.cmp{kind} {draw.choice(PREDICATES[kind])}"
    edge, other = (draw.operand(x.shape, x.dtype) for _ in range(2))
    mask = draw.each(
        [x, edge], "bool", lambda a, b: draw.scalar(f"{compare}, {a}, {b} : {x.element}")
    )
    if draw.chance(0.2):
        return mask
    bound = max(x.bound, other.bound)
    if draw.chance():
        return draw.named("select", [mask, x, other], draw.destination(x.shape, x.dtype), bound)
    text = f"arith.select {mask}, {x}, {other} : {mask.type}, $"
    return draw.define(text, x.shape, x.dtype, bound)


@op(ranks=ANY_RANK, weight=2)
def convert(draw, x):
    dtype = draw.dtype("if")
    source, target = (jnp.dtype(each).itemsize for each in (x.dtype, dtype))
    sign, bound = draw.choice("su"), x.bound
    if dtype == x.dtype:
        return draw.named("copy", [x], draw.destination(x.shape, dtype), bound)
    if x.kind == "f" and "float" in dtype:
        if source == target:
            dtype, target = "float32", 4
        name, x = ("extf", x) if source < target else ("truncf", draw.within(x, 256))
        bound = x.bound
    elif x.kind == "f":
        # These two also replace a NaN, whose conversion is not defined.
        for clamp, edge in (("maxnumf", -2 if sign == "s" else 0), ("minnumf", 2)):
            x = _apply(draw, f"arith.{clamp}", [x, draw.splat(x.shape, x.dtype, edge)], x.bound)
        name = f"fpto{sign}i"
    elif "float" in dtype:
        x = _cast(draw, "trunci", x, "int8") if source > 1 else x
        name, bound = f"{sign}itofp", 255
    else:
        name = "trunci" if source > target else f"ext{sign}i"
    return _cast(draw, name, x, dtype, bound if "float" in dtype else 2)


def _cast(draw, name, x, dtype, bound=2):
    if draw.chance(0.4):
        return draw.define(f"arith.{name} {x} : {x.type} to $", x.shape, dtype, bound)
    types = f"{x.element} to {ELEMENTS[dtype]}"
    return draw.each([x], dtype, lambda each: draw.scalar(f"arith.{name} {each} : {types}"), bound)
