"""The names that the source of a case may use."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import PartitionSpec as P

__all__ = [
    "P",
    "extreme",
    "fit",
    "jax",
    "jnp",
    "lax",
    "np",
    "pin",
    "pullback",
    "tame",
    "whole",
    "with_gradients",
]


def whole(seed, shape, dtype, low, high):
    """Whole numbers from `low` to `high`. In an unsigned type, negative ones wrap around."""
    real, imaginary = np.random.default_rng(seed).integers(low, high + 1, (2, *shape))
    if dtype == "bool":
        return np.asarray(real > 0)
    numbers = real + 1j * imaginary if dtype.startswith("complex") else real
    return np.asarray(numbers).astype(jnp.dtype(dtype))


def extreme(seed, shape, dtype, low, high):
    """As `whole`, with many values that a mask or padding could be mistaken for, or could spoil."""
    values, rng = whole(seed, shape, dtype, low, high), np.random.default_rng(seed + 1)
    if jnp.issubdtype(values.dtype, jnp.integer):
        choices = [np.iinfo(dtype).min, np.iinfo(dtype).max]
    elif jnp.issubdtype(values.dtype, jnp.floating):
        choices = [-np.inf, np.inf, np.nan, -0.0]
    else:
        return values
    choices = rng.choice(np.array(choices, values.dtype), 2)
    return np.where(rng.random(shape) < rng.choice([0.2, 0.9]), rng.choice(choices, shape), values)


def pin(x, spec):
    """Constrains the layout of `x`, if there is a mesh."""
    return x if jax.sharding.get_abstract_mesh().empty else lax.with_sharding_constraint(x, spec)


def pullback(fn, primals, cotangent):
    """The gradients of the first result of `fn`."""
    return jax.vjp(lambda *args: jax.tree.leaves(fn(*args))[0], *primals)[1](cotangent)


def with_gradients(fn, positions):
    """Makes `fn` also return the gradients of its arguments at `positions`."""

    def cotangent(result):
        if not jnp.issubdtype(result.dtype, jnp.inexact):
            return np.zeros(result.shape, jax.dtypes.float0)
        return tame(result) + whole(0, result.shape, result.dtype.name, -1, 1)

    def both(*args):
        results, backward = jax.vjp(fn, *args)
        gradients = backward(list(map(cotangent, results)))
        return [*results, *(gradients[position] for position in positions)]

    return both


def _remainder(x):
    return lax.rem(x, jnp.asarray(5, x.dtype))


_tame_real = jax.custom_vjp(_remainder)
_tame_real.defvjp(lambda x: (_remainder(x), None), lambda _, cotangent: (_remainder(cotangent),))


def tame(x):
    """Makes whole numbers and their cotangents small again, so that later sums stay exact."""
    if jnp.iscomplexobj(x):
        return lax.complex(tame(x.real), tame(x.imag))
    return _tame_real(x) if jnp.issubdtype(x.dtype, jnp.floating) else x


def fit(results, like):
    """Makes a value of the type of `like`, as loops and branches need, from the first result."""
    x = jax.tree.leaves(results)[0]
    x = (x if jnp.iscomplexobj(like) else x.real).astype(like.dtype)
    if x.ndim != like.ndim:
        return like + tame(x).sum().astype(like.dtype)
    edges = [(0, wanted - size, 0) for size, wanted in zip(x.shape, like.shape, strict=True)]
    return x if x.shape == like.shape else lax.pad(x, jnp.ones((), x.dtype), edges)
