"""Each collective over one group of all devices, on messages from one element to very long.

A library picks its algorithm by the size of the group and the length of the message. The buffers
are products of short arguments, and only their checksums are results, so the files stay small.
"""

import numpy as np

from . import tables
from .case import DEVICES
from .program import Program
from .reducers import ADDI

CHUNK_BYTES = 16 << 20
"""The most that a rank receives in one MPI call, from all members together."""


def lengths(devices=DEVICES):
    """The longest buffer is cut into chunks, of which the last is short."""
    program = Program("lengths", devices)
    longest = CHUNK_BYTES // np.dtype(np.int32).itemsize // devices + 5
    for share in (1, 37, 1001, 20001, longest):
        _each_collective(program, share)
    return program.finish()


def _each_collective(program, share):
    """The buffers have a row of `share` elements for each member."""
    devices = program.devices
    order = tables.scrambled(devices)
    # No product with an odd number loses a bit, so a checksum shows any one wrong element.
    factors, weights = (
        program.buffer(program.random.integers(2**31, size=(devices, size), dtype=np.int32) | 1)
        for size in (devices, share)
    )
    source, target = program.outer(factors, weights), program.outer(factors, weights)
    row = program.numbers("i32", 1, share)

    def expect(buffer, what):
        label = f"checksum of each member's {share} elements after {what}"
        program.expect(program.matvec(buffer, weights), label)

    program.all_to_all([source], 0, [order], [target])
    expect(target, "all_to_all")
    program.reduce_scatter(ADDI, [source], 0, [order], [row])
    expect(row, "reduce_scatter")
    program.all_gather([row], 0, [order], [target])
    expect(target, "all_gather")
    program.all_reduce(ADDI, [source], [order], [target])
    expect(target, "all_reduce")
    program.broadcast([source], [order], [target])
    expect(target, "broadcast")
    program.permute(source, tables.ring(order), source)
    expect(source, "permute in place")
    program.all_reduce(ADDI, [source], tables.padded(order[1:], order[:1]), [source])
    expect(source, "all_reduce in place, less one member")
