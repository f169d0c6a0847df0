"""The `arith` ops that can reduce, and operands on which they are exact in any order."""

import math

import numpy as np

_INTEGER = ["addi", "muli", "andi", "ori", "xori", "maxsi", "minsi", "maxui", "minui"]
REDUCERS = {
    "b": _INTEGER,
    "i": ["addi", *_INTEGER],
    "f": ["addf", "addf", "mulf", "maximumf", "minimumf", "maxnumf", "minnumf"],
}
START_BOUND = 9


def _identity(name, dtype):
    if name in ("maxsi", "minsi"):
        low, high = (-1, 0) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return low if name == "maxsi" else high
    identities = {"muli": 1, "mulf": 1, "andi": -1, "minui": -1}
    identities |= dict.fromkeys(["maximumf", "maxnumf"], -math.inf)
    identities |= dict.fromkeys(["minimumf", "minnumf"], math.inf)
    return identities.get(name, 0)


def start(draw, name, shape, dtype):
    """The initial value of a reduction. Half of the time, it is no identity."""
    if draw.chance():
        return draw.operand(shape, dtype, START_BOUND)
    return draw.splat(shape, dtype, _identity(name, dtype))


def terms(draw, name, x, count, scale=1):
    """Prepares `x` for `count` of its elements to be reduced, each `scale` times as large at most.

    Returns the operand, and the bound of the result.
    """
    if name in ("addf", "subf"):
        x = draw.within(x, (x.limit - START_BOUND) / max(count * scale, 1))
        return x, x.bound * count * scale + START_BOUND
    if name in ("mulf", "muli") and x.kind != "b":
        return draw.each([x], x.dtype, lambda element: _factor(draw, element)), START_BOUND
    x = draw.within(x, x.limit / scale)
    return x, max(x.bound * scale, START_BOUND) if x.kind == "f" else START_BOUND


def _factor(draw, x):
    """A number that neither grows a product of floats nor wipes out one of integers."""
    one = draw.number(1, x.dtype)
    if x.kind == "i":
        return draw.scalar(f"arith.ori {x}, {one} : {x.element}")
    is_small = draw.scalar(f"arith.cmpf olt, {x}, {one} : {x.element}")
    return draw.scalar(f"arith.select {is_small}, {draw.number(-1, x.dtype)}, {one} : {x.element}")
