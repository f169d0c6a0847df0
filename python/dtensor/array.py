"""Values that stay sharded between calls."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from dtensor.errors import Error
from dtensor.values import ValueType, as_bytes

if TYPE_CHECKING:
    from dtensor import _native

_MAX_ELEMENTS_IN_REPR = 16


class Array:
    """A value whose blocks lie on the devices of a mesh.

    Steps return these, and take them back without moving any data if the layout is the one that
    they need. `np.asarray` gathers one to the host. It has no arithmetic of its own.

    In a run of several processes, each holds only its own blocks. Unless each holds the whole
    value, all must then gather it together.
    """

    __slots__ = ("_blocks", "_is_distributed", "_type")

    def __init__(self, blocks: _native.Array, value_type: ValueType, is_distributed: bool) -> None:
        self._blocks = blocks
        self._is_distributed = is_distributed
        self._type = value_type

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the global value."""
        return self._type.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements."""
        dtype: np.dtype[Any] = self._type.dtype
        return dtype

    @property
    def ndim(self) -> int:
        """The number of dims."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements of the global value."""
        return math.prod(self.shape)

    @property
    def layout(self) -> str:
        """How the value is split, as the text of a layout attribute."""
        return self._blocks.layout

    def is_deleted(self) -> bool:
        """Says whether the array was donated to a call, and so holds no data."""
        return self._blocks.deleted

    def shard(self, position: int) -> NDArray[Any]:
        """Returns a copy of the block of the device at a position of the mesh.

        All blocks have one shape. Where the mesh does not divide a dim, the last ones end in
        padding, whose contents are unspecified.

        Raises:
            Error: If there is no such device, or it belongs to another process.
        """
        blocks = self._live_blocks()
        if not isinstance(position, int | np.integer) or not 0 <= position < blocks.num_shards:
            raise Error(f"there is no shard {position!r} among {blocks.num_shards}")
        shard = np.empty(blocks.shard_shape, self.dtype)
        blocks.shard(int(position), as_bytes(shard))
        return shard

    def shards(self) -> list[NDArray[Any]]:
        """Returns the `shard` of each device."""
        return list(map(self.shard, range(self._blocks.num_shards)))

    def item(self) -> Any:
        """Returns the only element as a Python scalar."""
        if self.size != 1:
            raise Error(f"only an array of one element converts to a scalar, not {self._type}")
        return np.asarray(self).item()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a dtensor.Array cannot be gathered without a copy")
        value = np.empty(self.shape, self.dtype)
        self._live_blocks().gather(as_bytes(value))
        return value if dtype is None else value.astype(dtype, copy=False)

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else repr(self)

    def __repr__(self) -> str:
        if self.is_deleted():
            return f"dtensor.Array({self._type}, donated)"
        # A gather would wait for the other processes, which may not be printing.
        shows_value = self.size <= _MAX_ELEMENTS_IN_REPR and not self._is_distributed
        value = f", {np.asarray(self).tolist()}" if shows_value else ""
        return f"dtensor.Array({self._type}{value}, layout={self.layout})"

    def _live_blocks(self) -> _native.Array:
        if self._blocks.deleted:
            raise Error(f"this {self._type} array was donated to an earlier call and holds no data")
        return self._blocks
