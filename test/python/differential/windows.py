"""Ops whose results read their neighbours: stencils, convolutions and pooling."""

from .draw import replaced
from .op import op
from .reducing import BEST_PAIR, highest, lowest


def _divisor(draw, size):
    return draw.choice([factor for factor in range(1, size + 1) if size % factor == 0] or [1])


def _window(draw, size, dilate=True, crop=True):
    """The size, stride, padding, base dilation and window dilation of a window on one dim."""
    length, stride = draw.choice([1, 2, 2, 3, 3, 3, 4, 5]), draw.choice([1, 1, 1, 2, 2, 3])
    base, spread = draw.choices([1, 1, 1, 1, 2, 3], k=2) if dilate else (1, 1)
    dilated, reach = max((size - 1) * base + 1, 0), (length - 1) * spread + 1
    least = -2 if crop and dilated > 4 else 0
    same = ((reach - 1) // 2, reach // 2)
    low, high = draw.choice([same, (0, 0), (draw.randint(least, 4), draw.randint(least, 4))])
    if draw.chance(0.95):
        high = max(high, reach - dilated - low)
    return length, stride, (low, high), base, spread


def _windows(draw, x, **freedoms):
    """The same five attributes, each for every dim of `x`."""
    dims = draw.dims(x)[-3:]
    windows = [
        _window(draw, size, **freedoms) if dim in dims else (1, 1, (0, 0), 1, 1)
        for dim, size in enumerate(x.shape)
    ]
    return ", ".join(map(str, zip(*windows, strict=True)))


@op(kinds="iufc", ranks=(1, 2, 2, 3), effect="grows", weight=3)
def stencil(draw, x):
    lows = [draw.randint(0, min(size // 2, 2)) for size in x.shape]
    highs = [draw.randint(0, min(size // 2, 2)) for size in x.shape]
    sizes = [size - low - high for size, low, high in zip(x.shape, lows, highs, strict=True)]

    def at(starts):
        ranges = (f"{start}:{start + size}" for start, size in zip(starts, sizes, strict=True))
        return f"[{', '.join(ranges)}]"

    def term():
        starts = lows
        for dim in draw.dims(x):
            starts = replaced(starts, dim, draw.randint(0, lows[dim] + highs[dim]))
        return f"{draw.randint(1, 3)} * {draw.like(x) if draw.chance(0.15) else x}{at(starts)}"

    total = " + ".join(term() for _ in range(draw.randint(2, 5)))
    forms = [
        total,
        f"{x}.at{at(lows)}.set({total})",
        f"{x}.at{at(lows)}.add({total})",
        f"lax.dynamic_update_slice({x}, {total}, {lows})",
        f"{x} - jnp.pad({total}, {list(zip(lows, highs, strict=True))})",
    ]
    return draw.choice(forms)


@op(kinds="iufc", effect="grows")
def periodic_stencil(draw, x):
    terms = (f"jnp.roll({x}, {draw.randint(-2, 2)}, {draw.dim(x)})" for _ in range(3))
    return " - ".join(terms)


@op(kinds="iufc", ranks=(2, 3, 3, 3, 4, 4, 4, 5), effect="grows", weight=4)
def convolution(draw, x):
    # The longest dims are mostly the spatial ones.
    by_size = sorted(range(x.rank), key=lambda dim: x.shape[dim] * draw.uniform(0.4, 1))
    lhs = (*draw.shuffled(by_size[:2]), *draw.shuffled(by_size[2:]))
    rhs, out = (tuple(draw.shuffled(range(x.rank))) for _ in range(2))
    batch, features, *spatial = (x.shape[dim] for dim in lhs)
    feature_groups = _divisor(draw, features) if draw.chance(0.4) else 1
    batch_groups = _divisor(draw, batch) if feature_groups == 1 and draw.chance(0.3) else 1

    windows = [_window(draw, size) for size in spatial]
    lengths, *attributes = (tuple(window[i] for window in windows) for i in range(5))
    outputs = draw.randint(1, 3) * feature_groups * batch_groups
    sizes = (outputs, features // feature_groups, *lengths)
    kernel = draw.like(x, [sizes[rhs.index(dim)] for dim in range(x.rank)])
    return (
        f"lax.conv_general_dilated({x}, {kernel}, {', '.join(map(str, attributes))}, "
        f"lax.ConvDimensionNumbers({lhs}, {rhs}, {out}), {feature_groups}, {batch_groups})"
    )


@op(kinds="iufc", effect="grows")
def sum_pool(draw, x):
    return f"lax.reduce_window({x}, np.zeros((), {x}.dtype), lax.add, {_windows(draw, x)})"


@op(kinds="biuf", effect="compares", differentiable=False)
def extreme_pool(draw, x):
    start, combine = draw.choice([(lowest(x), "lax.max"), (highest(x), "lax.min")])
    return f"lax.reduce_window({x}, {start}, {combine}, {_windows(draw, x)})"


@op(kinds="iuf", effect="keeps", differentiable=False)
def argmax_pool(draw, x):
    tags = draw.argument(x.shape, "int32", 0, 99)
    starts = f"({lowest(x)}, np.int32(100))"
    return f"lax.reduce_window(({x}, {tags}), {starts}, {BEST_PAIR}, {_windows(draw, x)})"


@op(kinds="f", effect="grows", differentiable=False, weight=2)
def select_and_scatter(draw, x):
    start, combine = draw.choice([(lowest(x), "lax.max"), (highest(x), "lax.min")])
    windows = _windows(draw, x, dilate=False, crop=False)
    pool = f"lax.reduce_window({x}, {start}, {combine}, {windows})"
    ((shape, _),) = draw.types_of(pool, x)
    return f"pullback(lambda {x}: {pool}, [{x}], {draw.like(x, shape)})"
