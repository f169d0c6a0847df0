"""Which devices hold each element of a result, and whether their copies agree."""

from collections.abc import Iterator, Sequence

from dtensor.frontend.splits import block_at, block_range, read_layout
from dtensor.native.array import Array


def holder_of(array: Array, position: Sequence[int]) -> int:
    """Returns the first device that holds the element at `position`."""
    return next(
        device
        for device, block in _blocks_of(array)
        if all(part.start <= at < part.stop for at, part in zip(position, block, strict=True))
    )


def can_compare_copies(array: Array) -> bool:
    """Says whether all blocks are in this process, and are not the terms of a partial value."""
    layout = read_layout(array.layout)
    return not array._is_distributed and not (layout and layout.is_partial)


def find_drift(array: Array) -> str | None:
    """Names two devices that should hold the same bits and do not, if there are any."""
    originals: dict[tuple[int, ...], tuple[int, bytes]] = {}
    for position, (device, block) in enumerate(_blocks_of(array)):
        without_padding = tuple(slice(part.stop - part.start) for part in block)
        if bits := array.shard(position)[without_padding].tobytes():
            first, original = originals.setdefault(tuple(p.start for p in block), (device, bits))
            if bits != original:
                return f"differs between devices {first} and {device}, which should hold copies"
    return None


def _blocks_of(array: Array) -> Iterator[tuple[int, list[slice]]]:
    """Yields the id of each device, with its range in each dim."""
    layout = read_layout(array.layout)
    devices, dims = (layout.mesh.devices, layout.dims) if layout else ([0], [[]] * array.ndim)
    for position, device in enumerate(devices):
        pairs = zip(dims, array.shape, strict=True)
        yield device, [block_range(*block_at(position, digits), size) for digits, size in pairs]
