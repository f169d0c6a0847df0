"""StableHLO's batch normalisation."""

import jax.numpy as jnp
from jax import Array, lax


def inference(
    x: Array, scale: Array, offset: Array, mean: Array, variance: Array, *, epsilon: float, dim: int
) -> Array:
    """`stablehlo.batch_norm_inference`, whose features are along `dim`."""
    scale, offset, mean, variance = _spread(x, dim, scale, offset, mean, variance)
    return scale * (x - mean) * lax.rsqrt(variance + epsilon) + offset


def training(
    x: Array, scale: Array, offset: Array, *, epsilon: float, dim: int
) -> tuple[Array, Array, Array]:
    """`stablehlo.batch_norm_training`."""
    mean, variance = x.mean(_other_dims(x, dim)), x.var(_other_dims(x, dim))
    return inference(x, scale, offset, mean, variance, epsilon=epsilon, dim=dim), mean, variance


def gradient(
    x: Array, scale: Array, mean: Array, variance: Array, grad: Array, *, epsilon: float, dim: int
) -> tuple[Array, Array, Array]:
    """`stablehlo.batch_norm_grad`."""
    others = _other_dims(x, dim)
    scale, mean, variance = _spread(x, dim, scale, mean, variance)
    factor = lax.rsqrt(variance + epsilon)
    normalized = (x - mean) * factor
    grad_scale, grad_offset = (grad * normalized).sum(others), grad.sum(others)
    slope, shift = _spread(x, dim, grad_scale, grad_offset)
    count = x.size // x.shape[dim]
    return scale * factor * (grad - (shift + normalized * slope) / count), grad_scale, grad_offset


def _other_dims(x: Array, dim: int) -> tuple[int, ...]:
    return tuple(other for other in range(x.ndim) if other != dim)


def _spread(x: Array, dim: int, *vectors: Array) -> list[Array]:
    return [jnp.expand_dims(vector, _other_dims(x, dim)) for vector in vectors]
