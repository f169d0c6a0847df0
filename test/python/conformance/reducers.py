"""Regions of reductions, each with its meaning in NumPy."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Reducer(NamedTuple):
    name: str
    region: str
    """The block, with `{T}` for the element type."""
    combine: Callable[[np.ndarray, np.ndarray], np.ndarray]


def on_scalars(name, body, combine) -> Reducer:
    return Reducer(name, f"^bb0(%a: {{T}}, %b: {{T}}): {body} lmhlo.return %r : {{T}}", combine)


def on_tensors(name, body, combine) -> Reducer:
    """As TensorFlow wrote them. `{S}` in `body` is a tensor of one element."""
    region = f'^bb0(%a: {{S}}, %b: {{S}}): {body} "mhlo.return"(%r) : ({{S}}) -> ()'
    return Reducer(name, region.replace("{S}", "tensor<{T}>"), combine)


def upstream(op, combine) -> Reducer:
    return on_scalars(op, f"%r = {op} %a, %b : {{T}}", combine)


def mhlo(op, combine) -> Reducer:
    return on_tensors(f"mhlo.{op}", f'%r = "mhlo.{op}"(%a, %b) : ({{S}}, {{S}}) -> {{S}}', combine)


def _unsigned(combine):
    return lambda a, b: combine(*(x.view(f"u{x.itemsize}") for x in (a, b))).view(a.dtype)


def _ordering_zeros(combine, prefers_negative):
    return lambda a, b: np.where(
        a == b, np.where(np.signbit(a) == prefers_negative, a, b), combine(a, b)
    )


ADDI, MULI = upstream("arith.addi", np.add), upstream("arith.muli", np.multiply)
MAXSI, MINSI = upstream("arith.maxsi", np.maximum), upstream("arith.minsi", np.minimum)
MAXUI = upstream("arith.maxui", _unsigned(np.maximum))
MINUI = upstream("arith.minui", _unsigned(np.minimum))
ON_INTEGERS = ADDI, MULI, MAXSI, MINSI, MAXUI, MINUI

ANDI, ORI = upstream("arith.andi", np.bitwise_and), upstream("arith.ori", np.bitwise_or)
XORI = upstream("arith.xori", np.bitwise_xor)
BITWISE = ANDI, ORI, XORI

ADDF, MULF = upstream("arith.addf", np.add), upstream("arith.mulf", np.multiply)
MAXIMUMF = upstream("arith.maximumf", _ordering_zeros(np.maximum, False))
MINIMUMF = upstream("arith.minimumf", _ordering_zeros(np.minimum, True))
MAXNUMF, MINNUMF = upstream("arith.maxnumf", np.fmax), upstream("arith.minnumf", np.fmin)

COMPLEX_ADD, COMPLEX_MUL = upstream("complex.add", np.add), upstream("complex.mul", np.multiply)

# NumPy too adds bools by `or`, and orders complex numbers by their real parts first.
MHLO = (
    mhlo("add", np.add),
    mhlo("multiply", np.multiply),
    mhlo("maximum", np.maximum),
    mhlo("minimum", np.minimum),
)

# Neither commutative nor associative, so it shows the order of the members.
DIGITS = on_scalars(
    "10 * a + b",
    "%ten = arith.constant 10 : {T} %s = arith.muli %a, %ten : {T} %r = arith.addi %s, %b : {T}",
    lambda a, b: 10 * a + b,
)
