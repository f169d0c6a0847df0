"""Writes ops as text."""

import random

from .values import Tensor, Value, affine_map, join, typed

NAMED_OPS = {
    **dict.fromkeys(["addi", "addf"], "add"),
    **dict.fromkeys(["subi", "subf"], "sub"),
    **dict.fromkeys(["muli", "mulf"], "mul"),
    **dict.fromkeys(["minsi", "minimumf"], "min"),
    **dict.fromkeys(["maxsi", "maximumf"], "max"),
}


class Writer:
    def __init__(self, rng: random.Random):
        self.rng = rng
        self.arguments: list[str] = []
        self.lines: list[str] = []
        self.names = 0

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def name(self) -> str:
        self.names += 1
        return f"%v{self.names}"

    def scalar(self, text: str) -> str:
        name = self.name()
        self.lines.append(f"{name} = {text}")
        return name

    def emit(self, text: str, type: Tensor) -> Value:
        return Value(self.scalar(text), type)

    def index(self, number: int) -> str:
        return self.scalar(f"arith.constant {number} : index")

    def empty(self, type: Tensor) -> Value:
        return self.emit(f"tensor.empty() : {type}", type)

    def generic(self, inputs: list[Value], type: Tensor, body, maps=None) -> Value:
        """`body` takes the names of the elements, and returns the name of the one to yield."""
        whole = range(type.rank)
        maps = [affine_map(type.rank, dims) for dims in [*(maps or [whole] * len(inputs)), whole]]
        out = self.empty(type)
        iterators = join(['"parallel"'] * type.rank)
        result = self.emit(
            f"linalg.generic {{indexing_maps = [{join(maps)}], iterator_types = [{iterators}]}} "
            f"ins({typed(*inputs)}) outs({typed(out)}) {{",
            type,
        )
        elements = {self.name(): value.type.element for value in [*inputs, out]}
        self.lines.append(f"^bb0({join(f'{name}: {of}' for name, of in elements.items())}):")
        yielded = body(*list(elements)[:-1])
        self.lines.append(f"linalg.yield {yielded} : {type.element} }} -> {type}")
        return result

    def binary(self, op: str, lhs: Value, rhs: Value) -> Value:
        """`op` as arith on tensors, as a named linalg op or as a generic."""
        type = lhs.type
        if self.chance(0.5):
            return self.emit(f"arith.{op} {lhs}, {rhs} : {type}", type)
        if op in NAMED_OPS and self.chance(0.5):
            operands = f"ins({typed(lhs, rhs)}) outs({typed(self.empty(type))})"
            return self.emit(f"linalg.{NAMED_OPS[op]} {operands} -> {type}", type)
        return self.generic(
            [lhs, rhs], type, lambda a, b: self.scalar(f"arith.{op} {a}, {b} : {type.element}")
        )

    def convert(self, op: str, value: Value, element: str) -> Value:
        type = value.type.of(element)
        if self.chance(0.6):
            return self.emit(f"arith.{op} {value} : {value.type} to {type}", type)
        types = f"{value.type.element} to {element}"
        return self.generic([value], type, lambda a: self.scalar(f"arith.{op} {a} : {types}"))
