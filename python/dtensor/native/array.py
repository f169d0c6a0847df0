"""Values that stay sharded between calls."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, SupportsIndex

import jax
import numpy as np
from jax.experimental.hijax import register_hitype
from jax.extend.core.primitives import convert_element_type_p
from jax.interpreters.xla import canonicalize_dtype_handlers
from numpy.typing import DTypeLike, NDArray

from dtensor.diagnostics import PlacementWarning, warn_caller
from dtensor.errors import Error
from dtensor.frontend.jax_internals import at_top_level
from dtensor.frontend.values import ValueType, as_bytes

if TYPE_CHECKING:
    from dtensor import _native

_MAX_ELEMENTS_IN_REPR = 16

# These functions read only the type of an array.
_NUMPY_QUERIES = {np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isrealobj}

# These members say where JAX puts a gathered copy, which does not depend on its value.
_PLACEMENT = {
    "committed",
    "device",
    "devices",
    "is_fully_addressable",
    "is_fully_replicated",
    "sharding",
}

# JAX's arrays have these members, but their base class does not declare them.
_UNDECLARED = {
    "__complex__",
    "__dlpack__",
    "__dlpack_device__",
    "__index__",
    "__iter__",
    "devices",
    "tobytes",
    "tolist",
}


class Array(jax.Array):
    """A value whose blocks lie on the devices of a mesh.

    Steps return these, and take them back without moving any data if the layout is the one that
    they need, and otherwise with a `PlacementWarning`. Any other use of the value gathers a copy,
    on which JAX or NumPy then works.

    It is a `jax.Array` because that is how libraries tell arrays from other leaves. Equinox, for
    one, would otherwise leave it out of gradients and checkpoints without a word.

    In a run of several processes, each holds only its own blocks. Unless each holds the whole
    value, all must then gather it together.
    """

    __slots__ = ("_blocks", "_is_distributed", "_type")

    # `jax.jit` reads this, and not `committed`, to learn that it may put a copy on any device.
    _committed = False

    # Until there is one, calls of a `dtensor.jax` step save the time to look for one.
    _was_ever_made = False

    def __init__(self, blocks: _native.Array, value_type: ValueType, is_distributed: bool) -> None:
        self._blocks = blocks
        self._is_distributed = is_distributed
        self._type = value_type
        if not Array._was_ever_made:
            Array._was_ever_made = True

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
    def itemsize(self) -> int:
        """The bytes of one element."""
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes of the global value."""
        return self.size * self.itemsize

    @property
    def weak_type(self) -> bool:
        """Whether the value adopts the type of what it meets, as a Python scalar does."""
        return self._type.weak_type

    @property
    def aval(self) -> jax.core.ShapedArray:
        """The type that JAX gives to the value."""
        dtype = jax.dtypes.canonicalize_dtype(self.dtype)
        return jax.core.ShapedArray(self.shape, dtype, weak_type=self.weak_type)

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

    def item(self, *index: int) -> Any:
        """Returns the element at `index`, or else the only one, as a Python scalar."""
        if not index and self.size != 1:
            raise Error(f"only an array of one element converts to a scalar, not {self._type}")
        return np.asarray(self).item(*index)

    def copy(self) -> Array:
        """Returns the same value in the same layout, which outlives a donation of this one."""
        return Array(self._live_blocks().copy(), self._type, self._is_distributed)

    def block_until_ready(self) -> Array:
        """Returns the array at once, since a step returns only when its results are ready."""
        self._live_blocks()
        return self

    def copy_to_host_async(self) -> None:
        """Ignores the hint, since nothing is gathered before it is needed."""

    def __array__(  # type: ignore[override]  # JAX declares a parameter that NumPy never passes.
        self, dtype: DTypeLike | None = None, copy: bool | None = None
    ) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a dtensor.Array cannot be gathered without a copy")
        value = np.empty(self.shape, self.dtype)
        self._live_blocks().gather(as_bytes(value))
        return value if dtype is None else value.astype(dtype, copy=False)

    @property
    def __numpy_dtype__(self) -> np.dtype[Any]:
        return self.dtype

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, kwargs: Any
    ) -> Any:
        # Without this, `np.sum` and its like would call our methods, and so compute in JAX's types.
        if function not in _NUMPY_QUERIES:
            args = tuple(map(_for_numpy, args))
            kwargs = {name: _for_numpy(value) for name, value in kwargs.items()}
        return np.empty(0).__array_function__(function, (np.ndarray,), args, kwargs)

    def __jax_array__(self) -> jax.Array:
        if not at_top_level():
            message = "a dtensor.Array is gathered to the host, to be a constant of what JAX traces"
            warn_caller(PlacementWarning(f"{message}; pass it as an argument"))
        with jax.core.eval_context():
            value: jax.Array = jax.device_put(np.asarray(self))
            if self.weak_type:
                value = convert_element_type_p.bind(
                    value, new_dtype=value.dtype, weak_type=True, sharding=None
                )
        return value

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __setitem__(self, index: Any, value: Any) -> NoReturn:
        raise TypeError(
            "a dtensor.Array is immutable; `a.at[index].set(value)` returns a new array"
        )

    def __hash__(self) -> int:
        return object.__hash__(self)

    def __copy__(self) -> Array:
        return self.copy()

    def __deepcopy__(self, memo: Any) -> Array:
        return self.copy()

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return self._gathered().__reduce_ex__(protocol)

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

    def _gathered(self) -> jax.Array | NDArray[Any]:
        """Gathers a copy for JAX, or for NumPy if JAX would narrow it to 32 bits."""
        return self.__jax_array__() if self.aval.dtype == self.dtype else _for_numpy(self)


def _for_numpy(value: Any) -> Any:
    """Gathers an `Array` into a copy that refuses writes, as they would not reach the blocks."""
    if isinstance(value, Array):
        value = np.asarray(value)
        value.flags.writeable = False
    return value


def _delegate(name: str) -> Any:
    """Returns a member for `Array` that uses the member `name` of a gathered copy."""

    def read(self: Array) -> Any:
        if name in _PLACEMENT:
            with jax.core.eval_context():
                return getattr(jax.device_put(0), name)
        return getattr(self._gathered(), name)

    def call(self: Array, *args: Any, **kwargs: Any) -> Any:
        # NumPy does the arithmetic with its own arrays, on whichever side they are.
        is_operator = name.startswith("__") and name != "__getitem__"
        if is_operator and any(isinstance(other, np.ndarray | np.generic) for other in args):
            return getattr(_for_numpy(self), name)(*args)
        return read(self)(*args, **kwargs)

    return property(read) if isinstance(vars(jax.Array).get(name), property) else call


for _name in (vars(jax.Array).keys() | _UNDECLARED) - vars(Array).keys() - {"__weakref__"}:
    setattr(Array, _name, _delegate(_name))

# `jax.jit`, and so most of `jax.numpy`, takes only registered types as arguments.
register_hitype(Array, lambda array: array.aval)
canonicalize_dtype_handlers[Array] = Array.__jax_array__
