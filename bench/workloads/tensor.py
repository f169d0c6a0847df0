"""Declaration of one argument: its shape, element type, sharding and random contents."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.sharding import PartitionSpec as P

PyTree = Any
Shape = tuple[int, ...]
Init = Callable[[np.random.Generator, Shape], np.ndarray]


def normal(std: float = 1.0, mean: float = 0.0) -> Init:
    return lambda rng, shape: mean + std * rng.standard_normal(shape, np.float32)


def uniform(low: float, high: float) -> Init:
    return lambda rng, shape: rng.uniform(low, high, shape)


def integers(high: int) -> Init:
    return lambda rng, shape: rng.integers(0, high, shape)


def constant(value: float) -> Init:
    return lambda rng, shape: np.full(shape, value)


STANDARD_NORMAL = normal()


@dataclass(frozen=True)
class Tensor:
    shape: Shape
    spec: P = P()
    init: Init = STANDARD_NORMAL
    dtype: Any = np.float32

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        return np.asarray(self.init(rng, self.shape)).astype(self.dtype)

    def abstract(self) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(self.shape, self.dtype)


def weight(shape: Shape, spec: P = P(), fan_in: int | None = None) -> Tensor:
    """A matrix, or a stack of them, scaled to keep activations near unit variance."""
    return Tensor(shape, spec, normal((fan_in or shape[-2]) ** -0.5))


def bias(shape: Shape, spec: P = P()) -> Tensor:
    """Non-zero, so that adding it once per device instead of once is a visible error."""
    return Tensor(shape, spec, normal(0.1))


def gain(shape: Shape, spec: P = P()) -> Tensor:
    return Tensor(shape, spec, normal(0.1, mean=1.0))


def indices(shape: Shape, high: int, spec: P = P()) -> Tensor:
    return Tensor(shape, spec, integers(high), np.int32)


def specs_of(tensors: PyTree) -> PyTree:
    return jax.tree.map(lambda t: t.spec, tensors)
