"""The rules that move data between devices, or slice it by device."""

from .local_rules import LocalRules
from .values import Tensor, Value, join


class CollectiveRules(LocalRules):
    def reduce_again(self, type, depth):
        value = self.value(type, depth)
        usual, self.usual_axes = self.usual_axes, self.any_axes()
        result = self.all_reduce(value)
        self.usual_axes = usual
        return result

    def whole_of(self, block: Tensor) -> tuple[list[str], str, Tensor]:
        axes = self.axes()
        dims, counts = self.split(block, axes)
        return axes, dims, block.shaped(a * b for a, b in zip(block.shape, counts, strict=True))

    def all_scatter(self, value: Value, dims: str, type: Tensor) -> Value:
        types = f"{value.type} -> {type}"
        return self.emit(f"dtensor.all_scatter {value} on {self.mesh} {dims} : {types}", type)

    def reduce_scatter(self, value: Value, axes: list[str], dims: str, type: Tensor) -> Value:
        operation = f"dtensor.reduce_scatter {self.reduction(type, axes)} {value}"
        return self.emit(f"{operation} on {self.mesh} {dims} : {value.type} -> {type}", type)

    def scatter(self, type, depth):
        if type.rank == 0:
            return None
        usual = self.usual_axes
        if self.chance(0.3):
            self.usual_axes = self.any_axes()
        _, dims, whole = self.whole_of(type)
        self.usual_axes = usual
        return self.all_scatter(self.value(whole, min(depth, self.rng.randrange(3))), dims, type)

    def reduce_scatters(self, type, depth):
        if type.rank == 0 or self.diverged:
            return None
        axes, dims, whole = self.whole_of(type)
        result = self.reduce_scatter(self.value(whole, depth - 1), axes, dims, type)
        while self.chance(0.5):
            if self.chance(0.2):
                axes, dims, whole = self.whole_of(type)
            if self.chance(0.3):
                result = self.binary(type.op("mul"), result, self.factor(type))
            other = self.reduce_scatter(self.local(whole), axes, dims, type)
            result = self.binary(self.combiner(type), result, other)
        return result

    def block_of(self, whole: Tensor) -> tuple[list[str], str, Tensor]:
        axes = self.axes()
        dims, counts = self.split(whole, axes)
        return (
            axes,
            dims,
            whole.shaped(-(-a // b) for a, b in zip(whole.shape, counts, strict=True)),
        )

    def all_gather(self, value: Value, dims: str, type: Tensor) -> Value:
        types = f"{value.type} -> {type}"
        return self.emit(f"dtensor.all_gather {value} on {self.mesh} {dims} : {types}", type)

    def gather(self, type, depth):
        if type.rank == 0 or self.diverged:
            return None
        _, dims, block = self.block_of(type)
        rule = self.rng.choice([self.value, self.cast, self.broadcast])
        return self.all_gather(rule(block, depth), dims, type)

    def scatter_and_gather(self, type, depth):
        """The only source of padding, whose value is not defined. The gather drops it."""
        if type.rank == 0 or self.diverged:
            return None
        axes, dims, block = self.block_of(type)
        source = self.value(type, depth - 1)
        if self.chance(0.3):
            value = self.reduce_scatter(source, axes, dims, block)
        else:
            value = self.all_scatter(source, dims, block)
        if self.chance(0.5):
            value = self.binary(self.combiner(type), value, self.leaf(block))
        return self.all_gather(value, dims, type)

    def move(self, type, depth):
        if self.diverged:
            return None
        axes = self.axes()
        count = self.count(axes)
        on = f"on {self.mesh} [{join(axes)}]"
        rule = self.rng.choice([self.value, self.cast])
        if type.rank == 2 and self.chance(0.5):
            rows, columns = type.shape
            source = rule(type.shaped([-(-rows // count), columns * count]), depth)
            types = f"{source.type} -> {type}"
            return self.emit(f"dtensor.all_to_all {source} {on} split 1 concat 0 : {types}", type)
        source = rule(type, depth)
        if self.chance(0.4):
            root = self.rng.randrange(count)
            return self.emit(f"dtensor.broadcast {source} {on} root = {root} : {type}", type)
        pairs = [list(pair) for pair in enumerate(self.shuffled(range(count)))]
        pairs = pairs[: self.rng.choice([1, count])]
        return self.emit(f"dtensor.collective_permute {source} {on} pairs = {pairs} : {type}", type)
