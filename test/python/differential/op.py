"""What the tests need to know of an op."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from .draw import Draw, Value


@dataclass(frozen=True)
class Op:
    write: Callable[[Draw, Value], str]
    """Draws attributes and further operands, and returns the source of the op on a value."""
    kinds: str = "biufc"
    """The kinds of element type that it takes."""
    ranks: tuple[int, ...] = (1, 1, 2, 2, 2, 3, 3, 4)
    """The ranks that it takes, each as often as it is to be drawn."""
    empty: bool = True
    """Whether it takes a value with no elements."""
    effect: str = "moves"
    """What it does to whole numbers: `moves` them, `compares` them, `keeps` them small, `grows`
    them, or `rounds`, after which results agree only closely."""
    differentiable: bool = True
    """Whether it has a gradient that keeps whole numbers exact."""
    weight: int = 1
    """How often it is drawn."""

    @property
    def name(self):
        return self.write.__name__

    def takes(self, x):
        return x.kind in self.kinds and x.rank in self.ranks and (self.empty or x.size > 0)


ANY_RANK = (0, *Op.ranks)


def op(**traits):
    """Makes an `Op` of a function."""
    return partial(Op, **traits)


def ops_of(*modules):
    """Lists the ops that the modules define, each as often as it is to be drawn."""
    found = (item for module in modules for item in vars(module).values() if isinstance(item, Op))
    return [item for item in found for _ in range(item.weight)]
