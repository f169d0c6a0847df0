"""Ops that move elements and compute nothing."""

import math

from .draw import MAX_ELEMENTS, replaced
from .op import ANY_RANK, op


def _starts(draw, x, sizes):
    """Start indices that are known only at run time, or constant, and often out of range."""
    dtype = draw.choice(["int32", "int32", "uint32", "int8", "uint8"])
    starts = []
    for size, part in zip(x.shape, sizes, strict=True):
        low, high = -2, min(size - part + 3, 127)
        if draw.chance(0.3):
            starts.append(f"np.{dtype}({draw.randint(0, high)})")
        else:
            starts.append(str(draw.argument((), dtype, low, high)))
    return f"[{', '.join(starts)}], allow_negative_indices={draw.chance()}"


def _part(draw, size):
    """The size of a part of a dim: often all of it or one element, and seldom none."""
    if size == 0 or draw.chance(0.02):
        return 0
    return draw.choice([size, 1, draw.randint(1, size), draw.randint(1, size)])


def _range(draw, size, steps):
    """The source of a Python slice."""
    length = _part(draw, size)
    start, step = draw.randint(0, size - length), draw.choice(steps)
    if step > 0:
        return f"{start}:{start + length}:{step}"
    return f"{start + length - 1}:{start - 1 if start else ''}:{step}"


@op(weight=2)
def slice_(draw, x):
    sizes = [_part(draw, size) for size in x.shape]
    starts = [draw.randint(0, size - part) for size, part in zip(x.shape, sizes, strict=True)]
    limits = [start + part for start, part in zip(starts, sizes, strict=True)]
    return f"lax.slice({x}, {starts}, {limits}, {draw.choices([1, 1, 1, 2, 3, 5], k=x.rank)})"


@op(weight=2)
def strided_slice(draw, x):
    """Keeps most of one dim, so that there is something left to slice again."""
    dim = draw.dim(x)
    start, stop = draw.choice([0, 1, 1, 2]), draw.choice(["", "", -1])
    return f"{x}[{':, ' * dim}{start}:{stop}:{draw.choice([1, 1, 2, 2, 3])}]"


@op()
def subscript(draw, x):
    def entry(size):
        if size and draw.chance(0.2):
            return str(draw.randrange(-size, size))
        return _range(draw, size, [1, 1, -1, 2, -2, -3])

    return f"{x}[{', '.join(map(entry, x.shape))}]"


@op()
def set_slice(draw, x):
    where = ", ".join(_range(draw, size, [1, 1, 1, 2, -1]) for size in x.shape)
    ((shape, _),) = draw.types_of(f"{x}[{where}]", x)
    return f"{x}.at[{where}].set({draw.argument(shape, x.dtype, 101, 120)})"


@op(weight=2)
def dynamic_slice(draw, x):
    sizes = [_part(draw, size) for size in x.shape]
    return f"lax.dynamic_slice({x}, slice_sizes={sizes}, start_indices={_starts(draw, x, sizes)})"


@op(weight=2)
def dynamic_update_slice(draw, x):
    update = draw.argument([_part(draw, size) for size in x.shape], x.dtype, 101, 120)
    return f"lax.dynamic_update_slice({x}, {update}, {_starts(draw, x, update.shape)})"


@op(weight=2)
def pad(draw, x):
    config = [(0, 0, 0)] * x.rank
    for dim in draw.dims(x):
        interior = draw.choice([0, 0, 0, 1, 2])
        dilated = max(x.shape[dim] + (x.shape[dim] - 1) * interior, 0)
        low = draw.randint(-min(dilated, 4), draw.choice([2, 9]))
        high = draw.randint(-min(dilated + low, 4), draw.choice([2, 9]))
        config[dim] = (low, high, interior)
    value = draw.argument((), x.dtype, 101, 120) if draw.chance() else x.scalar(draw.randint(0, 1))
    return f"lax.pad({x}, {value}, {config})"


@op(weight=2)
def interior_pad(draw, x):
    """Pads one dim with zeros, as the gradient of a strided slice does."""
    widths = draw.randrange(3), draw.randrange(3), draw.choice([0, 0, 1, 1, 2])
    return f"lax.pad({x}, {x.scalar(0)}, {replaced([(0, 0, 0)] * x.rank, draw.dim(x), widths)})"


@op(empty=False, ranks=(1, 2, 2, 3))
def pad_from_within(draw, x):
    widths = [(draw.randrange(4), draw.randrange(4)) for _ in x.shape]
    return f"jnp.pad({x}, {widths}, {draw.choice(['edge', 'wrap', 'reflect', 'symmetric'])!r})"


@op(weight=2)
def concatenate(draw, x):
    dim, parts = draw.dim(x), [x]
    for _ in range(draw.randint(1, 3)):
        shape = replaced(x.shape, dim, draw.size(12))
        parts.append(x if draw.chance(0.2) else draw.argument(shape, x.dtype, -100, 100))
    return f"jnp.concatenate([{', '.join(map(str, draw.shuffled(parts)))}], {dim})"


@op()
def split(draw, x):
    dim = draw.dim(x)
    cuts = sorted(draw.randint(0, x.shape[dim]) for _ in range(draw.randint(1, 3)))
    return f"jnp.split({x}, {cuts}, {dim})"


@op()
def stack(draw, x):
    other = draw.argument(x.shape, x.dtype, -100, 100)
    return f"jnp.stack([{x}, {other}], {draw.randint(0, x.rank)})"


@op(weight=2)
def roll(draw, x):
    dims = draw.dims(x)
    if draw.chance(0.2):
        return f"jnp.roll({x}, {draw.argument((), 'int32', -20, 20)}, {dims[0]})"
    shifts = tuple(draw.choice([1, -1, draw.randint(-20, 20)]) for _ in dims)
    return f"jnp.roll({x}, {shifts}, {dims})"


@op()
def flip(draw, x):
    return f"lax.rev({x}, {draw.dims(x)})"


@op(ranks=ANY_RANK, weight=3)
def reshape(draw, x):
    if x.size == 0:
        return f"{x}.reshape({draw.shuffled([0, *draw.shape(draw.randrange(3))])})"
    # Dims outside the range keep their size.
    first = draw.choice([0, draw.randint(0, x.rank)])
    last = draw.choice([x.rank, draw.randint(first, x.rank)])
    left, sizes = math.prod(x.shape[first:last]), []
    for _ in range(draw.randrange(3)):
        sizes.append(draw.choice([size for size in range(1, left + 1) if left % size == 0]))
        left //= sizes[-1]
    return f"{x}.reshape({(*x.shape[:first], *draw.shuffled([*sizes, left]), *x.shape[last:])})"


@op()
def transpose(draw, x):
    return f"{x}.transpose({draw.shuffled(range(x.rank))})"


@op(ranks=(0, 1, 1, 2, 2, 3))
def broadcast(draw, x):
    shape = [draw.size(5) if size == 1 and draw.chance() else size for size in x.shape]
    dims = list(range(x.rank))
    for _ in range(draw.randint(1, 2)):
        new = draw.randint(0, len(shape))
        shape.insert(new, draw.size(2 * MAX_ELEMENTS / max(math.prod(shape), 1)))
        dims = [dim + (dim >= new) for dim in dims]
    return f"lax.broadcast_in_dim({x}, {shape}, {dims})"


@op()
def repeat(draw, x):
    if draw.chance():
        return f"jnp.tile({x}, {replaced([1] * x.rank, draw.dim(x), draw.randint(2, 3))})"
    return f"jnp.repeat({x}, {draw.randint(2, 3)}, {draw.dim(x)})"


@op(ranks=ANY_RANK)
def constrain(draw, x):
    return f"pin({x}, {draw.spec(x.rank)!r})"
