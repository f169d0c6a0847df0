"""The collectives on every element type, and over every kind of group."""

from . import tables
from .case import DEVICES
from .elements import DTYPES
from .program import Program
from .reducers import ADDF, ADDI, DIGITS, MAXIMUMF


def element_types(devices=DEVICES):
    """All bits arrive. A device that a permute does not reach gets zeros."""
    program = Program("element_types", devices)
    order, size = tables.scrambled(devices), 3 * devices
    buffers = [program.bits(element, size) for element in DTYPES]
    program.all_gather(buffers)
    program.broadcast(buffers, [order])
    for element, buffer in zip(DTYPES, buffers, strict=True):
        program.all_to_all([buffer])
        program.permute(buffer, tables.ring(order[1:]))
        target = program.bits(element, size)
        program.send_and_recv(buffer, target, tables.rows(order, 2))
        program.expect(target, f"send and recv of {element}")
    return program.finish()


def groups(devices=DEVICES):
    """Members count in the order of their row. No rows mean one group of all."""
    program = Program("groups", devices)
    order, pairs = tables.scrambled(devices), tables.pairs(devices)
    data = program.bits("i32", 3 * devices)
    halves = tables.rows(range(devices), devices // 2)
    for table in ([], halves, pairs, [order], tables.rows(order, 1)):
        for reducer in (ADDI, DIGITS):
            program.all_reduce(reducer, [data], table)
            program.reduce_scatter(reducer, [data], 0, table)
        program.all_gather([data], 0, table)
        program.all_to_all([data], 0, table)
        program.broadcast([data], table)

    all_but_one = tables.padded(order[1:], order[:1])
    every_row_padded = tables.padded([*order[2:], -1], order[:1], order[1:2])
    for table in (all_but_one, every_row_padded):
        program.all_reduce(ADDI, [data], table)
        program.all_reduce(DIGITS, [data], table)
        program.all_reduce(ADDF, [program.numbers("f32", 7)], table)
        program.all_reduce(MAXIMUMF, [program.numbers("f16", 7)], table)

    program.all_to_all_of_buffers([program.bits("i16", 3) for _ in range(devices)], [])
    program.all_to_all_of_buffers([program.bits("f32", 2, 3) for _ in range(2)], pairs)
    ring = tables.ring(range(devices))
    for table in (ring, [[0, 0], [1, 3], [3, 1]], [[2, 1]]):
        program.permute(data, table)
    target = program.bits("i32", 3 * devices)
    program.send_and_recv(data, target, ring[:-1])
    program.expect(target, "a chain of sends")
    return program.finish()
