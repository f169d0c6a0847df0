"""Named `linalg` ops: reductions, products, convolutions and pooling."""

import math

from ..op import op
from . import reducers
from .tensor import join, loops, typed

PRODUCTS = {
    "dot": "k,k,",
    "matvec": "mk,k,m",
    "vecmat": "k,kn,n",
    "matmul": "mk,kn,mn",
    "batch_matvec": "bmk,bk,bm",
    "batch_vecmat": "bk,bkn,bn",
    "batch_matmul": "bmk,bkn,bmn",
    "batch_reduce_matmul": "bmk,bkn,mn",
    "mmt4d": "mkab,nkcb,mnac",
}
"""The dims of the two inputs and of the output, a letter for each."""

WINDOWS = {
    "conv_1d_nwc_wcf": "nwc,wcf,nwf",
    "conv_1d_ncw_fcw": "ncw,fcw,nfw",
    "conv_2d_nhwc_hwcf": "nhwc,hwcf,nhwf",
    "conv_2d_nhwc_fhwc": "nhwc,fhwc,nhwf",
    "conv_2d_nchw_fchw": "nchw,fchw,nfhw",
    "depthwise_conv_1d_nwc_wc": "nwc,wc,nwc",
    "depthwise_conv_2d_nhwc_hwc": "nhwc,hwc,nhwc",
    "depthwise_conv_2d_nhwc_hwcm": "nhwc,hwcm,nhwcm",
    **{f"pooling_nwc_{name}": "nwc,w,nwc" for name in ("sum", "max", "min")},
    **{f"pooling_nhwc_{name}": "nhwc,hw,nhwc" for name in ("sum", "max", "min")},
    **{f"pooling_nchw_{name}": "nchw,hw,nchw" for name in ("sum", "max")},
}
"""Likewise, and a window slides along `h` and `w`."""

WIDER = {"int8": "int32", "int16": "int64", "float16": "float32", "bfloat16": "float32"}


@op(weight=4)
def reduce(draw, x):
    name, dims = draw.choice(reducers.REDUCERS[x.kind]), draw.dims(x)
    x, bound = reducers.terms(draw, name, x, math.prod(x.shape[dim] for dim in dims))
    shape = [size for dim, size in enumerate(x.shape) if dim not in dims]
    operands = f"ins({typed(x)}) outs({typed(reducers.start(draw, name, shape, x.dtype))})"
    text = f"linalg.reduce {{ arith.{name} }} {operands} dimensions = {list(dims)}"
    return draw.define(text, shape, x.dtype, bound)


def _accumulate(draw, name, inputs, shape, count, attributes=""):
    """Writes an op that adds `count` products of its inputs to each element of its output."""
    x = inputs[0]
    dtype = WIDER.get(x.dtype, x.dtype) if draw.chance(0.4) else x.dtype
    add = "addf" if x.kind == "f" else "addi"
    x, bound = reducers.terms(draw, add, x, count, scale=2)
    out = reducers.start(draw, add, shape, dtype)
    return draw.named(name, [x, *inputs[1:]], out, bound, attributes)


def _pick(draw, table, x):
    """An op whose first input has the rank of `x`, and the dims of its operands."""
    name = draw.choice([name for name, dims in table.items() if dims.index(",") == x.rank])
    return name, *table[name].split(",")


def _product(draw, x, name, lhs, rhs, out, attributes=""):
    sizes = {dim: draw.size(9) for dim in rhs} | dict(zip(lhs, x.shape, strict=True))
    other = draw.operand([sizes[dim] for dim in rhs], x.dtype, 2)
    count = math.prod(size for dim, size in sizes.items() if dim not in out)
    return _accumulate(draw, name, [x, other], [sizes[dim] for dim in out], count, attributes)


@op(weight=3)
def product(draw, x):
    return _product(draw, x, *_pick(draw, PRODUCTS, x))


@op(weight=2)
def contract(draw, x):
    """A product with its dims in any order."""
    lhs = "abcd"[: x.rank]
    roles = dict(zip(lhs, draw.choices(["free", "summed", "batch"], k=x.rank), strict=True))
    roles[draw.choice(lhs)] = "summed"
    new = draw.choice(["", "n", "n", "np"])
    rhs = draw.shuffled([*(dim for dim in lhs if roles[dim] != "free"), *new])
    out = draw.shuffled([*(dim for dim in lhs if roles[dim] != "summed"), *new])
    order = draw.shuffled(lhs + new)
    domain = join(loops(range(len(order))))
    maps = (
        f"affine_map<({domain}) -> ({join(loops(map(order.index, dims)))})>"
        for dims in (lhs, rhs, out)
    )
    return _product(draw, x, "contract", lhs, rhs, out, f"indexing_maps = [{join(maps)}]")


@op(kinds="if", ranks=(3, 4), empty=False, weight=4)
def window(draw, x):
    name, lhs, rhs, out = _pick(draw, WINDOWS, x)
    sizes = {dim: draw.randint(1, 4) for dim in rhs} | dict(zip(lhs, x.shape, strict=True))
    kernel_sizes, steps = dict(sizes), {"strides": [], "dilations": []}
    for dim in (dim for dim in "hw" if dim in lhs):
        stride, dilation = draw.choice([1, 1, 2, 3]), draw.choice([1, 1, 2])
        kernel_sizes[dim] = draw.randint(1, min((sizes[dim] - 1) // dilation + 1, 4))
        sizes[dim] = (sizes[dim] - 1 - (kernel_sizes[dim] - 1) * dilation) // stride + 1
        steps["strides"].append(stride)
        steps["dilations"].append(dilation)
    attributes = join(
        f"{key} = dense<{each}> : tensor<{len(each)}xi64>" for key, each in steps.items()
    )
    # Pooling reads only the shape of its kernel.
    make = draw.empty if name.startswith("pooling") else lambda *type_: draw.operand(*type_, 2)
    kernel = make([kernel_sizes[dim] for dim in rhs], x.dtype)
    count = math.prod(kernel_sizes[dim] for dim in rhs if dim in "hw" or dim not in out)
    shape = [sizes[dim] for dim in out]
    return _accumulate(draw, name, [x, kernel], shape, count, f"{{{attributes}}}")
