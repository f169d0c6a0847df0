"""The collectives on every element type, and over every kind of group."""

from .elements import DTYPES
from .program import Program
from .reducers import ADDF, ADDI, DIGITS, MAXIMUMF


def element_types():
    """All bits arrive. A device that a permute does not reach gets zeros."""
    program = Program("element_types")
    buffers = [program.bits(element, 12) for element in DTYPES]
    program.all_gather(buffers)
    program.broadcast(buffers, [[2, 0, 1, 3]])
    for element, buffer in zip(DTYPES, buffers, strict=True):
        program.all_to_all([buffer])
        program.permute(buffer, [[0, 1], [1, 3], [3, 0]])
        target = program.bits(element, 12)
        program.send_and_recv(buffer, target, [[0, 2], [3, 1]])
        program.expect(target, f"send and recv of {element}")
    return program.finish()


def groups():
    """Members count in the order of their row. No rows mean one group of all."""
    program = Program("groups")
    data = program.bits("i32", 12)
    for table in ([], [[0, 1], [2, 3]], [[3, 0], [2, 1]], [[2, 0, 3, 1]], [[1], [0], [3], [2]]):
        for reducer in (ADDI, DIGITS):
            program.all_reduce(reducer, [data], table)
            program.reduce_scatter(reducer, [data], 0, table)
        program.all_gather([data], 0, table)
        program.all_to_all([data], 0, table)
        program.broadcast([data], table)

    for table in ([[3, 0, 2], [1, -1, -1]], [[1, 0, -1], [2, -1, -1], [3, -1, -1]]):
        program.all_reduce(ADDI, [data], table)
        program.all_reduce(DIGITS, [data], table)
        program.all_reduce(ADDF, [program.numbers("f32", 7)], table)
        program.all_reduce(MAXIMUMF, [program.numbers("f16", 7)], table)

    program.all_to_all_of_buffers([program.bits("i16", 3) for _ in range(4)], [])
    program.all_to_all_of_buffers([program.bits("f32", 2, 3) for _ in range(2)], [[3, 0], [2, 1]])
    for pairs in ([[0, 1], [1, 2], [2, 3], [3, 0]], [[0, 0], [1, 3], [3, 1]], [[2, 1]]):
        program.permute(data, pairs)
    target = program.bits("i32", 12)
    program.send_and_recv(data, target, [[0, 1], [1, 2], [2, 3]])
    program.expect(target, "a chain of sends")
    return program.finish()
