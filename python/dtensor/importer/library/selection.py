"""The approximate top-k, computed exactly."""

import jax.numpy as jnp
from jax import Array, lax


def best_k(
    keys: Array, positions: Array, *_initial: Array, k: int, dim: int, largest: bool
) -> tuple[Array, Array]:
    """Returns the `k` largest or smallest keys along `dim`, the best first, and their positions."""
    keys, positions = lax.sort_key_val(-keys if largest else keys, positions, dim)
    keys, positions = (lax.slice_in_dim(each, 0, k, axis=dim) for each in (keys, positions))
    return jnp.negative(keys) if largest else keys, positions
