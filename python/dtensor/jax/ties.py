"""What decides an open layout at the boundary of a step, before the partitioner may."""

import math
from collections import defaultdict, deque
from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

from jax.sharding import PartitionSpec
from jax.tree_util import KeyPath

from dtensor.frontend.splits import spec_of, splits_alike
from dtensor.frontend.values import Slot
from dtensor.jax.boundary import Boundary
from dtensor.jax.function import Function
from dtensor.layout import axes_of

Specs: TypeAlias = Sequence[PartitionSpec | None]
"""For each argument or result, its spec, or None where the partitioner is to choose."""


class Ties:
    """Two rules for the arguments and results that have no sharding.

    A donated argument and the result that replaces it have one layout, so that the step can reuse
    the memory, and be called again as it is. A result keeps the Explicit axes of its type.
    """

    def __init__(self, function: Function, boundary: Boundary, axes: dict[str, int]) -> None:
        self._boundary = boundary
        self._axes = axes
        self._types = function.traced.jaxpr.out_avals
        self._replaced = _replacements(function, boundary.donated)

    def apply(self, arguments: Specs, results: Specs) -> tuple[Specs, Specs]:
        """Returns the specs as the rules change them."""
        arguments, results = list(arguments), list(results)
        for index, sharding in enumerate(self._boundary.results):
            donor = self._replaced.get(index)
            if sharding is None:
                spec = results[index] if donor is None else arguments[donor]
                results[index] = self._typed(spec, self._types[index])
            if donor is not None and self._boundary.arguments[donor] is None:
                arguments[donor] = results[index]
        return arguments, results

    def hold_for(
        self, arguments: Sequence[PartitionSpec], results: Sequence[PartitionSpec]
    ) -> bool:
        """Says whether the specs of a finished plan keep the rules."""
        new_arguments, new_results = self.apply(arguments, results)
        pairs = zip((*arguments, *results), (*new_arguments, *new_results), strict=True)
        return all(new is not None and splits_alike(old, new, self._axes) for old, new in pairs)

    def _typed(self, spec: PartitionSpec | None, aval: Any) -> PartitionSpec | None:
        """Returns the Explicit axes of `aval`, with those Auto axes of `spec` that fit below."""
        mesh = aval.sharding.mesh
        if not mesh.explicit_axes:
            return spec
        dims = [axes_of(entry) or () for entry in aval.sharding.spec.update(reduced=frozenset())]
        if spec is None:
            return spec_of(dims) if mesh.are_all_axes_explicit else None
        for dim, entry in enumerate(spec):
            axes = (*dims[dim], *(axis for axis in axes_of(entry) or () if axis in mesh.auto_axes))
            if aval.shape[dim] % math.prod(self._axes[axis] for axis in axes) == 0:
                dims[dim] = axes
        return spec_of(dims)


def _replacements(function: Function, donated: Sequence[int]) -> dict[int, int]:
    """Returns, for each result that replaces a donated argument, the index of that argument.

    The two have one shape and dtype. Among such, those whose paths end alike for longest are
    paired first, and then in order. So `state.mu['w']` is replaced by `result[1].mu['w']`, even
    if `result[0]['w']` comes before it.
    """
    arguments, results = function.signature.arguments, function.signature.results
    argument_paths, result_paths = function.argument_paths, function.result_paths
    pairs: dict[int, int] = {}
    for depth in range(max((len(argument_paths[i]) for i in donated), default=-1), -1, -1):
        paired = set(pairs.values())
        waiting: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for index in donated:
            if index not in paired and len(argument_paths[index]) >= depth:
                waiting[_key(arguments[index], argument_paths[index], depth)].append(index)
        for index, (slot, path) in enumerate(zip(results, result_paths, strict=True)):
            if index not in pairs and (queue := waiting.get(_key(slot, path, depth))):
                pairs[index] = queue.popleft()
    return pairs


def _key(slot: Slot, path: KeyPath[Any], depth: int) -> Hashable:
    return slot.type.shape, slot.type.dtype, path[::-1][:depth]
