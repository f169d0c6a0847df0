"""Magnitudes of arrays of any type, and distances between them."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray


def is_float(dtype: np.dtype[Any]) -> bool:
    """Says whether this is a float or a complex type."""
    return jnp.issubdtype(dtype, jnp.inexact)


def limits_of(dtype: np.dtype[Any]) -> Any:
    """Returns the `finfo` of a float or complex type, which may be one that NumPy lacks."""
    return jnp.finfo(dtype)  # type: ignore[no-untyped-call]


def widened(array: NDArray[Any]) -> NDArray[Any]:
    """Returns floats as `f64`, and complex numbers as pairs of them."""
    with np.errstate(invalid="ignore"):
        return np.asarray(array, np.complex128 if np.iscomplexobj(array) else np.float64)


def largest_finite(magnitudes: NDArray[np.float64]) -> float:
    """Returns the largest that is finite, or 0 if none is."""
    return float(magnitudes.max(initial=0, where=np.isfinite(magnitudes)))


def magnitude_of(array: NDArray[Any]) -> float:
    """Returns the largest finite magnitude of a float, or of a part of a complex number."""
    return largest_finite(np.abs(_as_parts(array)))


def distance(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.float64]:
    """Returns how far apart elements are. NaN equals NaN, and is far from all else."""
    if first.dtype == np.bool_:
        return np.asarray(first != second, np.float64)
    if not is_float(first.dtype):
        # Integers wrap around, as the low byte of a float does.
        one, other = (each.astype(f"u{each.itemsize}") for each in (first, second))
        return np.asarray(np.minimum(np.subtract(one, other), np.subtract(other, one)), np.float64)
    first, second = _as_parts(first), _as_parts(second)
    with np.errstate(invalid="ignore", over="ignore"):
        gaps = np.abs(first - second)
    is_same = (first == second) | (np.isnan(first) & np.isnan(second))
    return np.asarray(np.where(is_same, 0, gaps).max(axis=0))


def _as_parts(array: NDArray[Any]) -> NDArray[np.float64]:
    """Returns floats with a new first dim, for the real part and any imaginary one."""
    wide = widened(array)
    return np.stack([wide.real, wide.imag]) if np.iscomplexobj(wide) else wide[np.newaxis]
