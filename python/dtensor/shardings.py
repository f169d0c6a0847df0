"""Turns `in_shardings` and `out_shardings` into the text of layout attributes."""

from collections.abc import Iterator, Sequence
from typing import Any

import jax
from jax.sharding import NamedSharding, PartitionSpec

from dtensor.errors import Error
from dtensor.importer.attributes import layout_text
from dtensor.mesh import Mesh
from dtensor.values import Slot


def layouts_for(
    shardings: Any, option: str, tree: Any, slots: Sequence[Slot], mesh: Mesh | None
) -> list[str | None]:
    """Returns a layout for each leaf of `tree`, or None where the partitioner is to choose.

    Args:
        shardings: A pytree prefix of `tree`, of `PartitionSpec`, `NamedSharding` and None.
        option: What the user calls `shardings`, for errors.
        tree: The arguments or the results. Only its structure matters.
        slots: The name and type of each leaf of `tree`.
        mesh: The mesh that the shardings refer to.
    """
    if isinstance(shardings, list) and isinstance(tree, tuple):
        shardings = tuple(shardings)
    layouts = []
    for sharding, slot in zip(_spread(shardings, tree, option), slots, strict=True):
        try:
            layouts.append(None if sharding is None else _layout(sharding, slot, mesh))
        except Error as error:
            raise Error(f"{option} of {slot.name}: {error}") from None
    return layouts


def _spread(prefix: Any, tree: Any, place: str) -> Iterator[Any]:
    """Yields, for each leaf of `tree`, the leaf of `prefix` that stands over it."""
    if prefix is None or jax.tree_util.all_leaves([prefix]):
        yield from [prefix] * len(jax.tree.leaves(tree))
        return
    children, node = jax.tree.flatten_with_path(prefix, is_leaf=lambda child: child is not prefix)
    subtrees, wanted = jax.tree.flatten(tree, is_leaf=lambda child: child is not tree)
    if node != wanted:  # type: ignore[operator]  # jaxlib has no stubs for PyTreeDef.
        raise Error(f"{place} has the structure {node}, but its value has the structure {wanted}")
    for (path, child), subtree in zip(children, subtrees, strict=True):
        yield from _spread(child, subtree, place + jax.tree_util.keystr(path))


def _layout(sharding: Any, slot: Slot, mesh: Mesh | None) -> str:
    if mesh is None:
        raise Error("a sharding needs a mesh; pass `mesh`")
    spec = _spec_of(sharding, mesh)
    if len(spec) > len(slot.type.shape):
        rank = len(slot.type.shape)
        raise Error(f"{spec} has {len(spec)} entries, but {slot.type} has rank {rank}")
    dims = [_axes_of(entry) for entry in spec]
    used = [axis for dim in dims for axis in dim or ()]
    for axis in used:
        if axis not in mesh.axes:
            raise Error(f"{spec} names the unknown axis {axis!r}; the mesh is {mesh.axes}")
        if used.count(axis) > 1:
            raise Error(f"{spec} uses the axis {axis!r} more than once")
    whole = [()] * (len(slot.type.stored().shape) - len(dims))
    return layout_text(mesh.text, [*dims, *whole])


def _spec_of(sharding: Any, mesh: Mesh) -> PartitionSpec:
    if isinstance(sharding, NamedSharding):
        if list(sharding.mesh.shape.items()) != list(mesh.axes.items()):
            raise Error(f"its mesh is {dict(sharding.mesh.shape)}, but the step's is {mesh.axes}")
        sharding = sharding.spec
    if not isinstance(sharding, PartitionSpec):
        raise Error(f"expected a PartitionSpec, a NamedSharding or None, got {sharding!r}")
    if sharding.unreduced or sharding.reduced:
        raise Error(f"{sharding} has reduced or unreduced axes, which are not supported here")
    return sharding


def _axes_of(entry: Any) -> tuple[str, ...] | None:
    """Returns the axes in one entry of a `PartitionSpec`, or None if the entry is open."""
    if entry is PartitionSpec.UNCONSTRAINED:
        return None
    if entry is None:
        return ()
    return entry if isinstance(entry, tuple) else (entry,)
