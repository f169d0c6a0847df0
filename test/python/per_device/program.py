"""Weighs the rules, and writes a whole function."""

import dataclasses
import random

from .collective_rules import CollectiveRules
from .control_rules import ControlRules
from .values import Tensor, join, typed

MESHES = [{"x": 2, "y": 2}, {"x": 2, "y": 3}, {"x": 4, "y": 1}]
SHAPES = [(), (4,), (6,), (12,), (2, 4), (4, 2), (4, 4), (6, 2), (1, 4)]


@dataclasses.dataclass(frozen=True)
class Program:
    name: str
    text: str
    may_skip_a_loop: bool


class Builder(CollectiveRules, ControlRules):
    def __init__(self, rng: random.Random, mesh: dict[str, int], exact: bool):
        super().__init__(rng, mesh, exact)

        # Programs about loops, about blocks, and about neither.
        loops, blocks = rng.choice([(8, 0.5), (0.5, 5), (0.5, 0.5)])
        self.rules = {
            self.combine: 14,
            self.scale: 4,
            self.non_linear: 1.5,
            self.fused_body: 2,
            self.cast: 2,
            self.reshape: 2,
            self.transpose: 1,
            self.slice: 2,
            self.broadcast: 1,
            self.reduce_dim: 1,
            self.matmul: 1,
            self.select: 0.5,
            self.concatenate: 0.5,
            self.pad: 0.5,
            self.branch: 0.5,
            self.reduce_again: 1,
            self.loop: loops,
            self.scatter: 2 * blocks,
            self.reduce_scatters: blocks,
            self.gather: blocks,
            self.scatter_and_gather: blocks,
            self.move: blocks / 2,
        }

    def function(self, name: str) -> str:
        element = (
            self.rng.choice(["i8", "i32", "i32", "i64", "f64", "f64"]) if self.exact else "f64"
        )
        type = Tensor(self.rng.choice(SHAPES), element)
        results = [self.value(type, self.rng.choice([2, 3, 4]))]
        while self.chance(0.4):
            results.append(
                self.rng.choice(self.visible) if self.chance(0.5) else self.value(type, 2)
            )
        types = join(result.type for result in results)
        attributes = f"attributes {{dtensor.per_device, dtensor.mesh = {self.mesh}}}"
        head = f"func.func @{name}({join(self.arguments)}) -> ({types}) {attributes} {{"
        return "\n".join([head, *self.lines, f"return {typed(*results)}", "}", ""])


def random_program(seed: int, exact: bool = True) -> Program:
    """Unless `exact`, the arguments are arbitrary floats, whose sums round."""
    rng = random.Random(seed)
    (mesh,) = rng.choices(MESHES, [4, 2, 1])
    builder = Builder(rng, mesh, exact)
    name = f"seed_{seed}"
    return Program(name, builder.function(name), builder.may_skip_a_loop)
