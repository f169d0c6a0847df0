"""Grows an expression from rules, down to arguments, constants and their all-reduces."""

import contextlib
import math
import random
from collections.abc import Callable, Iterator

from .choices import Choices
from .values import Tensor, Value, join, typed

MAX_ELEMENTS = 200

# Makes a value of a type from expressions of at most a depth, or gives None if it cannot.
Rule = Callable[[Tensor, int], Value | None]


class Expressions(Choices):
    def __init__(self, rng: random.Random, mesh: dict[str, int], exact: bool):
        super().__init__(rng, mesh)
        self.exact = exact
        # The weight of each rule.
        self.rules: dict[Rule, float] = {}
        self.visible: list[Value] = []
        self.counters: list[str] = []
        # Whether some devices of a group may not be here, so that a collective would hang.
        self.diverged = False
        self.may_skip_a_loop = False

    @contextlib.contextmanager
    def region(self, diverges: bool) -> Iterator[None]:
        outside = list(self.visible), list(self.counters), self.diverged
        self.diverged |= diverges
        yield
        self.visible, self.counters, self.diverged = outside

    def argument(self, type: Tensor, varies_along: str | None = None) -> Value:
        """Differs on all devices, or along one axis only, or (with "_") not at all."""
        stored = type.of("i8") if type.is_float and self.exact else type
        value = Value(self.name(), stored)
        layout = ""
        if varies_along:
            dims = join([varies_along, *"_" * type.rank][: type.rank])
            layout = f" {{dtensor.layout = #dtensor.layout<{self.mesh}, [{dims}]>}}"
        self.arguments.append(f"{value}: {stored}{layout}")
        if stored != type:
            return self.emit(f"arith.sitofp {value} : {stored} to {type}", type)
        return value

    def constant(self, type: Tensor, number: int) -> Value:
        literal = number / self.rng.choice([1, 2]) if type.is_float else number
        if self.chance(0.6):
            return self.emit(f"arith.constant dense<{literal}> : {type}", type)
        element = self.scalar(f"arith.constant {literal} : {type.element}")
        operands = f"ins({element} : {type.element}) outs({typed(self.empty(type))})"
        return self.emit(f"linalg.fill {operands} -> {type}", type)

    def counter(self, type: Tensor) -> Value:
        """The number of the trip of some enclosing loop."""
        element = "i8" if type.is_float else type.element
        trip = self.scalar(
            f"arith.index_cast {self.rng.choice(self.counters)} : index to {element}"
        )
        value = self.emit(f"tensor.splat {trip} : {type.of(element)}", type.of(element))
        return self.convert("sitofp", value, type.element) if type.is_float else value

    def local(self, type: Tensor) -> Value:
        value = self.argument(type)
        if self.counters and self.chance(0.5):
            return self.binary(type.op("add"), value, self.counter(type))
        return value

    def all_reduce(self, value: Value) -> Value:
        if self.diverged:
            return value
        axes = self.axes()
        batch = [value]
        while self.chance(0.1):
            batch.append(self.local(self.rng.choice([value.type, value.type.shaped([3])])))
        results = [Value(self.name(), operand.type) for operand in batch]
        reduction = self.reduction(value.type, axes)
        self.lines.append(
            f"{join(results)} = dtensor.all_reduce {reduction} {join(batch)} "
            f"on {self.mesh} {self.groups(axes)} : {join(operand.type for operand in batch)}"
        )
        self.visible += results[1:]
        return results[0]

    def factor(self, type: Tensor) -> Value:
        """A value that may or may not be the same across a group."""
        roll = self.rng.random()
        if roll < 0.4:
            return self.constant(type, self.rng.choice([-2, -1, 2, 3]))
        if roll < 0.5 and self.counters:
            return self.counter(type)
        if roll < 0.65:
            return self.all_reduce(self.local(type))
        return self.argument(type, self.rng.choice(["_", "_", "x", "y", None]))

    def leaf(self, type: Tensor) -> Value:
        roll = self.rng.random()
        if roll < 0.78:
            return self.all_reduce(self.local(type))
        if roll < 0.84:
            return self.constant(type, 0)
        return self.factor(type) if roll < 0.92 else self.local(type)

    def value(self, type: Tensor, depth: int) -> Value:
        known = [value for value in self.visible if value.type == type]
        if known and self.chance(0.15):
            return self.rng.choice(known)
        value = None
        if depth <= 0 or math.prod(type.shape) > MAX_ELEMENTS or (self.lines and self.chance(0.1)):
            value = self.leaf(type)
        while value is None:
            (rule,) = self.rng.choices(list(self.rules), list(self.rules.values()))
            value = rule(type, depth - 1)
        self.visible.append(value)
        return value
