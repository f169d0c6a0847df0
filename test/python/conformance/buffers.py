"""Buffers of awkward shapes, and buffers that share memory."""

import numpy as np

from . import tables
from .case import DEVICES
from .program import Program
from .reducers import ADDF, ADDI, DIGITS, MAXIMUMF, MAXSI


def shapes(devices=DEVICES):
    """Scalars, empty buffers, several operands, and dims other than the first."""
    program = Program("shapes", devices)
    pairs, ring = tables.pairs(devices), tables.ring(range(devices))
    uneven = [program.bits("i32", *shape) for shape in ((), (0,), (1,), (3,), (3, 0), (5, 7))]
    for reducer in (ADDI, DIGITS):
        program.all_reduce(reducer, uneven)
    program.broadcast(uneven, pairs)
    program.all_gather(uneven[1:])
    for buffer in uneven[:2]:
        program.permute(buffer, ring)

    empty = uneven[4]
    program.all_reduce(ADDI, [empty])
    program.all_gather([empty], 1)
    program.all_to_all([empty], 1)
    program.reduce_scatter(ADDI, [empty], 1)
    program.reduce_scatter(DIGITS, [empty], 1)
    target = program.bits("i32", 3, 0)
    program.send_and_recv(empty, target, pairs)
    program.expect(target, "an empty send")

    cubes = [program.bits("i16", 2, 4, 6), program.bits("i16", 2, 2, 2)]
    for dim in (1, 2):
        program.all_gather(cubes, dim, pairs)
        program.all_to_all(cubes, dim, pairs)
        program.reduce_scatter(MAXSI, cubes, dim, pairs)
        program.reduce_scatter(DIGITS, cubes, dim, pairs)
    for matrix in (program.numbers("f32", rows, 2 * devices) for rows in (3, 1)):
        program.reduce_scatter(ADDF, [matrix], 1)
        program.all_gather([matrix], 1)
        program.all_to_all([matrix], 1)
    return program.finish()


def aliasing(devices=DEVICES):
    """An op reads all its inputs before it writes an output, and writes nothing else."""
    program = Program("aliasing", devices)
    pairs, ring = tables.pairs(devices), tables.ring(range(devices))
    size = 2 * devices
    ops = {
        "sum": lambda x, y: program.all_reduce(ADDI, x, outputs=y),
        "custom all_reduce": lambda x, y: program.all_reduce(DIGITS, x, outputs=y),
        "all_to_all": lambda x, y: program.all_to_all(x, outputs=y),
        "broadcast": lambda x, y: program.broadcast(x, pairs, y),
        "permute": lambda x, y: program.permute(x[0], ring[1:], y[0]),
    }
    for name, op in ops.items():
        whole = program.bits("i32", size)
        op([whole], [whole])
        program.expect(whole, f"{name} in place")
        for label, source, target in (
            ("overlapping", np.s_[1 : 1 + size], np.s_[4 : 4 + size]),
            ("interleaved", np.s_[0::2], np.s_[1::2]),
        ):
            whole = program.bits("i32", 2 * size)
            op([program.view(whole, source)], [program.view(whole, target)])
            program.expect(whole, f"{name} of {label} views")
        swapped = [program.bits("i32", size), program.bits("i32", size)]
        op(swapped, swapped[::-1])
        for buffer in swapped:
            program.expect(buffer, f"{name} into each other's input")

    whole = program.bits("i32", 3 * devices)
    program.all_gather([program.view(whole, np.s_[3:6])], outputs=[whole])
    program.expect(whole, "all_gather from within its output")
    for reducer in (ADDI, DIGITS):
        whole = program.bits("i32", 3 * devices)
        program.reduce_scatter(reducer, [whole], outputs=[program.view(whole, np.s_[3:6])])
        program.expect(whole, f"reduce_scatter by {reducer.name} into its input")
    swapped = [program.bits("i32", 3), program.bits("i32", 3)]
    program.all_to_all_of_buffers(swapped, pairs, swapped)
    for buffer in swapped:
        program.expect(buffer, "all_to_all of buffers, in place")

    matrix = program.numbers("f32", 4, 6)
    corners = (
        program.view(matrix, np.s_[:2], np.s_[:3]),
        program.view(matrix, np.s_[1:3], np.s_[2:5]),
    )
    program.all_reduce(MAXIMUMF, corners[:1], outputs=corners[1:])
    program.send_and_recv(*corners, pairs)
    program.expect(matrix, "a maximum and a send between corners of a matrix")

    # Each needs what the one before it wrote, and the first input is needed again.
    first, second, third = (program.bits("i32", size) for _ in range(3))
    program.all_reduce(ADDI, [first], pairs, [second])
    program.permute(second, ring, third)
    program.all_reduce(MAXSI, [third, first])
    return program.finish()
