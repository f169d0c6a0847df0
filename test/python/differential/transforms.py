"""Puts an op under a gradient, a `vmap`, a loop or a branch."""

from dataclasses import replace

from . import arithmetic, indexing, moving, reducing, windows
from .draw import Value
from .op import op, ops_of

PLAIN_OPS = ops_of(moving, windows, indexing, reducing, arithmetic)


def _inner(draw, x, differentiable=False, but=None):
    """Draws an exact op on `x`. Returns its source and the arguments that it added."""
    differentiable |= draw.is_differentiated
    choices = [inner for inner in PLAIN_OPS if inner.takes(x) and inner.effect != "rounds"]
    choices = [op for op in choices if op is not but and (op.differentiable or not differentiable)]
    before = len(draw.arguments)
    source = draw.choice(choices).write(draw, x)
    return source, range(before, len(draw.arguments))


def _step(draw, x, differentiable=False):
    """The source of an op on `x` that keeps its type, and keeps its numbers small."""
    return f"tame(fit({_inner(draw, x, differentiable)[0]}, {x}))"


def _gradient(draw, x, source, added):
    ((shape, dtype), *_) = draw.types_of(source, x)
    if dtype != x.dtype:
        return source
    others = (draw.arguments[index].value for index in added)
    names = ", ".join(map(str, [x, *(value for value in others if value.dtype == dtype)]))
    return f"pullback(lambda {names}: {source}, [{names}], {draw.like(x, shape)})"


@op(kinds="f", effect="grows", weight=12)
def gradient(draw, x):
    return _gradient(draw, x, *_inner(draw, x, differentiable=True))


@op(kinds="f", ranks=(3, 4, 4), effect="grows", weight=2)
def convolution_gradient(draw, x):
    source = windows.convolution.write(draw, x)
    return _gradient(draw, x, source, [len(draw.arguments) - 1])


@op(ranks=(1, 2, 2, 3, 3, 4), effect="grows", weight=5)
def vmap(draw, x):
    dim = draw.dim(x)
    row = Value(x.name, x.shape[:dim] + x.shape[dim + 1 :], x.dtype)
    source, added = _inner(draw, row, but=arithmetic.bitcast)  # JAX cannot map one that widens.
    mapped = {x.name: dim}
    for index in added:
        argument = draw.arguments[index]
        # JAX cannot map the initial value of a reduction.
        is_start = source.startswith(f"lax.reduce({x}, {argument.value},")
        if "{shape}" in argument.template and not is_start and draw.chance(0.7):
            value = replace(argument.value, shape=(x.shape[dim], *argument.value.shape))
            draw.arguments[index] = replace(argument, value=value, spec=draw.sharding(value.rank))
            mapped[value.name] = 0
    names = ", ".join(mapped)
    return f"jax.vmap(lambda {names}: {source}, {tuple(mapped.values())})({names})"


@op(kinds="iufc", effect="grows", weight=2)
def loop(draw, x):
    # JAX has a gradient only for a loop whose length is a constant.
    is_constant = draw.is_differentiated or draw.chance()
    trips = draw.randint(0, 3) if is_constant else draw.argument((), "int32", 0, 3)
    if draw.is_differentiated or draw.chance(0.7):
        return f"lax.fori_loop(0, {trips}, lambda _, {x}: {_step(draw, x)}, {x})"
    # Its end depends on every device's data.
    goes_on = f"lambda state: (state[0] < {trips}) & state[1].astype(bool).any()"
    body = f"lambda state: (state[0] + 1, (lambda {x}: {_step(draw, x)})(state[1]))"
    return f"lax.while_loop({goes_on}, {body}, (np.int32(0), {x}))[::-1]"


@op(kinds="iufc", ranks=(0, 1, 1, 2, 2, 3), effect="grows", weight=2)
def scan(draw, x):
    rows, before = draw.like(x, (draw.size(5), *x.shape)), len(draw.arguments) - 1
    differentiate = x.kind == "f" and draw.chance()
    body = f"lambda {x}, row: (row + {_step(draw, x, differentiate)}, {x})"
    if draw.chance(0.3):
        body = f"jax.checkpoint({body})"
    source = f"lax.scan({body}, {x}, {rows}, reverse={draw.chance(0.3)})"
    if not differentiate:
        return source
    # Rounding is no risk over a few trips in a wide type.
    is_wide = x.dtype in ("float32", "float64")
    return _gradient(draw, x, source, [before]) if is_wide and rows.shape[0] < 4 else source


@op(kinds="iufc", effect="grows", weight=2)
def branch(draw, x):
    branches = [f"lambda {x}: {_step(draw, x)}" for _ in range(draw.randint(1, 2))]
    branches = ", ".join(draw.shuffled([*branches, f"lambda {x}: {x}"]))
    index = draw.argument((3,), "int32", -1, 2)
    return f"lax.switch({index}.sum(), [{branches}], {x})"
