"""The rules that compute on one device."""

import math

from .expressions import Expressions
from .values import join, typed

# For each element type, the casts that give it and the types that they read.
CASTS = {
    "i8": [("trunci", "i32"), ("trunci", "i64")],
    "i32": [("extsi", "i8"), ("extui", "i8"), ("trunci", "i64")],
    "i64": [("extsi", "i32"), ("extui", "i32"), ("fptosi", "f64")],
    "f64": [("sitofp", "i8"), ("uitofp", "i8")],
}


class LocalRules(Expressions):
    def combine(self, type, depth):
        return self.binary(self.combiner(type), self.value(type, depth), self.value(type, depth))

    def scale(self, type, depth):
        value = self.value(type, depth)
        if self.chance(0.15):
            divide = "divf" if type.is_float else "divsi"
            return self.binary(divide, value, self.constant(type, self.rng.choice([-2, 4])))
        if type.is_float and self.chance(0.2):
            return self.emit(f"arith.negf {typed(value)}", type)
        return self.binary(type.op("mul"), *self.shuffled([value, self.factor(type)]))

    def non_linear(self, type, depth):
        return self.emit(f"math.{type.op('abs')} {typed(self.value(type, depth))}", type)

    def fused_body(self, type, depth):
        """A generic of several ops, some of whose inputs are transposed or broadcast."""
        whole = list(range(type.rank))
        maps = [self.rng.choice([whole, whole, whole[::-1], whole[1:]]) for _ in range(3)]
        inputs = [self.value(type.shaped(type.shape[d] for d in dims), depth - 1) for dims in maps]

        def body(result, *others):
            for other in others:
                operands = join(self.shuffled([result, other]))
                result = self.scalar(f"arith.{self.combiner(type)} {operands} : {type.element}")
                if self.chance(0.25):
                    result = self.scalar(f"math.{type.op('abs')} {result} : {type.element}")
                elif type.rank and not type.is_float and self.chance(0.2):
                    index = self.scalar(f"linalg.index {self.rng.choice(whole)} : index")
                    index = self.scalar(f"arith.index_cast {index} : index to {type.element}")
                    op = self.rng.choice(["muli", "addi"])
                    result = self.scalar(f"arith.{op} {result}, {index} : {type.element}")
            return result

        return self.generic(inputs, type, body, maps)

    def cast(self, type, depth):
        if type.is_float and self.chance(0.5):
            narrow = self.convert(
                "truncf", self.value(type, depth), self.rng.choice(["bf16", "f32"])
            )
            return self.convert("extf", narrow, type.element)
        op, source = self.rng.choice(CASTS[type.element])
        return self.convert(op, self.value(type.of(source), depth), type.element)

    def reshape(self, type, depth):
        if type.rank == 2:
            flat = self.value(type.shaped([math.prod(type.shape)]), depth)
            shapes = f"output_shape [{join(type.shape)}] : {flat.type} into {type}"
            return self.emit(f"tensor.expand_shape {flat} [[0, 1]] {shapes}", type)
        if type.rank == 1:
            rows = math.gcd(type.shape[0], 2)
            matrix = self.value(type.shaped([rows, type.shape[0] // rows]), depth)
            types = f"{matrix.type} into {type}"
            return self.emit(f"tensor.collapse_shape {matrix} [[0, 1]] : {types}", type)
        return None

    def transpose(self, type, depth):
        if type.rank != 2:
            return None
        source = self.value(type.shaped(type.shape[::-1]), depth)
        operands = f"ins({typed(source)}) outs({typed(self.empty(type))})"
        return self.emit(f"linalg.transpose {operands} permutation = [1, 0]", type)

    def slice(self, type, depth):
        sizes = type.shape or (1,)
        source = self.value(type.shaped(sizes).resized(0, sizes[0] + 3), depth)
        offset = (
            self.rng.randrange(4) if self.chance(0.4) else self.small_index(4, self.chance(0.6))
        )
        rest = len(sizes) - 1
        window = f"[{join([offset] + [0] * rest)}] [{join(sizes)}] [{join([1] * len(sizes))}]"
        return self.emit(f"tensor.extract_slice {source}{window} : {source.type} to {type}", type)

    def broadcast(self, type, depth):
        if type.rank == 0:
            return None
        dim = self.rng.randrange(type.rank)
        source = self.value(type.shaped(type.shape[:dim] + type.shape[dim + 1 :]), depth)
        operands = f"ins({typed(source)}) outs({typed(self.empty(type))})"
        return self.emit(f"linalg.broadcast {operands} dimensions = [{dim}]", type)

    def reduce_dim(self, type, depth):
        if type.rank > 1:
            return None
        source = self.value(type.shaped([3, *type.shape]), depth)
        op = type.combiners[self.reduction(type)]
        operands = f"ins({typed(source)}) outs({typed(self.leaf(type))})"
        return self.emit(f"linalg.reduce {{ arith.{op} }} {operands} dimensions = [0]", type)

    def matmul(self, type, depth):
        if type.rank != 2:
            return None
        lhs = self.value(type.resized(1, 5), depth)
        operands = f"ins({typed(lhs, self.factor(type.resized(0, 5)))})"
        return self.emit(f"linalg.matmul {operands} outs({typed(self.leaf(type))}) -> {type}", type)

    def select(self, type, depth):
        operands = [self.condition(self.chance(0.5)), self.value(type, depth), self.leaf(type)]
        return self.emit(f"arith.select {join(operands)} : {type}", type)

    def concatenate(self, type, depth):
        if type.rank == 0 or type.shape[0] < 2:
            return None
        parts = [self.value(type.resized(0, size), depth) for size in (1, type.shape[0] - 1)]
        types = f"({join(part.type for part in parts)}) -> {type}"
        return self.emit(f"tensor.concat dim(0) {join(parts)} : {types}", type)

    def pad(self, type, depth):
        if type.rank != 1 or type.shape[0] < 2:
            return None
        source = self.value(type.resized(0, type.shape[0] - 1), depth)
        number = self.rng.choice([0, 3]) * (1.0 if type.is_float else 1)
        filler = self.scalar(f"arith.constant {number} : {type.element}")
        body = f"^bb0({self.name()}: index): tensor.yield {filler} : {type.element}"
        types = f"{source.type} to {type}"
        return self.emit(f"tensor.pad {source} low[1] high[0] {{ {body} }} : {types}", type)
