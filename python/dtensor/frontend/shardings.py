"""Turns `in_shardings` and `out_shardings` into layouts, and those into attributes."""

from collections.abc import Iterator, Sequence
from typing import Any

import jax
from jax.sharding import NamedSharding, PartitionSpec

from dtensor.errors import Error
from dtensor.frontend.values import Slot
from dtensor.layout import Layout
from dtensor.mesh import Mesh


def layouts_for(
    shardings: Any, option: str, tree: Any, slots: Sequence[Slot], mesh: Mesh | None
) -> list[Layout | None]:
    """Returns a layout for each leaf of `tree`, or None where the partitioner is to choose.

    Args:
        shardings: A pytree prefix of `tree`, of `PartitionSpec`, `Layout`, `NamedSharding`
            and None.
        option: What the user calls `shardings`, for errors.
        tree: The arguments or the results. Only its structure matters.
        slots: The name and type of each leaf of `tree`.
        mesh: The mesh that `PartitionSpec`s refer to.
    """
    if isinstance(shardings, list) and isinstance(tree, tuple):
        shardings = tuple(shardings)
    layouts = []
    for sharding, slot in zip(spread(shardings, tree, option), slots, strict=True):
        try:
            layouts.append(None if sharding is None else _as_layout(sharding, mesh).of(slot.type))
        except Error as error:
            raise Error(f"{option} of {slot.name}: {error}") from None
    return layouts


def layout_texts(layouts: Sequence[Layout | None], slots: Sequence[Slot]) -> list[str | None]:
    """Returns the layouts of arguments or of results in the form that the importer takes."""
    pairs = zip(layouts, slots, strict=True)
    return [None if layout is None else layout.text(slot.type) for layout, slot in pairs]


def spread(prefix: Any, tree: Any, place: str) -> Iterator[Any]:
    """Yields, for each leaf of `tree`, the leaf of `prefix` that stands over it."""
    if prefix is None or jax.tree_util.all_leaves([prefix]):
        yield from [prefix] * len(jax.tree.leaves(tree))
        return
    children, node = jax.tree.flatten_with_path(prefix, is_leaf=lambda child: child is not prefix)
    subtrees, wanted = jax.tree.flatten(tree, is_leaf=lambda child: child is not tree)
    if node != wanted:  # type: ignore[operator]  # jaxlib has no stubs for PyTreeDef.
        raise Error(f"{place} has the structure {node}, but its value has the structure {wanted}")
    for (path, child), subtree in zip(children, subtrees, strict=True):
        yield from spread(child, subtree, place + jax.tree_util.keystr(path))


def _as_layout(sharding: Any, mesh: Mesh | None) -> Layout:
    if isinstance(sharding, Layout):
        return sharding
    if isinstance(sharding, NamedSharding):
        if mesh is not None and list(sharding.mesh.shape.items()) != list(mesh.axes.items()):
            raise Error(f"its mesh is {dict(sharding.mesh.shape)}, but the step's is {mesh.axes}")
        return Layout(mesh or sharding.mesh, sharding.spec)
    if not isinstance(sharding, PartitionSpec):
        raise Error(
            f"expected a PartitionSpec, a NamedSharding or None, got {sharding!r} "
            "(a dtensor.Layout serves too)"
        )
    if mesh is None:
        raise Error(f"{sharding} needs a mesh; pass `mesh`, or use a dtensor.Layout")
    return Layout(mesh, sharding)
