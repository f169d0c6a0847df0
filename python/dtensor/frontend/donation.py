"""Pairs each donated argument with the result that replaces it, for the partitioner to tie."""

from collections import defaultdict, deque
from collections.abc import Hashable, Sequence
from typing import Any

import jax
from jax.tree_util import KeyPath, PyTreeDef

from dtensor.frontend.values import Signature, Slot


def replacements(signature: Signature, donated: Sequence[int]) -> dict[int, int]:
    """Returns, for each result that replaces a donated argument, the index of that argument.

    The two have one shape and dtype. Among such, those whose paths end alike for longest are
    paired first, and then in order. So `state.mu['w']` is replaced by `result[1].mu['w']`, even
    if `result[0]['w']` comes before it.
    """
    if not donated:
        return {}
    # The first two keys only pick one of `(args, kwargs)`, and then an argument.
    argument_paths = [path[2:] for path in _paths_in(signature.argument_tree)]
    results = list(zip(signature.results, _paths_in(signature.result_tree), strict=True))
    pairs: dict[int, int] = {}
    for depth in range(max(len(argument_paths[index]) for index in donated), -1, -1):
        paired = set(pairs.values())
        waiting: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for index in donated:
            if index not in paired and len(path := argument_paths[index]) >= depth:
                waiting[_key(signature.arguments[index], path, depth)].append(index)
        for index, (slot, path) in enumerate(results):
            if index not in pairs and (queue := waiting.get(_key(slot, path, depth))):
                pairs[index] = queue.popleft()
    return pairs


def _paths_in(tree: PyTreeDef) -> list[KeyPath[Any]]:
    return [path for path, _ in jax.tree.leaves_with_path(tree.unflatten(range(tree.num_leaves)))]


def _key(slot: Slot, path: KeyPath[Any], depth: int) -> Hashable:
    return slot.type.shape, slot.type.dtype, path[::-1][:depth]
