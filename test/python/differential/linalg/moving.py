"""Ops that move elements and compute nothing."""

import itertools
import math

from ..draw import replaced
from ..op import ANY_RANK, op
from .tensor import join, typed
from .writer import layout


def window(offsets, sizes, strides=None):
    return f"[{join(offsets)}] [{join(sizes)}] [{join(strides or [1] * len(sizes))}]"


def _offset(draw, room):
    """An offset of at most `room`, which at times is known only at run time."""
    return draw.index(room + 1) if draw.chance(0.12) else draw.randint(0, room)


def _part(draw, x):
    """A window within `x`, and its shape, which may drop dims of size 1."""
    offsets, sizes, strides = [0] * x.rank, list(x.shape), [1] * x.rank
    for dim in draw.dims(x):
        strides[dim] = draw.choice([1, 1, 2, 3])
        most = (x.shape[dim] - 1) // strides[dim] + 1
        sizes[dim] = draw.choice([most, max(most - 1, 1), draw.randint(1, most)])
        offsets[dim] = _offset(draw, x.shape[dim] - 1 - (sizes[dim] - 1) * strides[dim])
    shape = [size for size in sizes if size != 1 or draw.chance(0.7)]
    return window(offsets, sizes, strides), shape


def extract(draw, x, where, shape):
    text = f"tensor.extract_slice {x}{where} : {x.type} to $"
    return draw.define(text, shape, x.dtype, x.bound)


def insert(draw, part, whole, where):
    text = f"tensor.insert_slice {part} into {whole}{where} : {part.type} into $"
    return draw.define(text, whole.shape, whole.dtype, max(part.bound, whole.bound))


@op(empty=False, weight=4)
def extract_slice(draw, x):
    return extract(draw, x, *_part(draw, x))


@op(empty=False, weight=2)
def update_slice(draw, x):
    where, shape = _part(draw, x)
    return insert(draw, draw.operand(shape, x.dtype), x, where)


@op(empty=False, weight=3)
def insert_slice(draw, x):
    """Spreads `x` over a larger tensor, which is often constant."""
    sizes = list(x.shape)
    if draw.chance(0.2):
        sizes.insert(draw.randint(0, x.rank), 1)
    offsets, strides, shape = [], [], []
    for size in sizes:
        stride, room = draw.choice([1, 1, 2, 3]), draw.choice([0, 0, 1, 2, 5])
        offsets.append(_offset(draw, room))
        strides.append(stride)
        shape.append((size - 1) * stride + 1 + room)
    is_constant = draw.chance(0.4)
    whole = (
        draw.splat(shape, x.dtype, draw.small()) if is_constant else draw.operand(shape, x.dtype)
    )
    return insert(draw, x, whole, window(offsets, sizes, strides))


@op(empty=False)
def move_element(draw, x):
    source, target = (
        join(
            draw.index(size) if draw.chance(0.3) else draw.number(draw.randrange(size), "index")
            for size in x.shape
        )
        for _ in range(2)
    )
    element = draw.scalar(f"tensor.extract {x}[{source}] : {x.type}")
    return draw.define(f"tensor.insert {element} into {x}[{target}] : $", x.shape, x.dtype, x.bound)


@op(weight=4)
def pad(draw, x):
    dims = draw.dims(x)
    low, high = (
        [draw.choice([0, 1, 2, 5]) if dim in dims else 0 for dim in range(x.rank)] for _ in range(2)
    )
    shape, value = map(sum, zip(low, x.shape, high, strict=True)), draw.element(x.dtype)
    indices = join(f"{draw.new((), 'bool')}: index" for _ in x.shape)
    region = f"{{\n^bb0({indices}):\ntensor.yield {value} : {x.element}\n}}"
    text = f"tensor.pad {x} low{low} high{high} {region} : {x.type} to $"
    return draw.define(text, shape, x.dtype, x.bound)


@op(weight=3)
def concat(draw, x):
    dim, parts = draw.dim(x), [x]
    for _ in range(draw.randint(1, 2)):
        shape = replaced(x.shape, dim, draw.size(9))
        parts.append(x if draw.chance(0.2) else draw.operand(shape, x.dtype))
    draw.shuffle(parts)
    shape = replaced(x.shape, dim, sum(part.shape[dim] for part in parts))
    text = f"tensor.concat dim({dim}) {join(parts)} : ({join(part.type for part in parts)}) -> $"
    return draw.define(text, shape, x.dtype, max(part.bound for part in parts))


def _factors(draw, size, count):
    factors = []
    for _ in range(count - 1):
        factors.append(draw.choice([each for each in range(1, size + 1) if size % each == 0]))
        size //= factors[-1]
    return draw.shuffled([*factors, size])


def _groups(lengths):
    ends = [0, *itertools.accumulate(lengths)]
    return [list(range(*pair)) for pair in itertools.pairwise(ends)]


@op(ranks=(1, 2, 3), empty=False, weight=2)
def expand_shape(draw, x):
    parts = [_factors(draw, size, draw.choice([1, 2, 2, 3])) for size in x.shape]
    shape = list(itertools.chain(*parts))
    text = f"tensor.expand_shape {x} {_groups(map(len, parts))} output_shape {shape}"
    return draw.define(f"{text} : {x.type} into $", shape, x.dtype, x.bound)


@op(ranks=(2, 3, 4, 5), weight=2)
def collapse_shape(draw, x):
    cuts = sorted(draw.sample(range(1, x.rank), draw.randrange(x.rank - 1)))
    groups = [list(range(*pair)) for pair in itertools.pairwise([0, *cuts, x.rank])]
    shape = [math.prod(x.shape[dim] for dim in group) for group in groups]
    text = f"tensor.collapse_shape {x} {groups} : {x.type} into $"
    return draw.define(text, shape, x.dtype, x.bound)


@op(empty=False)
def reshape(draw, x):
    shape = _factors(draw, x.size, draw.randint(1, 3))
    sizes = draw.define(f"arith.constant dense<{shape}> : $", [len(shape)], "int64")
    text = f"tensor.reshape {x}({sizes}) : ({x.type}, {sizes.type}) -> $"
    return draw.define(text, shape, x.dtype, x.bound)


def _copy(draw, name, x, shape, attribute):
    text = f"linalg.{name} ins({typed(x)}) outs({typed(draw.destination(shape, x.dtype))})"
    return draw.define(f"{text} {attribute}", shape, x.dtype, x.bound)


@op(ranks=(2, 3, 4, 5), weight=2)
def transpose(draw, x):
    order = draw.shuffled(range(x.rank))
    return _copy(draw, "transpose", x, [x.shape[dim] for dim in order], f"permutation = {order}")


@op(ranks=(0, 1, 2, 3), weight=2)
def broadcast(draw, x):
    added = draw.randint(1, 2)
    dims, shape = sorted(draw.sample(range(x.rank + added), added)), list(x.shape)
    for dim in dims:
        shape.insert(dim, draw.size(8))
    return _copy(draw, "broadcast", x, shape, f"dimensions = {dims}")


@op(ranks=ANY_RANK, weight=2)
def constrain(draw, x):
    name = draw.choice([f"dtensor.layout {x}", f"dtensor.relayout {x} to"])
    return draw.define(f"{name} {layout(draw.spec(x.rank))} : $", x.shape, x.dtype, x.bound)
