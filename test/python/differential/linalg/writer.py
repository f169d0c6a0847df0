"""Draws operands, and writes ops as text."""

import math
from dataclasses import replace

import jax.numpy as jnp

from ..draw import Draw
from .tensor import ELEMENTS, Tensor, join, loops, shaped, typed

TYPES = [*ELEMENTS, "float32", "float32", "float32", "int32"]
MOST_ELEMENTS = 1500


class UnsuitableError(Exception):
    """The choices made for an op would leave its result too large, or not exact."""


def layout(spec):
    """A `PartitionSpec` as the parameters of a layout."""
    dims = (
        "_" if not axes else axes if isinstance(axes, str) else f"({join(axes)})" for axes in spec
    )
    return f"<#mesh, [{join(dims)}]>"


class Writer(Draw):
    def __init__(self, seed, mesh):
        super().__init__(seed, mesh)
        self.lines = []
        self.values = []
        """The tensors that any later op may take."""
        self._has_extremes = self.chance(0.25)
        self._names = 0

    def dtype(self, kinds="bif"):
        return self.choice([dtype for dtype in TYPES if Tensor("", (), dtype).kind in kinds])

    def new(self, shape, dtype, bound=2):
        """Names a value that is yet to be defined."""
        self._names += 1
        value = Tensor(f"v{self._names}", tuple(shape), dtype, max(bound, 2))
        if value.size > MOST_ELEMENTS or value.rank > 5 or bound > value.limit:
            raise UnsuitableError
        return value

    def define(self, text, shape, dtype, bound=2):
        """Writes an op of one result, whose type takes the place of each `$` in `text`."""
        value = self.new(shape, dtype, bound)
        self.lines.append(f"{value} = {text.replace('$', value.type)}")
        return value

    def scalar(self, text):
        """Writes an op whose result is no tensor, and returns the name of that."""
        return str(self.define(text, (), "bool"))

    def number(self, number, dtype):
        if dtype == "index":
            return self.scalar(f"arith.constant {number} : index")
        return self.scalar(f"arith.constant {_literal(number, dtype)} : {ELEMENTS[dtype]}")

    def argument(self, shape, dtype, bound=None):
        bound = bound or self.choice([2, 2, 9, 100])
        # Data of one sign shows up padding with zeros.
        low, high = self.choice([(-bound, bound)] * 4 + [(1, bound), (-bound, -1)])
        fill = "extreme" if self._has_extremes and self.chance() else "whole"
        if math.prod(shape) > MOST_ELEMENTS:
            raise UnsuitableError
        name = super().argument(shape, dtype, low, high, fill).name
        value = Tensor(name, tuple(shape), dtype, bound)
        self.arguments[-1] = replace(self.arguments[-1], value=value)
        return value

    def operand(self, shape, dtype, bound=None):
        """An earlier value, a constant or a new argument. `bound` is the most that it may have."""
        earlier = [
            value
            for value in self.values
            if (value.shape, value.dtype) == (tuple(shape), dtype)
            and value.bound <= (bound or value.bound)
        ]
        if earlier and self.chance(0.4):
            return self.choice(earlier)
        if self.chance(0.2):
            return self.splat(shape, dtype, self.small())
        if 0 < math.prod(shape) < 50 and len(shape) == 1 and self.chance(0.1):
            numbers = join(_literal(self.randint(-2, 2), dtype) for _ in range(shape[0]))
            return self.define(f"arith.constant dense<[{numbers}]> : $", shape, dtype)
        return self.argument(shape, dtype, bound)

    def small(self):
        """A small number, and most often one that invites a fold."""
        return self.choice([0, 0, 0, 0, 1, 1, -1, 2])

    def element(self, dtype):
        """A small scalar, which is constant or known only at run time."""
        if self.chance(0.75):
            return self.number(self.small(), dtype)
        source = self.argument((), dtype, 2)
        return self.scalar(f"tensor.extract {source}[] : {source.type}")

    def index(self, count):
        """An index below `count` that is known only at run time."""
        source = self.argument((), "int32", 100)
        number = self.scalar(f"tensor.extract {source}[] : {source.type}")
        number = self.scalar(f"arith.remui {number}, {self.number(count, 'int32')} : i32")
        return self.scalar(f"arith.index_cast {number} : i32 to index")

    def empty(self, shape, dtype):
        return self.define("tensor.empty() : $", shape, dtype)

    def splat(self, shape, dtype, number):
        if self.chance(0.25):
            return self.define(f"arith.constant dense<{_literal(number, dtype)}> : $", shape, dtype)
        scalar = self.number(number, dtype)
        if self.chance(0.15):
            return self.define(f"tensor.splat {scalar} : $", shape, dtype)
        operands = f"ins({scalar} : {ELEMENTS[dtype]}) outs({typed(self.empty(shape, dtype))})"
        return self.define(f"linalg.fill {operands} -> $", shape, dtype)

    def destination(self, shape, dtype):
        """The `outs` of an op that overwrites all of it."""
        return self.empty(shape, dtype) if self.chance(0.8) else self.operand(shape, dtype)

    def named(self, name, inputs, out, bound, attributes=""):
        operands = f"ins({typed(*inputs)}) outs({typed(out)})"
        return self.define(
            f"linalg.{name} {attributes} {operands} -> $", out.shape, out.dtype, bound
        )

    def generic(self, iterators, inputs, outputs, body, bound):
        """Each operand is a tensor and its index expressions. `body` returns what to yield."""
        domain = join(loops(range(len(iterators))))
        maps = join(f"affine_map<({domain}) -> ({join(at)})>" for _, at in inputs + outputs)
        kinds = join(f'"{iterator}"' for iterator in iterators)
        ins, outs = ([tensor for tensor, _ in operands] for operands in (inputs, outputs))
        results = [self.new(out.shape, out.dtype, bound) for out in outs]
        elements = [self.new((), tensor.dtype) for tensor in ins + outs]
        self.lines += [
            f"{join(results)} = linalg.generic "
            f"{{indexing_maps = [{maps}], iterator_types = [{kinds}]}} "
            f"ins({typed(*ins)}) outs({typed(*outs)}) {{",
            f"^bb0({join(f'{each}: {each.element}' for each in elements)}):",
        ]
        yielded = join(body(*elements))
        self.lines += [
            f"linalg.yield {yielded} : {join(out.element for out in outs)}",
            f"}} -> ({join(shaped(out.shape, out.dtype) for out in outs)})",
        ]
        return results

    def each(self, inputs, dtype, body, bound=2):
        """A generic op on inputs of one shape. `body` takes their elements, and returns one."""
        shape = inputs[0].shape
        at = loops(range(len(shape)))
        (result,) = self.generic(
            ["parallel"] * len(shape),
            [(tensor, at) for tensor in inputs],
            [(self.destination(shape, dtype), at)],
            lambda *elements: [body(*elements[:-1])],
            bound,
        )
        return result

    def within(self, x, bound):
        """Returns `x`, or if its floats may exceed `bound`, a remainder of it."""
        if x.kind != "f" or x.bound <= bound:
            return x
        if bound < 2:
            raise UnsuitableError
        divisor = int(min(bound + 1, 7))

        def remainder(element):
            return self.scalar(
                f"arith.remf {element}, {self.number(divisor, x.dtype)} : {x.element}"
            )

        return self.each([x], x.dtype, remainder, divisor - 1)


def _literal(number, dtype):
    """A number as an attribute. Floats that are not finite are given by their bits."""
    if "float" not in dtype:
        return str(number % 2 if dtype == "bool" else number)
    if math.isfinite(number):
        return f"{number:.1f}"
    return f"0x{jnp.dtype(dtype).type(number).tobytes()[::-1].hex().upper()}"
