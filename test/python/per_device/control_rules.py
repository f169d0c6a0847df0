"""The rules that make branches, and loops that accumulate."""

from .expressions import Expressions
from .values import Tensor, Value, join, typed


class ControlRules(Expressions):
    def branch(self, type, depth):
        varies = self.chance(0.5)
        result = self.emit(f"scf.if {self.condition(varies)} -> {type} {{", type)
        for end in ("} else {", "}"):
            with self.region(varies):
                self.lines.append(f"scf.yield {typed(self.value(type, depth))} {end}")
        return result

    def accumulate(self, accumulator: Value, depth: int) -> Value:
        type = accumulator.type
        if self.chance(0.15):
            accumulator = self.binary(type.op("mul"), accumulator, self.factor(type))
        if self.chance(0.2):
            accumulator = self.loop(type, depth - 1, accumulator) or accumulator
        operands = [accumulator, self.value(type, min(depth, self.rng.randrange(3)))]
        return self.binary(self.combiner(type), *operands[:: -1 if self.chance(0.2) else 1])

    def loop_body(self, counter: str, accumulators: list[Value], depth: int) -> list[Value]:
        self.counters.append(counter)
        if self.chance(0.2):
            self.visible += 3 * accumulators
        updated = [self.accumulate(accumulator, depth) for accumulator in accumulators]
        if self.chance(0.1):
            return self.rng.choices(updated + accumulators, k=len(updated))
        return updated[::-1] if self.chance(0.15) else updated

    def loop(self, type, depth, start=None):
        if len(self.counters) == 2:
            return None
        starts = [start or self.start(type, depth)]
        while len(starts) < 3 and self.chance(0.35):
            starts.append(self.start(type, 0))

        varies = self.chance(0.1)
        least = self.rng.choice([0, 1, 1, 1, 1])
        self.may_skip_a_loop |= least == 0
        if varies or self.chance(0.3):
            extra = self.small_index(3, varies)
            trips = self.scalar(f"arith.addi {extra}, {self.index(least)} : index")
        else:
            trips = self.index(least * self.rng.choice([1, 2, 3, 3]))
        with self.region(varies):
            results = self.rng.choice([self.for_loop, self.while_loop])(starts, trips, depth)
        self.visible += results[1:]
        for other in results[1:]:
            if self.chance(0.7):
                results[0] = self.binary(self.combiner(type), results[0], other)
        return results[0]

    def start(self, type: Tensor, depth: int) -> Value:
        return self.constant(type, 0) if self.chance(0.4) else self.value(type, depth - 1)

    def like(self, values: list[Value]) -> list[Value]:
        return [Value(self.name(), value.type) for value in values]

    def for_loop(self, starts: list[Value], trips: str, depth: int) -> list[Value]:
        counter, carried, results = self.name(), self.like(starts), self.like(starts)
        bounds = f"{self.index(0)} to {trips} step {self.index(1)}"
        inits = join(f"{a} = {b}" for a, b in zip(carried, starts, strict=True))
        types = join(start.type for start in starts)
        self.lines.append(
            f"{join(results)} = scf.for {counter} = {bounds} iter_args({inits}) -> ({types}) {{"
        )
        yielded = self.loop_body(counter, carried, depth)
        self.lines.append(f"scf.yield {typed(*yielded)} }}")
        return results

    def while_loop(self, starts: list[Value], trips: str, depth: int) -> list[Value]:
        tested, carried, results = self.like(starts), self.like(starts), self.like(starts)
        before, counter = self.name(), self.name()
        zero, one = self.index(0), self.index(1)
        inits = join(f"{a} = {b}" for a, b in zip(tested, starts, strict=True))
        types = join(start.type for start in starts)
        self.lines.append(
            f"{join(results)}, {self.name()} = scf.while ({before} = {zero}, {inits}) "
            f": (index, {types}) -> ({types}, index) {{"
        )
        if self.chance(0.15):
            with self.region(False):
                tested = self.loop_body(before, tested, 0)
        more = self.scalar(f"arith.cmpi slt, {before}, {trips} : index")
        if self.chance(0.2):
            tested = tested[::-1]
        self.lines += [
            f"scf.condition({more}) {join(tested)}, {before} : {types}, index",
            f"}} do {{ ^bb0({join(f'{v}: {v.type}' for v in carried)}, {counter}: index):",
        ]
        yielded = self.loop_body(counter, carried, depth)
        step = self.scalar(f"arith.addi {counter}, {one} : index")
        self.lines.append(f"scf.yield {step}, {join(yielded)} : index, {types} }}")
        return results
