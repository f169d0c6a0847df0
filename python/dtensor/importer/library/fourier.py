"""Fourier transforms as products with small matrices."""

import math
from collections.abc import Sequence

import jax.numpy as jnp
from jax import Array

# The longest transform that is one product, and the longest prime one.
_LONGEST_DIRECT = 32
_LONGEST_DIRECT_PRIME = 256


def fft(x: Array, *, kind: str, lengths: Sequence[int]) -> Array:
    """`stablehlo.fft`, over the last dims."""
    sign = 1 if kind.startswith("I") else -1
    x = x.astype(jnp.result_type(x.dtype, jnp.complex64))
    outer_dims = range(x.ndim - len(lengths), x.ndim - 1)
    if sign < 0:
        x = _transform(x, sign)[..., : lengths[-1] // 2 + 1 if kind == "RFFT" else None]
    for dim in outer_dims:
        x = jnp.moveaxis(_transform(jnp.moveaxis(x, dim, -1), sign), -1, dim)
    if sign < 0:
        return x
    if kind == "IFFT":
        return _transform(x, sign) / math.prod(lengths)
    mirrored = jnp.flip(x[..., 1 : (lengths[-1] + 1) // 2], -1).conj()
    return _transform(jnp.concatenate([x, mirrored], -1), sign).real / math.prod(lengths)


def _transform(x: Array, sign: int) -> Array:
    """Returns the unscaled transform of the last dim, by the method of Cooley and Tukey."""
    *batch, length = x.shape
    rows = _radix(length)
    if rows == length:
        if length > _LONGEST_DIRECT_PRIME:
            return _transform_by_convolution(x, sign)
        return x @ _roots(_products(length, length), length, sign, x)
    columns = length // rows
    matrix = jnp.swapaxes(x.reshape(*batch, rows, columns), -1, -2)
    matrix = _transform(matrix, sign) * _roots(_products(columns, rows), length, sign, x)
    matrix = _transform(jnp.swapaxes(matrix, -1, -2), sign)
    return jnp.swapaxes(matrix, -1, -2).reshape(x.shape)


def _radix(length: int) -> int:
    """Returns the factor to split off, or `length` if it is short or prime."""
    short = range(min(length, _LONGEST_DIRECT), 1, -1)
    long = range(_LONGEST_DIRECT + 1, math.isqrt(length) + 1)
    return next((factor for factor in (*short, *long) if length % factor == 0), length)


def _transform_by_convolution(x: Array, sign: int) -> Array:
    """Bluestein's method, which needs only transforms whose length is a power of two."""
    length = x.shape[-1]
    padded = 1 << (2 * length - 2).bit_length()
    chirp = _roots(jnp.arange(length) ** 2, 2 * length, sign, x)
    gap = jnp.zeros(padded - 2 * length + 1, x.dtype)
    kernel = jnp.concatenate([chirp, gap, chirp[:0:-1]]).conj()
    signal = jnp.pad(x * chirp, [(0, 0)] * (x.ndim - 1) + [(0, padded - length)])
    spectrum = _transform(signal, -1) * _transform(kernel, -1)
    return _transform(spectrum, 1)[..., :length] * chirp / padded


def _products(rows: int, columns: int) -> Array:
    return jnp.outer(jnp.arange(rows), jnp.arange(columns))


def _roots(powers: Array, order: int, sign: int, like: Array) -> Array:
    """Returns powers of a root of unity, computed in double precision."""
    angles = (powers % order) * (sign * 2 * math.pi / order)
    return (jnp.cos(angles) + 1j * jnp.sin(angles)).astype(like.dtype)
