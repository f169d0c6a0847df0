"""How a value lies on a mesh."""

from typing import Any

from jax.sharding import PartitionSpec

from dtensor.errors import Error
from dtensor.frontend.values import ValueType
from dtensor.importer.attributes import layout_text
from dtensor.mesh import Mesh, MeshLike, as_mesh


class Layout:
    """A `PartitionSpec` together with the mesh whose axes it names."""

    __slots__ = ("_mesh", "_spec")

    def __init__(self, mesh: MeshLike, spec: PartitionSpec | None) -> None:
        """Checks `spec` against `mesh`. If it is None, the partitioner chooses for every dim."""
        self._mesh = as_mesh(mesh)
        self._spec = None if spec is None else _checked_spec(spec, self._mesh)

    @property
    def mesh(self) -> Mesh:
        """The mesh that the value is on."""
        return self._mesh

    @property
    def spec(self) -> PartitionSpec | None:
        """The axes that split each dim."""
        return self._spec

    def entries(self, value_type: ValueType) -> tuple[Any, ...]:
        """Returns an entry of the spec for every dim of a value.

        Raises:
            Error: If the value has too few dims.
        """
        rank, spec = len(value_type.shape), self._spec
        if spec is None:
            return (PartitionSpec.UNCONSTRAINED,) * rank
        if len(spec) > rank:
            raise Error(f"{spec} has {len(spec)} entries, but {value_type} has rank {rank}")
        return (*spec, *[None] * (rank - len(spec)))

    def of(self, value_type: ValueType) -> "Layout":
        """Returns this layout with an entry for every dim of a value, fit to be compared."""
        return Layout(self._mesh, PartitionSpec(*self.entries(value_type)))

    def text(self, value_type: ValueType) -> str:
        """Returns the layout of a value of this type as an MLIR attribute."""
        dims = [axes_of(entry) for entry in self.entries(value_type)]
        within_a_key = [()] * (len(value_type.stored().shape) - len(dims))
        return layout_text(self._mesh.text, [*dims, *within_a_key])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Layout) and (self._mesh, self._spec) == (
            other._mesh,
            other._spec,
        )

    def __hash__(self) -> int:
        return hash((self._mesh, self._spec))

    def __repr__(self) -> str:
        return f"dtensor.Layout({self._mesh!r}, {self._spec!r})"


def _checked_spec(spec: PartitionSpec, mesh: Mesh) -> PartitionSpec:
    if not isinstance(spec, PartitionSpec):
        raise Error(f"Layout: expected a PartitionSpec or None, got {spec!r}")
    if spec.unreduced or spec.reduced:
        raise Error(f"{spec} has reduced or unreduced axes, which are not supported here")
    used = [axis for entry in spec for axis in axes_of(entry) or ()]
    for axis in used:
        if not isinstance(axis, str) or axis not in mesh.axes:
            raise Error(f"{spec} names the unknown axis {axis!r}; the mesh is {mesh.axes}")
        if used.count(axis) > 1:
            raise Error(f"{spec} uses the axis {axis!r} more than once")
    return spec


def axes_of(entry: Any) -> tuple[str, ...] | None:
    """Returns the axes in one entry of a `PartitionSpec`, or None if the entry is open."""
    if entry is PartitionSpec.UNCONSTRAINED:
        return None
    if entry is None:
        return ()
    return entry if isinstance(entry, tuple) else (entry,)
