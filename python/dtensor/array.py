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
    """

    __slots__ = ("_blocks", "_type")

    def __init__(self, blocks: _native.Array, value_type: ValueType) -> None:
        self._blocks = blocks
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

    def shards(self) -> list[NDArray[Any]]:
        """Returns a copy of each device's block.

        All blocks have one shape. Where the mesh does not divide a dim, the last ones end in
        padding, whose contents are unspecified.
        """
        blocks = self._live_blocks()
        shards = [np.empty(blocks.shard_shape, self.dtype) for _ in range(blocks.num_shards)]
        for index, shard in enumerate(shards):
            blocks.shard(index, as_bytes(shard))
        return shards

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
        value = f", {np.asarray(self).tolist()}" if self.size <= _MAX_ELEMENTS_IN_REPR else ""
        return f"dtensor.Array({self._type}{value}, layout={self.layout})"

    def _live_blocks(self) -> _native.Array:
        if self._blocks.deleted:
            raise Error(f"this {self._type} array was donated to an earlier call and holds no data")
        return self._blocks
