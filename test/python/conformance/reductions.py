"""Every reduction on every element type that has it."""

import itertools

import numpy as np

from . import reducers
from .case import DEVICES
from .elements import COMPLEX, DTYPES, FLOATS, INTEGERS, store
from .program import Program
from .reducers import mhlo, on_scalars, on_tensors, upstream


def _reduce_both_ways(program, buffer, *regions):
    for reducer in regions:
        program.all_reduce(reducer, [buffer])
        program.reduce_scatter(reducer, [buffer])


def _all_mixes(program, element, *values, others=None):
    """A buffer with an element for each way to give four devices one of `values` each. Any other
    device holds `others`, or else what the first holds."""
    devices = program.devices
    mixes = np.array(list(itertools.product(values, repeat=4)))
    # A reduce-scatter needs a length that the devices divide.
    mixes = np.pad(mixes, [(0, -len(mixes) % devices), (0, 0)], "wrap").T
    blocks = np.empty((devices, mixes.shape[1]), mixes.dtype)
    blocks[:] = mixes[0] if others is None else others
    blocks[np.linspace(0, devices - 1, 4, dtype=int)] = mixes
    return program.buffer(store(blocks, DTYPES[element]))


def integer_reductions(devices=DEVICES):
    """Sums and products wrap, and signed extrema differ from unsigned ones."""
    program = Program("integer_reductions", devices)
    for element in INTEGERS:
        _reduce_both_ways(program, program.bits(element, 3 * devices), *reducers.ON_INTEGERS)
    return program.finish()


def float_reductions(devices=DEVICES):
    """A NaN of either sign wins an extremum from any device, and -0.0 is less than 0.0."""
    program = Program("float_reductions", devices)
    for element in FLOATS:
        special = _all_mixes(program, element, np.nan, -np.nan, -np.inf, np.inf, -0.0, 0, -2, -3)
        _reduce_both_ways(program, special, reducers.MAXIMUMF, reducers.MINIMUMF)
        _reduce_both_ways(
            program, program.numbers(element, 3 * devices), reducers.ADDF, reducers.MULF
        )
        program.all_reduce(reducers.ADDF, [special])
    rounded = program.buffer(program.random.standard_normal((devices, 1001), np.float32))
    program.all_reduce(reducers.ADDF, [rounded], tolerance=2.5e-6 * devices)
    return program.finish()


def bool_and_complex_reductions(devices=DEVICES):
    """A bool is not a byte, and a complex number is not two floats."""
    program = Program("bool_and_complex_reductions", devices)
    bools = _all_mixes(program, "i1", False, True)
    wrapping_sum = upstream("arith.addi", np.logical_xor)
    _reduce_both_ways(program, bools, *reducers.BITWISE, wrapping_sum)
    # As a signed number, true is -1.
    for reducer in (*reducers.MHLO, upstream("arith.maxsi", np.logical_and)):
        program.all_reduce(reducer, [bools])
    for element in COMPLEX:
        numbers = _all_mixes(program, element, 1j, 1 + 5j, 2, 2 - 1j, others=1)
        _reduce_both_ways(program, numbers, reducers.COMPLEX_ADD, reducers.COMPLEX_MUL)
        for reducer in reducers.MHLO:
            program.all_reduce(reducer, [numbers])
    return program.finish()


def custom_reducers(devices=DEVICES):
    """Regions that NCCL has no operator for, and regions of `mhlo` ops."""
    program = Program("custom_reducers", devices)
    for element in INTEGERS:
        _reduce_both_ways(program, program.bits(element, 2 * devices), reducers.XORI)
    first = on_scalars("a + a", "%r = arith.addi %a, %a : {T}", lambda a, _: a + a)
    _reduce_both_ways(program, program.bits("i32", 2 * devices), reducers.DIGITS, first)
    for reducer in (reducers.ANDI, reducers.ORI, mhlo("subtract", np.subtract)):
        program.all_reduce(reducer, [program.bits("i16", 5)])

    for element in ("i16", "f32"):
        numbers = program.numbers(element, 5)
        for reducer in reducers.MHLO:
            program.all_reduce(reducer, [numbers])
    with_nans = _all_mixes(program, "f32", np.nan, 1, -2)
    larger = on_tensors(
        "compare and select",
        """%c = "mhlo.compare"(%a, %b) {comparison_direction = #mhlo<comparison_direction GT>}
               : ({S}, {S}) -> tensor<i1>
           %r = "mhlo.select"(%c, %a, %b) : (tensor<i1>, {S}, {S}) -> {S}""",
        lambda a, b: np.where(a > b, a, b),
    )
    for reducer in (larger, reducers.MAXNUMF, mhlo("minimum", np.minimum)):
        program.all_reduce(reducer, [with_nans])
    widened = on_tensors(
        "a sum in f32",
        """%x = "mhlo.convert"(%a) : ({S}) -> tensor<f32>
           %y = "mhlo.convert"(%b) : ({S}) -> tensor<f32>
           %s = "mhlo.add"(%x, %y) : (tensor<f32>, tensor<f32>) -> tensor<f32>
           %r = "mhlo.convert"(%s) : (tensor<f32>) -> {S}""",
        np.add,
    )
    program.all_reduce(widened, [program.numbers("bf16", 5)])
    return program.finish()
