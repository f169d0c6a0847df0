"""The types and values of a generated program, and how they print."""

import dataclasses

INTEGER_COMBINERS = {
    "sum": "addi",
    "mean": "addi",
    "prod": "muli",
    "min": "minsi",
    "max": "maxsi",
    "umin": "minui",
    "umax": "maxui",
}
# Products of floats would soon be inexact.
FLOAT_COMBINERS = {"sum": "addf", "mean": "addf", "min": "minimumf", "max": "maximumf"}


@dataclasses.dataclass(frozen=True)
class Tensor:
    shape: tuple[int, ...]
    element: str

    def __str__(self) -> str:
        return "tensor<" + "".join(f"{size}x" for size in self.shape) + self.element + ">"

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_float(self) -> bool:
        return "f" in self.element

    @property
    def combiners(self) -> dict[str, str]:
        return FLOAT_COMBINERS if self.is_float else INTEGER_COMBINERS

    def op(self, name: str) -> str:
        return name + ("f" if self.is_float else "i")

    def of(self, element: str) -> "Tensor":
        return Tensor(self.shape, element)

    def shaped(self, shape) -> "Tensor":
        return Tensor(tuple(shape), self.element)

    def resized(self, dim: int, size: int) -> "Tensor":
        return self.shaped(size if d == dim else old for d, old in enumerate(self.shape))


@dataclasses.dataclass(frozen=True)
class Value:
    name: str
    type: Tensor

    def __str__(self) -> str:
        return self.name


def join(items) -> str:
    return ", ".join(map(str, items))


def typed(*values: Value) -> str:
    return f"{join(values)} : {join(value.type for value in values)}"


def affine_map(rank: int, dims) -> str:
    return f"affine_map<({join(f'd{d}' for d in range(rank))}) -> ({join(f'd{d}' for d in dims)})>"
