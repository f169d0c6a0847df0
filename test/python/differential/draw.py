"""Random shapes, types, layouts and arguments."""

import math
import random
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax.sharding import PartitionSpec as P

from . import scope

MESHES = [
    *({"x": 2}, {"x": 3}, {"x": 4}, {"x": 5}, {"x": 2, "y": 2}, {"x": 2, "y": 3}),
    *({"x": 3, "y": 1}, {"x": 2, "y": 2, "z": 2}, {"x": 4, "y": 2}, {"x": 7}, {"x": 3, "y": 3}),
    *({"x": 1, "y": 2, "z": 3}, {"x": 8}, {"x": 6}, {"x": 3, "y": 4}, {"x": 1}, {"x": 2, "y": 2}),
    *({"x": 3, "y": 5}, {"x": 3, "y": 2, "z": 3}, {"x": 2, "y": 2, "z": 2, "w": 2}),
    *({"x": 2, "y": 1, "z": 3, "w": 2}, {"x": 1, "y": 5, "z": 1, "w": 2}),
    {"x": 3, "y": 2, "z": 2, "w": 3},
]
SIZES = [1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 8, 8, 9, 10, 12, 12, 13, 16, 17, 24, 31]
MAX_ELEMENTS = 600
NARROW_TYPES = [
    *("bool", "int8", "int16", "int32", "int32", "uint8", "uint16", "uint32"),
    *("float16", "bfloat16", "complex64", *["float32"] * 6),
]
WIDE_TYPES = ["int64", "uint64", "float64", "float64", "complex128"]


def mesh_and_solver(seed):
    """Draws the mesh of a batch, and whether the solver chooses its layouts or they propagate."""
    rng = random.Random(seed)
    mesh = rng.choice(MESHES)
    # The solver takes seconds for a program on four axes, so it gets few of those.
    share = {3: 0.5, 4: 0.1}.get(sum(size > 1 for size in mesh.values()), 0.9)
    return mesh, rng.random() < share


def kind_of(dtype):
    """NumPy's letter for the kind of a type: b, i, u, f or c."""
    return "f" if dtype == "bfloat16" else jnp.dtype(dtype).kind


def replaced(items, position, item):
    return (*items[:position], item, *items[position + 1 :])


@dataclass(frozen=True)
class Value:
    """A variable of a case. It formats as its name."""

    name: str
    shape: tuple[int, ...]
    dtype: str

    def __str__(self):
        return self.name

    @property
    def rank(self):
        return len(self.shape)

    @property
    def size(self):
        return math.prod(self.shape)

    @property
    def kind(self):
        return kind_of(self.dtype)

    def scalar(self, number):
        """The source of a constant of the same type."""
        return f"jnp.array({number}, {self.dtype!r})"


@dataclass(frozen=True)
class Argument:
    value: Value
    template: str
    """The source of its data, with `{shape}` for the shape unless the data is fixed."""
    spec: P | None

    @property
    def source(self):
        return self.template.format(shape=self.value.shape)


def data_template(seed, dtype, low=-2, high=2, fill="whole"):
    """The template of an argument with random data. `fill` names a function of `scope`."""
    return f"{fill}({seed}, {{shape}}, {dtype!r}, {low}, {high})"


class Draw(random.Random):
    """The choices of one case, and the arguments that it has asked for so far."""

    def __init__(self, seed, mesh):
        super().__init__(seed)
        self.mesh = mesh
        self.arguments = []
        self.focus = None
        """A dim on which most ops act, so that they act on one another."""
        self.is_differentiated = False
        """Whether the case takes a gradient of all its ops, which must then have exact ones."""

    def chance(self, probability=0.5):
        return self.random() < probability

    def size(self, most=math.inf, empty=True):
        if empty and self.chance(0.02):
            return 0
        return self.choice([size for size in SIZES if size <= max(most, 1)])

    def shape(self, rank, most=MAX_ELEMENTS, empty=True):
        sizes = []
        for left in reversed(range(rank)):
            sizes.append(self.size(most / max(math.prod(sizes), 1) / 2**left, empty))
        return tuple(self.shuffled(sizes))

    def dtype(self, kinds="biufc"):
        types = NARROW_TYPES + WIDE_TYPES * 2 if jax.enable_x64.value else NARROW_TYPES
        return self.choice([dtype for dtype in types if kind_of(dtype) in kinds])

    def narrow(self, ops, x):
        """Focuses on the longest dim of `x`, and returns a few of the ops that take `x`.

        A program of those alone puts each pair of them side by side.
        """
        self.focus = x.shape.index(max(x.shape))
        return self.sample([op for op in ops if op.takes(x)], self.choice([1, 1, 2, 2, 3]))

    def shuffled(self, items):
        return self.sample(list(items), len(items))

    def dim(self, x):
        return self.focus if self._keeps_focus(x) else self.randrange(x.rank)

    def dims(self, x):
        """Some dims of `x`, in order, and at least one if it has any."""
        if self._keeps_focus(x) and self.chance():
            return (self.focus,)
        return tuple(sorted(self.sample(range(x.rank), self.randint(min(x.rank, 1), x.rank))))

    def _keeps_focus(self, x):
        return self.focus is not None and self.focus < x.rank and self.chance(0.9)

    def spec(self, rank):
        """Puts most axes on some dim, whether or not they divide it."""
        dims = [[] for _ in range(rank)]
        for axis in self.shuffled(self.mesh):
            if rank and self.chance(0.85):
                self.choice(dims).append(axis)
        return P(*(tuple(axes) or None for axes in dims))

    def sharding(self, rank):
        """A layout, or at times None, which leaves the choice to the partitioner."""
        return None if self.chance(0.15) else self.spec(rank)

    def argument(self, shape, dtype, low=-2, high=2, fill="whole"):
        template = data_template(self.randrange(1000), dtype, low, high, fill)
        return self._add(tuple(shape), dtype, template)

    def like(self, x, shape=None):
        return self.argument(x.shape if shape is None else shape, x.dtype)

    def literal(self, array):
        """An argument with the given data."""
        template = f"np.array({array.ravel().tolist()}, {array.dtype.name!r})"
        return self._add(array.shape, array.dtype.name, f"{template}.reshape({array.shape})")

    def _add(self, shape, dtype, template):
        value = Value(f"a{len(self.arguments)}", shape, dtype)
        self.arguments.append(Argument(value, template, self.sharding(len(shape))))
        return value

    def types_of(self, expression, x):
        """The shape and type of each result of an expression of `x` and the arguments."""
        values = {value.name: value for value in (*(a.value for a in self.arguments), x)}
        fn = eval(f"lambda {', '.join(values)}: {expression}", vars(scope))
        types = [jax.ShapeDtypeStruct(v.shape, jnp.dtype(v.dtype)) for v in values.values()]
        return [(t.shape, t.dtype.name) for t in jax.tree.leaves(jax.eval_shape(fn, *types))]
