"""A traced function, seen as the program that takes only the arguments that it uses."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from types import SimpleNamespace
from typing import Any

import jax
from jax.sharding import AbstractMesh
from jax.stages import Traced

from dtensor.frontend.captures import Captured, hoist, with_hidden_arguments
from dtensor.frontend.jax_internals import argument_names
from dtensor.frontend.lowering import result_slots
from dtensor.frontend.values import Signature, Slot, ValueType
from dtensor.jax.sharing import without_partials


def definition_of(fn: Callable[..., Any]) -> SimpleNamespace:
    """Returns a stand-in that says where `fn` is defined, and holds nothing that it closes over."""
    return SimpleNamespace(__code__=getattr(inspect.unwrap(without_partials(fn)), "__code__", None))


@dataclass(frozen=True, eq=False)
class Function:
    """One trace of a step's function."""

    definition: Any
    """What `definition_of` gives for the function, which JAX's caches must not keep alive."""
    traced: Traced
    used: Sequence[bool]
    """For each leaf of the arguments that are not static, whether the program takes it."""
    context_mesh: AbstractMesh
    """The mesh that was set when it was traced, which may be empty."""

    @cached_property
    def captured(self) -> list[Captured]:
        """The large arrays that it closes over, which the program takes after its arguments."""
        return hoist(self.traced.jaxpr)[1]

    @cached_property
    def signature(self) -> Signature:
        """What the program takes and returns."""
        types = (ValueType(a.shape, a.dtype, a.weak_type) for a in self.traced.jaxpr.in_avals)
        slots = list(compress(map(Slot, argument_names(self.traced), types), self.used))
        tree = jax.tree.unflatten(self.traced.in_tree, [used or None for used in self.used])
        own = Signature(
            slots, result_slots(self.traced), jax.tree.structure(tree), self.traced.out_tree
        )
        return with_hidden_arguments(own, self.captured)

    def __repr__(self) -> str:
        return str(self.traced.fun_name)
