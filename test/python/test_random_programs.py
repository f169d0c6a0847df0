"""Seeded random JAX programs, under random shardings, on both back ends against unsharded JAX.

A program is a chain of steps, each applied to a value made earlier. DTENSOR_SEEDS=N runs N of them.
"""

import math
import os
import random
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import PartitionSpec as P

import dtensor

from .differential.xla import on_both_back_ends

SEEDS = int(os.environ.get("DTENSOR_SEEDS", "32"))
MESHES = [{"x": 4}, {"x": 2, "y": 2}, {"x": 2, "y": 3}, {"x": 3, "y": 1}, {"x": 2, "y": 2, "z": 2}]
SIZES = [1, 2, 3, 4, 5, 6, 7, 8, 12]
MAX_ELEMENTS = 2000


def random_spec(rng: random.Random, mesh: dict[str, int], rank: int) -> P:
    """Puts most axes on some dim, whether or not they divide it."""
    dims = [[] for _ in range(rank)]
    for axis in rng.sample(list(mesh), len(mesh)):
        if rank and rng.random() < 0.8:
            rng.choice(dims).append(axis)
    return P(*(tuple(axes) or None for axes in dims))


class Draw:
    """The choices of one step on `x`. Every trace of a program repeats the same choices."""

    def __init__(self, rng: random.Random, x: jax.Array, argument: Callable, constrain: Callable):
        self.rng, self.argument, self.constrain = rng, argument, constrain
        self.dim = rng.randrange(x.ndim)
        self.size = x.shape[self.dim]

    def indices(self, count: int) -> jax.Array:
        """An argument of indices into the chosen dim, some of them out of bounds."""
        return (self.argument((count,)) * (self.size + 2)).astype(jnp.int32)


def resized(shape: tuple[int, ...], dim: int, size: int) -> tuple[int, ...]:
    return (*shape[:dim], size, *shape[dim + 1 :])


def elementwise(x, draw):
    return draw.rng.choice([jnp.tanh, jnp.sin, jnp.abs, jax.nn.gelu, jax.nn.sigmoid])(x)


def broadcast(x, draw):
    other = draw.argument(tuple(draw.rng.choice([size, size, 1]) for size in x.shape))
    return draw.rng.choice([jnp.add, jnp.multiply, jnp.maximum])(x, other)


def contract(x, draw):
    weights = draw.argument((draw.size, draw.rng.choice(SIZES)))
    return jnp.tensordot(x, weights, (draw.dim, 0)) / draw.size


def batched_product(x, draw):
    return jnp.einsum("...i,...ij->...j", x, draw.argument((*x.shape, 3)))


def reduce(x, draw):
    reduction = draw.rng.choice([jnp.sum, jnp.mean, jnp.max, jnp.min, jnp.var])
    return reduction(x, draw.dim, keepdims=x.ndim == 1 or draw.rng.random() < 0.5)


def softmax(x, draw):
    return jax.nn.softmax(x, draw.dim)


def argmax(x, draw):
    # Ties are likely, and cannot depend on rounding.
    keys = jnp.round(draw.argument(x.shape) * 2)
    return x + jnp.argmax(keys, draw.dim, keepdims=True) / draw.size


def transpose(x, draw):
    return x.transpose(draw.rng.sample(range(x.ndim), x.ndim))


def reshape(x, draw):
    shape = []
    for _ in range(draw.rng.randrange(3)):
        left = x.size // math.prod(shape)
        shape.append(draw.rng.choice([size for size in range(1, left + 1) if left % size == 0]))
    return x.reshape(*shape, -1)


def strided_slice(x, draw):
    start = draw.rng.randrange(draw.size)
    return lax.slice_in_dim(x, start, None, draw.rng.randint(1, 2), draw.dim)


def update_slice(x, draw):
    update = draw.argument(resized(x.shape, draw.dim, draw.rng.randint(1, draw.size)))
    return lax.dynamic_update_slice_in_dim(x, update, draw.indices(1)[0], draw.dim)


def pad(x, draw):
    config = [(0, 0, 0)] * x.ndim
    config[draw.dim] = (draw.rng.randrange(3), draw.rng.randrange(3), draw.rng.randrange(2))
    return lax.pad(x, 0.5, config)


def concatenate(x, draw):
    other = draw.argument(resized(x.shape, draw.dim, draw.rng.choice(SIZES)))
    return jnp.concatenate([x, other], draw.dim)


def reverse(x, draw):
    return jnp.flip(x, draw.dim)


def iota(x, draw):
    return jnp.where(lax.broadcasted_iota(jnp.int32, x.shape, draw.dim) % 3 == 1, -x, x)


def gather(x, draw):
    return jnp.take(x, draw.indices(draw.rng.choice(SIZES)), draw.dim, mode="clip")


def scatter(x, draw):
    count = draw.rng.choice(SIZES)
    places = x.at[(slice(None),) * draw.dim + (draw.indices(count),)]
    update = draw.rng.choice([places.add, places.max])
    return update(draw.argument(resized(x.shape, draw.dim, count)), mode="drop")


def sort(x, draw):
    return jnp.sort(x, draw.dim)


def cumsum(x, draw):
    return jnp.cumsum(x, draw.dim) / draw.size


def loop(x, draw):
    def body(carry, scale):
        return jnp.tanh(carry * scale + carry.mean(draw.dim, keepdims=True)), None

    return lax.scan(body, x, draw.argument((3,)))[0]


def branch(x, draw):
    return lax.cond(draw.argument(()) > 0, lambda: x - x.max(draw.dim, keepdims=True), lambda: -x)


def gradient(x, draw):
    step = draw.rng.choice([contract, softmax, gather, pad, strided_slice, loop])
    return jax.grad(lambda x: jnp.sum(jnp.sin(step(x, draw))))(x)


def constrain(x, draw):
    return draw.constrain(x)


STEPS = [
    *(elementwise, broadcast, contract, batched_product, reduce, softmax, argmax, transpose),
    *(reshape, strided_slice, update_slice, pad, concatenate, reverse, iota, gather, scatter),
    *(sort, cumsum, loop, branch, gradient, constrain),
]


def apply_steps(seed: int, argument: Callable, constrain: Callable) -> dict[str, jax.Array]:
    """Runs program `seed`, which calls `argument(shape)` for each of its arguments in turn."""
    rng = random.Random(seed)
    x = argument(tuple(rng.choices(SIZES, k=rng.randint(1, 3))))
    values = {"0 argument": x}
    for index, step in enumerate(rng.choices(STEPS, k=7), start=1):
        if x.size > MAX_ELEMENTS or rng.random() < 0.15:
            x = rng.choice([value for value in values.values() if value.size <= MAX_ELEMENTS])
        x = values[f"{index} {step.__name__}"] = step(x, Draw(rng, x, argument, constrain))
    # Some values are left out, so that they can fuse and take any layout.
    *earlier, last = values
    return {name: values[name] for name in [*rng.sample(earlier, 3), last]}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_agrees_with_jax(seed):
    rng, numbers = random.Random(f"shardings {seed}"), np.random.default_rng(seed)
    mesh = rng.choice(MESHES)
    args = []

    def new_argument(shape):
        args.append(numbers.uniform(-1, 1, shape).astype(np.float32))
        return jnp.zeros(shape)

    def program(constrain):
        def apply(*values):
            remaining = iter(values)
            return apply_steps(seed, lambda shape: next(remaining), constrain)

        return apply

    def sharding(value):
        return random_spec(rng, mesh, value.ndim) if rng.random() < 0.8 else None

    def pin(x):
        return lax.with_sharding_constraint(x, random_spec(rng, mesh, x.ndim))

    shapes = jax.eval_shape(lambda: apply_steps(seed, new_argument, lambda x: x))
    expected = jax.jit(program(lambda x: x))(*args)
    shardings = {
        "in_shardings": tuple(map(sharding, args)),
        "out_shardings": {name: sharding(shape) for name, shape in shapes.items()},
    }
    step = dtensor.jit(program(pin), mesh=mesh, **shardings)
    for back_end, results in on_both_back_ends(step, *args).items():
        for name, value in expected.items():
            where = f"step {name} on {back_end}, on {mesh} with {shardings}"
            actual = np.asarray(results[name])
            np.testing.assert_allclose(actual, value, 1e-4, 1e-4, err_msg=where, strict=True)
