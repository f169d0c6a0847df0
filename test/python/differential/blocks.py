"""Which part of a value each device holds."""

import itertools
import math


def expected_blocks(value, spec, mesh):
    """Yields the part of `value` that each device holds, without padding."""
    for coordinates in itertools.product(*map(range, mesh.values())):
        position = dict(zip(mesh, coordinates, strict=True))
        window = []
        for size, entry in zip(value.shape, spec, strict=False):
            axes = [entry] if isinstance(entry, str) else entry or []
            block = 0
            for axis in axes:
                block = block * mesh[axis] + position[axis]
            length = math.ceil(size / math.prod(mesh[axis] for axis in axes))
            window.append(slice(block * length, (block + 1) * length))
        yield value[(*window, ...)]


def block_pairs(got, want, spec, mesh):
    """Yields what each device holds of the `dtensor.Array` `got`, and what it should hold."""
    for shard, block in zip(got.shards(), expected_blocks(want, spec, mesh), strict=True):
        yield shard[(*map(slice, block.shape), ...)], block
