"""Random global programs with copies, loops and branches over several meshes.

They compute on integers, so every partitioning must give the same bits.
"""

import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass

from .layouts import Mesh, random_layout, random_meshes

MAX_DEPTH = 2


@dataclass(frozen=True)
class Tensor:
    name: str
    mesh: Mesh | None
    """None if it is bound to no mesh, and so may be used on any."""


@dataclass
class Scope:
    tensors: list[Tensor]
    counters: list[str]
    depth: int = 0

    def nested(self, tensors: list[Tensor], counters: list[str]) -> "Scope":
        return Scope(self.tensors + tensors, self.counters + counters, self.depth + 1)


class Writer:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.meshes = random_meshes(rng, rng.choice([2, 3]))
        self.size = rng.choice([2, 3, 4, 5])
        self.type = f"tensor<{self.size}x{self.size}xi32>"
        self.lines: list[str] = []
        self.names: Iterator[str] = (f"%v{number}" for number in itertools.count())

    def emit(self, op: str) -> str:
        name = next(self.names)
        self.lines.append(f"{name} = {op}")
        return name

    def index(self, value: int) -> str:
        return self.emit(f"arith.constant {value} : index")

    def layout(self, mesh: Mesh) -> str:
        return str(random_layout(self.rng, mesh, 2))

    def types(self, count: int) -> str:
        return ", ".join([self.type] * count)

    def pick(self, scope: Scope) -> Tensor:
        return self.rng.choice(scope.tensors[-3:] if self.rng.random() < 0.6 else scope.tensors)

    def pick_for(self, scope: Scope, mesh: Mesh | None) -> Tensor:
        """A tensor that an op on `mesh` can read."""
        value = self.pick(scope)
        if mesh is None or value.mesh in (None, mesh):
            return value
        return self.copy_to(value, mesh)

    def pick_on(self, scope: Scope, mesh: Mesh) -> str:
        value = self.pick(scope)
        return (value if value.mesh == mesh else self.copy_to(value, mesh)).name

    def copy_to(self, value: Tensor, mesh: Mesh) -> Tensor:
        op = self.rng.choice(["copy_to_mesh", "copy_to_mesh", "relayout"])
        text = f"dtensor.{op} {value.name} to {self.layout(mesh)} : {self.type}"
        return Tensor(self.emit(text), mesh)

    def scalar(self, scope: Scope) -> str:
        """An index from a counter or from data, on any mesh or on none."""
        if scope.counters and self.rng.random() < 0.3:
            return self.rng.choice(scope.counters)
        at = ", ".join(self.index(self.rng.randrange(self.size)) for _ in range(2))
        value = self.emit(f"tensor.extract {self.pick(scope).name}[{at}] : {self.type}")
        if self.rng.random() < 0.3:
            value = self.emit(f"arith.sitofp {value} : i32 to f64")
            value = self.emit(f"arith.fptosi {value} : f64 to i32")
        return self.emit(f"arith.index_cast {value} : i32 to index")

    def below(self, scope: Scope, limit: int) -> str:
        return self.emit(f"arith.remui {self.scalar(scope)}, {self.index(limit)} : index")

    def constant(self, scope: Scope) -> list[Tensor]:
        values = [[self.rng.randint(-9, 9) for _ in range(self.size)] for _ in range(self.size)]
        return [Tensor(self.emit(f"arith.constant dense<{values}> : {self.type}"), None)]

    def splat(self, scope: Scope) -> list[Tensor]:
        source = self.rng.choice(scope.counters) if scope.counters else self.index(7)
        value = self.emit(f"arith.index_cast {source} : index to i32")
        return [Tensor(self.emit(f"tensor.splat {value} : {self.type}"), None)]

    def binary(self, scope: Scope) -> list[Tensor]:
        lhs = self.pick(scope)
        rhs = self.pick_for(scope, lhs.mesh)
        op = self.rng.choice(["addi", "subi", "xori"])
        name = self.emit(f"arith.{op} {lhs.name}, {rhs.name} : {self.type}")
        return [Tensor(name, lhs.mesh or rhs.mesh)]

    def matmul(self, scope: Scope) -> list[Tensor]:
        mesh = self.rng.choice(self.meshes)
        lhs = self.pick_on(scope, mesh)
        rhs, start = (self.pick_for(scope, mesh).name for _ in range(2))
        operands = f"ins({lhs}, {rhs} : {self.types(2)}) outs({start} : {self.type})"
        return [Tensor(self.emit(f"linalg.matmul {operands} -> {self.type}"), mesh)]

    def copy(self, scope: Scope) -> list[Tensor]:
        return [self.copy_to(self.pick(scope), self.rng.choice(self.meshes))]

    def copy_like(self, scope: Scope) -> list[Tensor]:
        value, other = self.pick(scope), self.pick(scope)
        text = f"dtensor.copy_like {value.name} like {other.name} : {self.types(2)}"
        return [Tensor(self.emit(text), other.mesh)]

    def slots(self) -> list[Mesh]:
        """The mesh of each value that a loop carries or a branch yields."""
        return self.rng.choices(self.meshes, k=self.rng.randint(1, 3))

    def body(self, scope: Scope, slots: list[Mesh]) -> str:
        """Writes some ops, and returns a value for each slot."""
        self.fill(scope, self.rng.randint(0, 3))
        return ", ".join(self.pick_on(scope, mesh) for mesh in slots)

    def region(self, scope: Scope, slots: list[Mesh]) -> None:
        self.lines += [f"scf.yield {self.body(scope, slots)} : {self.types(len(slots))}", "}"]

    def fresh(self, slots: list[Mesh]) -> list[Tensor]:
        return [Tensor(next(self.names), mesh) for mesh in slots]

    def starts(self, scope: Scope, carried: list[Tensor]) -> str:
        return ", ".join(f"{it.name} = {self.pick_for(scope, it.mesh).name}" for it in carried)

    def for_loop(self, scope: Scope) -> list[Tensor]:
        slots, counter = self.slots(), next(self.names)
        carried, results = self.fresh(slots), self.fresh(slots)
        end = self.rng.choice([self.index(self.rng.randint(0, 3)), self.below(scope, 4)])
        self.lines.append(
            f"{join(results)} = scf.for {counter} = {self.index(0)} to {end} step {self.index(1)} "
            f"iter_args({self.starts(scope, carried)}) -> ({self.types(len(slots))}) {{"
        )
        self.region(scope.nested(carried, [counter]), slots)
        return results

    def while_loop(self, scope: Scope) -> list[Tensor]:
        """Its two regions carry different values. A counter ends it if the data does not."""
        inputs, outputs = self.slots(), self.slots()
        before, after, results = self.fresh(inputs), self.fresh(outputs), self.fresh(outputs)
        count, counted, total = itertools.islice(self.names, 3)
        in_types, out_types = (f"index, {self.types(len(slots))}" for slots in (inputs, outputs))
        self.lines.append(
            f"{total}, {join(results)} = scf.while ({count} = {self.index(0)}, "
            f"{self.starts(scope, before)}) : ({in_types}) -> ({out_types}) {{"
        )
        inner = scope.nested(before, [count])
        passed = self.body(inner, outputs)
        go = self.emit(f"arith.cmpi ult, {count}, {self.below(inner, 4)} : index")
        arguments = ", ".join(f"{value.name}: {self.type}" for value in after)
        self.lines.append(f"scf.condition({go}) {count}, {passed} : {out_types}")
        self.lines.append(f"}} do {{ ^bb0({counted}: index, {arguments}):")
        yielded = self.body(scope.nested(after, [counted]), inputs)
        step = self.emit(f"arith.addi {counted}, {self.index(1)} : index")
        self.lines += [f"scf.yield {step}, {yielded} : {in_types}", "}"]
        scope.counters.append(total)
        return results

    def branch(self, scope: Scope) -> list[Tensor]:
        slots = self.slots()
        results = self.fresh(slots)
        taken = self.emit(f"arith.cmpi eq, {self.below(scope, 2)}, {self.index(0)} : index")
        self.lines.append(f"{join(results)} = scf.if {taken} -> ({self.types(len(slots))}) {{")
        self.region(scope.nested([], []), slots)
        self.lines.append("else {")
        self.region(scope.nested([], []), slots)
        return results

    def switch(self, scope: Scope) -> list[Tensor]:
        slots = self.slots()
        results = self.fresh(slots)
        self.lines.append(
            f"{join(results)} = scf.index_switch {self.below(scope, 3)} -> {self.types(len(slots))}"
        )
        for case in ("case 0", "case 2", "default"):
            self.lines.append(f"{case} {{")
            self.region(scope.nested([], []), slots)
        return results

    def fill(self, scope: Scope, count: int) -> None:
        steps = [self.constant, self.splat, self.matmul, self.copy, self.copy_like]
        steps += [self.binary] * 3
        if scope.depth < MAX_DEPTH:
            control = [self.for_loop, self.while_loop, self.branch, self.switch]
            steps += control if scope.depth == 0 else self.rng.sample(control, 2)
        for _ in range(count):
            scope.tensors += self.rng.choice(steps)(scope)

    def declare(self, mesh: Mesh | None) -> str:
        layout = f" {{dtensor.layout = #dtensor.layout{self.layout(mesh)}}}" if mesh else ""
        return self.type + layout

    def function(self) -> str:
        arguments = [*self.fresh(self.meshes), Tensor(next(self.names), None)]
        self.rng.shuffle(arguments)
        scope = Scope(list(arguments), [])
        self.fill(scope, 6)
        returned = [*self.rng.sample(scope.tensors, 2), *scope.tensors[-2:]]
        inputs = ", ".join(f"{value.name}: {self.declare(value.mesh)}" for value in arguments)
        outputs = ", ".join(self.declare(self.rng.choice([None, *self.meshes])) for _ in returned)
        self.lines.append(f"return {join(returned)} : {self.types(len(returned))}")
        return "\n".join([f"func.func @main({inputs}) -> ({outputs}) {{", *self.lines, "}"])


def join(values: list[Tensor]) -> str:
    return ", ".join(value.name for value in values)


def random_program(seed: int) -> str:
    """The text of a function `@main` on two or three meshes."""
    return Writer(random.Random(seed)).function()
