"""Ops that combine or order the elements along a dim."""

import numpy as np

from .op import ANY_RANK, op

BEST_PAIR = (
    "lambda p, q: (lax.max(p[0], q[0]), "
    "lax.select((p[0] > q[0]) | (p[0] == q[0]) & (p[1] < q[1]), p[1], q[1]))"
)
"""A reducer of two results: the greatest value, and the lowest tag that it has."""


def _limit(x, end):
    if x.kind == "b":
        return f"np.bool_({end == 'max'})"
    if x.kind == "f":
        return f"np.array({'np.inf' if end == 'max' else '-np.inf'}, {x}.dtype)"
    return f"np.{x.dtype}({getattr(np.iinfo(x.dtype), end)})"


def lowest(x):
    return _limit(x, "min")


def highest(x):
    return _limit(x, "max")


def _factors(x):
    """The source of numbers made from `x`, whose product is the same in any order."""
    if x.kind in "iu":
        return f"({x} | 1)"
    return f"jnp.where({x}.real > 0, {x.scalar('1j' if x.kind == 'c' else 1)}, -1)"


@op(kinds="iufc", ranks=ANY_RANK, effect="grows", weight=2)
def sum_(draw, x):
    total = f"{x}.sum({draw.dims(x)}, {x}.dtype, keepdims={draw.chance(0.3)})"
    return total if draw.chance(0.7) else f"{total} + {draw.like(x, ())}"


@op(kinds="iufc", effect="keeps", differentiable=False)
def product(draw, x):
    return f"lax.reduce_prod({_factors(x)}, {draw.dims(x)})"


@op(kinds="biuf", effect="compares", differentiable=False)
def extremum(draw, x):
    start, combine = draw.choice([(lowest(x), "lax.max"), (highest(x), "lax.min")])
    if draw.chance(0.3):  # Any start will do, as it may be counted twice.
        start = draw.like(x, ())
    return f"lax.reduce({x}, {start}, {combine}, {draw.dims(x)})"


@op(kinds="biu", effect="keeps")
def bitwise_reduction(draw, x):
    return f"lax.reduce_{draw.choice(['and', 'or', 'xor'])}({x}, {draw.dims(x)})"


@op(kinds="f", empty=False, effect="rounds")
def statistic(draw, x):
    name = draw.choice(["jnp.mean", "jnp.var", "jax.nn.logsumexp", "jax.nn.softmax"])
    return f"{name}({x}, {draw.dims(x)})"


@op(kinds="biuf", empty=False, effect="compares", differentiable=False, weight=2)
def argmax(draw, x):
    dim = None if draw.chance(0.15) else draw.dim(x)
    return f"jnp.{draw.choice(['argmax', 'argmin'])}({x}, {dim})"


@op(kinds="iuf", effect="grows", differentiable=False, weight=2)
def custom_reducer(draw, x):
    tags, zero = draw.argument(x.shape, "int32", 0, 99), x.scalar(0)
    operands, starts, combine = draw.choice(
        [
            (f"({x}, {tags})", f"({lowest(x)}, np.int32(100))", BEST_PAIR),
            (
                f"({x}, {x}, {tags})",
                f"({zero}, {highest(x)}, np.int32(0))",
                "lambda p, q: (p[0] + q[0], lax.min(p[1], q[1]), p[2] ^ q[2])",
            ),
            # The greatest tag, and the sum of the values that have it.
            (
                f"({x}, {tags} % 3)",
                f"({zero}, np.int32(-1))",
                "lambda p, q: (p[0] * (p[1] >= q[1]) + q[0] * (q[1] >= p[1]), lax.max(p[1], q[1]))",
            ),
            (f"{tags} + {x}.astype(bool)", "np.int32(0)", "lambda p, q: p + q + 2 * p * q"),
        ]
    )
    return f"lax.reduce({operands}, {starts}, {combine}, {draw.dims(x)})"


@op(kinds="iufc", effect="grows", weight=2)
def running_sum(draw, x):
    return f"lax.cumsum({x}, {draw.dim(x)}, {draw.chance(0.3)})"


@op(kinds="iufc", effect="keeps", differentiable=False)
def running_product(draw, x):
    return f"lax.cumprod({_factors(x)}, {draw.dim(x)}, {draw.chance(0.3)})"


@op(kinds="iuf", effect="compares", differentiable=False)
def running_extremum(draw, x):
    return f"lax.{draw.choice(['cummax', 'cummin'])}({x}, {draw.dim(x)}, {draw.chance(0.3)})"


@op(kinds="f", effect="rounds")
def running_logsumexp(draw, x):
    return f"lax.cumlogsumexp({x}, {draw.dim(x)}, {draw.chance(0.3)})"


@op(kinds="iufc", ranks=(1, 2), effect="grows")
def associative_scan(draw, x):
    return f"lax.associative_scan(jnp.add, {x}, {draw.chance(0.3)}, {draw.dim(x)})"


@op(effect="compares", weight=2)
def sort(draw, x):
    dim = draw.dim(x)
    if draw.chance():
        name = draw.choice(["sort", "argsort"])
        return f"jnp.{name}({x}, {dim}, descending={draw.chance()})"
    others = [draw.argument(x.shape, draw.dtype(), -9, 9) for _ in range(draw.randint(1, 2))]
    operands = ", ".join(map(str, [x, *others]))
    return f"lax.sort(({operands}), {dim}, num_keys={draw.randint(1, 2)})"


@op(kinds="iuf", effect="compares", weight=3)
def top_k(draw, x):
    dim = draw.choice([x.rank - 1, draw.dim(x)])
    count = min(draw.choice([1, 2, 3, draw.randint(0, x.shape[dim])]), x.shape[dim])
    return f"lax.top_k({x}, {count}, axis={dim})"


@op(kinds="biuf", effect="compares")
def sorted_prefix(draw, x):
    dim = draw.dim(x)
    part = draw.choice([":1", ":2", ":3", "-2:", "1:3"])
    return f"jnp.{draw.choice(['sort', 'argsort'])}({x}, {dim})[{':, ' * dim}{part}]"
