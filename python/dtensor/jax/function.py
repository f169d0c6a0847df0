"""A traced function, seen as the program that takes only the arguments that it uses."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from types import SimpleNamespace
from typing import Any

import jax
from jax.sharding import AbstractMesh
from jax.stages import Traced
from jax.tree_util import KeyPath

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
    def signature(self) -> Signature:
        """What the program takes and returns."""
        types = (ValueType(a.shape, a.dtype, a.weak_type) for a in self.traced.jaxpr.in_avals)
        slots = self._kept(map(Slot, argument_names(self.traced), types))
        tree = jax.tree.unflatten(self.traced.in_tree, [used or None for used in self.used])
        return Signature(
            slots, result_slots(self.traced), jax.tree.structure(tree), self.traced.out_tree
        )

    @property
    def argument_paths(self) -> list[KeyPath[Any]]:
        """Where each argument of the program is within the function's argument that holds it."""
        return self._kept(path[2:] for path, _ in jax.tree.leaves_with_path(self.traced.args_info))

    @property
    def result_paths(self) -> list[KeyPath[Any]]:
        """Where each result of the program is within what the function returns."""
        return [path for path, _ in jax.tree.leaves_with_path(self.traced.out_info)]

    def _kept(self, items: Iterable[Any]) -> list[Any]:
        return list(compress(items, self.used))

    def __repr__(self) -> str:
        return str(self.traced.fun_name)
