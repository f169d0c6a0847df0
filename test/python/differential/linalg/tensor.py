"""The values of a program, and how they and their types print."""

import math
from dataclasses import dataclass

import jax.numpy as jnp

from ..draw import Value

ELEMENTS = {
    "bool": "i1",
    "int8": "i8",
    "int16": "i16",
    "int32": "i32",
    "int64": "i64",
    "float16": "f16",
    "bfloat16": "bf16",
    "float32": "f32",
    "float64": "f64",
}


def exact_limit(dtype):
    """The magnitude up to which arithmetic on whole numbers does not round."""
    return 2 ** (jnp.finfo(dtype).nmant + 1) if "float" in dtype else math.inf


def shaped(shape, dtype, container="tensor"):
    return f"{container}<{''.join(f'{size}x' for size in shape)}{ELEMENTS[dtype]}>"


@dataclass(frozen=True)
class Tensor(Value):
    """A tensor, or within a body one element of it."""

    bound: int = 2
    """No finite float in it has a greater magnitude. It means nothing for integers."""

    def __str__(self):
        return f"%{self.name}"

    @property
    def element(self):
        return ELEMENTS[self.dtype]

    @property
    def type(self):
        return shaped(self.shape, self.dtype)

    @property
    def limit(self):
        return exact_limit(self.dtype)


def join(items):
    return ", ".join(map(str, items))


def typed(*tensors):
    return f"{join(tensors)} : {join(tensor.type for tensor in tensors)}"


def loops(numbers):
    """The index expressions that are just the loops of those numbers."""
    return [f"d{number}" for number in numbers]
