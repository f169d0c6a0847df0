"""Reads the types and the data of the values that users pass to a step."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from dtensor.errors import Error
from dtensor.frontend.values import Slot, ValueType, leaf_names
from dtensor.native.array import Array


def argument_names(args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[str]:
    """Returns the path of each leaf of a call's arguments."""
    return leaf_names(args, "args") + leaf_names(kwargs, "kwargs")


def types_of(
    leaves: Sequence[Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[ValueType, ...]:
    """Returns the type that JAX would give to each of the `leaves` of `(args, kwargs)`."""
    types: list[ValueType] = []
    try:
        for leaf in leaves:
            types.append(leaf._type if isinstance(leaf, Array) else _host_type(leaf))
    except (TypeError, ValueError, OverflowError) as error:
        raise Error(f"{argument_names(args, kwargs)[len(types)]}: {error}") from None
    return tuple(types)


def _host_type(value: Any) -> ValueType:
    if isinstance(value, np.ndarray) and not value.dtype.isnative:
        # JAX knows only this machine's byte order, to which `host_data` converts.
        value = np.broadcast_to(np.zeros((), value.dtype.newbyteorder()), value.shape)
    abstract = jax.typeof(value)
    return ValueType(abstract.shape, abstract.dtype, abstract.weak_type)


def host_data(value: Any, slot: Slot, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Returns `value` as a C-contiguous array of `dtype`, copying only if it must."""
    if isinstance(value, jax.ShapeDtypeStruct):
        raise Error(f"{slot.name}: a ShapeDtypeStruct has no data; only `plan` takes one")
    try:
        data = jax.random.key_data(value) if slot.type.is_key else value
        return np.asarray(data, dtype, order="C")
    except (Error, TypeError, RuntimeError, OverflowError) as error:
        raise Error(f"{slot.name}: {error}") from None


def as_argnums(argnums: int | Sequence[int], option: str) -> tuple[int, ...]:
    """Checks the form of an option such as `donate_argnums`."""
    numbers = argnums if isinstance(argnums, Sequence) else (argnums,)
    if not all(isinstance(number, Integral) for number in numbers):
        raise Error(f"{option}: expected an integer or a sequence of integers, got {argnums!r}")
    return tuple(map(int, numbers))


def positions(argnums: Sequence[int], count: int, option: str) -> set[int]:
    """Returns the positions that `argnums` picks among `count` arguments."""
    for number in argnums:
        if not -count <= number < count:
            raise Error(f"{option}: there is no argument {number} among {count}")
    return {number % count for number in argnums}
