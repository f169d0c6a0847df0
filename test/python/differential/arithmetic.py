"""Elementwise ops, products, iotas and random numbers."""

import math

import jax.numpy as jnp

from .draw import MAX_ELEMENTS, kind_of
from .op import ANY_RANK, op

EXACT_UNARY = {
    "b": ["bitwise_not"],
    "i": ["neg", "abs", "sign", "bitwise_not", "population_count", "clz"],
    "u": ["neg", "sign", "bitwise_not", "population_count", "clz"],
    "f": ["neg", "abs", "sign", "floor", "ceil", "round", "is_finite"],
    "c": ["neg", "real", "imag", "conj"],
}
INTEGER_BINARY = [
    *("div", "rem", "bitwise_and", "bitwise_or", "bitwise_xor", "max", "min"),
    *("shift_left", "shift_right_arithmetic", "shift_right_logical"),
]
ROUNDED_UNARY = """
    atan cbrt cos cosh erf erfc exp exp2 expm1 log log1p logistic rsqrt sin sinh sqrt tan tanh
"""


def _broadcastable(draw, x):
    shape = [draw.choice([size, size, size, 1]) for size in x.shape]
    return draw.like(x, shape[draw.choice([0, 0, draw.randint(0, x.rank)]) :])


@op(ranks=ANY_RANK, effect="keeps")
def unary(draw, x):
    return f"lax.{draw.choice(EXACT_UNARY[x.kind])}({x})"


@op(ranks=ANY_RANK, effect="grows", weight=2)
def binary(draw, x):
    names = ["add", "multiply", "maximum", "minimum"] + ["subtract"] * (x.kind != "b")
    return f"jnp.{draw.choice(names)}({x}, {_broadcastable(draw, x)})"


@op(kinds="iu", ranks=ANY_RANK, effect="keeps")
def integer_binary(draw, x):
    return f"lax.{draw.choice(INTEGER_BINARY)}({x}, {draw.argument(x.shape, x.dtype, -2, 9)})"


@op(kinds="biuf", ranks=ANY_RANK, effect="compares")
def select(draw, x):
    relation = draw.choice(["<", "<=", "==", "!=", ">", ">="])
    return f"jnp.where({x} {relation} {_broadcastable(draw, x)}, {x}, {_broadcastable(draw, x)})"


@op(kinds="iuf", ranks=ANY_RANK, effect="compares", differentiable=False)
def clamp(draw, x):
    low, high = (draw.like(x, draw.choice([(), x.shape])) for _ in range(2))
    return f"lax.clamp({low}, {x}, {high})"


@op(kinds="biuf", ranks=ANY_RANK, effect="compares", differentiable=False)
def convert(draw, x):
    return f"{x}.astype({draw.dtype()!r})"


@op(kinds="iu", ranks=ANY_RANK, differentiable=False)
def bitcast(draw, x):
    dtype = draw.dtype("iu")
    ratio = jnp.dtype(dtype).itemsize // jnp.dtype(x.dtype).itemsize
    operand = f"jnp.stack([{x}, ~{x}] * {ratio // 2}, -1)" if ratio > 1 else x
    return f"lax.bitcast_convert_type({operand}, {dtype!r})"


@op(kinds="f", ranks=ANY_RANK, effect="rounds", weight=2)
def function(draw, x):
    if draw.chance(0.3):
        name = draw.choice(["arctan2", "divide", "power", "fmod", "logaddexp", "hypot"])
        return f"jnp.{name}({x}, {_broadcastable(draw, x)})"
    return f"lax.{draw.choice(ROUNDED_UNARY.split())}({x})"


@op(kinds="iufc", ranks=ANY_RANK, effect="grows", weight=3)
def dot_general(draw, x):
    roles = draw.choices(["free", "contracted", "contracted", "batch"], k=x.rank)
    contracted, batch = (
        draw.shuffled([dim for dim, role in enumerate(roles) if role == wanted])
        for wanted in ("contracted", "batch")
    )
    sizes = [x.shape[dim] for dim in contracted + batch]
    kept = math.prod(size for dim, size in enumerate(x.shape) if dim not in contracted)
    sizes += draw.shape(draw.randint(0, 2), min(2 * MAX_ELEMENTS / max(kept, 1), 16))
    order = draw.shuffled(range(len(sizes)))
    other = draw.like(x, [sizes[source] for source in order])
    places = list(map(order.index, range(len(contracted + batch))))
    numbers = ((contracted, places[: len(contracted)]), (batch, places[len(contracted) :]))
    wider = {"i": "int32", "u": "uint32", "f": "float32"}.get(x.kind)
    result = wider if jnp.dtype(x.dtype).itemsize < 4 and draw.chance() else None
    return f"lax.dot_general({x}, {other}, {numbers}, preferred_element_type={result!r})"


@op(kinds="iufc", effect="grows")
def iota(draw, x):
    return f"{x} + lax.broadcasted_iota({x.dtype!r}, {x.shape}, {draw.dim(x)})"


@op(ranks=(2, 2, 3))
def triangle(draw, x):
    return f"jnp.{draw.choice(['tril', 'triu'])}({x}, {draw.randint(-2, 2)})"


@op(effect="grows")
def constant(draw, x):
    return f"{x} + whole({draw.randrange(1000)}, {x.shape}, {x.dtype!r}, -2, 2)"


def _key(draw):
    return f"jax.random.wrap_key_data({draw.argument((2,), 'uint32', 0, 10**9)})"


@op(ranks=ANY_RANK, effect="keeps")
def random_bits(draw, x):
    key = draw.choice(["{}", "jax.random.fold_in({}, 3)"]).format(_key(draw))
    if draw.chance():
        return f"jnp.where(jax.random.bernoulli({key}, 0.5, {x.shape}), {x}, {x.scalar(0)})"
    return f"({x}, jax.random.bits({key}, {x.shape}, {draw.dtype('u')!r}))"


@op(kinds="if", effect="rounds")
def random_numbers(draw, x):
    if kind_of(x.dtype) == "i":
        return f"{x} + jax.random.randint({_key(draw)}, {x.shape}, -5, 50, {x}.dtype)"
    name = draw.choice(["uniform", "normal"])
    return f"{x} + jax.random.{name}({_key(draw)}, {x.shape}, {x}.dtype)"
