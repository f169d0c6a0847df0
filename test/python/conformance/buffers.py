"""Buffers of awkward shapes, and buffers that share memory."""

import numpy as np

from .program import Program
from .reducers import ADDF, ADDI, DIGITS, MAXIMUMF, MAXSI

PAIRS = [[3, 0], [2, 1]]
RING = [[0, 1], [1, 2], [2, 3], [3, 0]]


def shapes():
    """Scalars, empty buffers, several operands, and dims other than the first."""
    program = Program("shapes")
    uneven = [program.bits("i32", *shape) for shape in ((), (0,), (1,), (3,), (3, 0), (5, 7))]
    for reducer in (ADDI, DIGITS):
        program.all_reduce(reducer, uneven)
    program.broadcast(uneven, PAIRS)
    program.all_gather(uneven[1:])
    for buffer in uneven[:2]:
        program.permute(buffer, RING)

    empty = uneven[4]
    program.all_reduce(ADDI, [empty])
    program.all_gather([empty], 1)
    program.all_to_all([empty], 1)
    program.reduce_scatter(ADDI, [empty], 1)
    program.reduce_scatter(DIGITS, [empty], 1)
    target = program.bits("i32", 3, 0)
    program.send_and_recv(empty, target, PAIRS)
    program.expect(target, "an empty send")

    cubes = [program.bits("i16", 2, 4, 6), program.bits("i16", 2, 2, 2)]
    for dim in (1, 2):
        program.all_gather(cubes, dim, PAIRS)
        program.all_to_all(cubes, dim, PAIRS)
        program.reduce_scatter(MAXSI, cubes, dim, PAIRS)
        program.reduce_scatter(DIGITS, cubes, dim, PAIRS)
    for matrix in (program.numbers("f32", 3, 8), program.numbers("f32", 1, 8)):
        program.reduce_scatter(ADDF, [matrix], 1)
        program.all_gather([matrix], 1)
        program.all_to_all([matrix], 1)
    return program.finish()


def aliasing():
    """An op reads all its inputs before it writes an output, and writes nothing else."""
    program = Program("aliasing")
    ops = {
        "sum": lambda x, y: program.all_reduce(ADDI, x, outputs=y),
        "custom all_reduce": lambda x, y: program.all_reduce(DIGITS, x, outputs=y),
        "all_to_all": lambda x, y: program.all_to_all(x, outputs=y),
        "broadcast": lambda x, y: program.broadcast(x, PAIRS, y),
        "permute": lambda x, y: program.permute(x[0], RING[1:], y[0]),
    }
    for name, op in ops.items():
        whole = program.bits("i32", 8)
        op([whole], [whole])
        program.expect(whole, f"{name} in place")
        for label, source, target in (
            ("overlapping", np.s_[1:9], np.s_[4:12]),
            ("interleaved", np.s_[0::2], np.s_[1::2]),
        ):
            whole = program.bits("i32", 16)
            op([program.view(whole, source)], [program.view(whole, target)])
            program.expect(whole, f"{name} of {label} views")
        swapped = [program.bits("i32", 8), program.bits("i32", 8)]
        op(swapped, swapped[::-1])
        for buffer in swapped:
            program.expect(buffer, f"{name} into each other's input")

    whole = program.bits("i32", 12)
    program.all_gather([program.view(whole, np.s_[3:6])], outputs=[whole])
    program.expect(whole, "all_gather from within its output")
    for reducer in (ADDI, DIGITS):
        whole = program.bits("i32", 12)
        program.reduce_scatter(reducer, [whole], outputs=[program.view(whole, np.s_[3:6])])
        program.expect(whole, f"reduce_scatter by {reducer.name} into its input")
    swapped = [program.bits("i32", 3), program.bits("i32", 3)]
    program.all_to_all_of_buffers(swapped, PAIRS, swapped)
    for buffer in swapped:
        program.expect(buffer, "all_to_all of buffers, in place")

    matrix = program.numbers("f32", 4, 6)
    corners = (
        program.view(matrix, np.s_[:2], np.s_[:3]),
        program.view(matrix, np.s_[1:3], np.s_[2:5]),
    )
    program.all_reduce(MAXIMUMF, corners[:1], outputs=corners[1:])
    program.send_and_recv(*corners, PAIRS)
    program.expect(matrix, "a maximum and a send between corners of a matrix")

    # Each needs what the one before it wrote, and the first input is needed again.
    first, second, third = (program.bits("i32", 8) for _ in range(3))
    program.all_reduce(ADDI, [first], PAIRS, [second])
    program.permute(second, RING, third)
    program.all_reduce(MAXSI, [third, first])
    return program.finish()


def long_buffers():
    """Long enough that a transport cuts them into pieces, of which the last is short."""
    program = Program("long_buffers")
    # MPI moves 16 MiB at a time.
    data = program.bits("i32", 4 * (2**20 + 5))
    program.permute(data, RING, data)
    program.all_to_all([data], outputs=[data])
    program.broadcast([data], PAIRS, [data])
    program.all_reduce(ADDI, [data], [[0, 1, 2], [3, -1, -1]], [data])
    quarter = program.view(data, np.s_[: 2**20 + 5])
    program.reduce_scatter(ADDI, [data], outputs=[quarter])
    program.all_gather([quarter], outputs=[data])
    program.expect(data, "each collective in turn")
    return program.finish()
