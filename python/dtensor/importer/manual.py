"""Translates Shardy's manual computations to `dtensor.manual`.

A computation stays Shardy's op until `finish`. jaxlib's passes know that op, so they convert its
body and move nothing across its boundary.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import sdy

from dtensor.importer import build, shardy
from dtensor.importer.attributes import axes_text
from dtensor.importer.grids import Grid
from dtensor.importer.loading import blaming
from dtensor.importer.meshes import Meshes
from dtensor.importer.rewriting import OpIndex, Values, body_of, find_ops
from dtensor.importer.shardings import MeshMap, Sharding

COMPUTATION = "sdy.manual_computation"

TRANSLATION = "dtensor.manual"
"""The attribute in which a computation keeps those of its `dtensor.manual`."""


@dataclass(frozen=True)
class Region:
    """What holds inside a manual computation."""

    mesh: Grid
    """As the module declares it. Collectives list its device ids."""
    manual: frozenset[str]
    """The manual axes of `mesh`, with those of the enclosing computations."""
    map: MeshMap
    """To the mesh on which the region runs."""

    def place(self, sharding: Sharding) -> Sharding | None:
        """Returns a sharding in the body as the program states it, unless no axis is free."""
        free = (size for axis, size in self.mesh.axes.items() if axis not in self.manual)
        if all(size == 1 for size in free):
            return None
        return self.restate(sharding.without(summed=self.manual, replicated=self.manual))

    def restate(self, sharding: Sharding) -> Sharding:
        """Returns `sharding` on the mesh on which the region runs.

        Raises:
            ValueError: If that mesh cannot state it.
        """
        if sharding.mesh not in (None, self.mesh):
            to_region = MeshMap(sharding.mesh, self.mesh)
            if not to_region.covers(sharding.axis_lists):
                raise ValueError(
                    f"a sharding on {sharding.mesh.text} cannot be stated on {self.mesh.text}, "
                    "which is the mesh of the manual region that holds it"
                )
            sharding = to_region.restate(sharding)
        if not self.map.covers(sharding.axis_lists):
            raise ValueError(
                f"a sharding of a manual region cannot be stated on {self.map.target.text}"
            )
        return self.map.restate(sharding)


class Regions:
    """The manual computations of one function."""

    def __init__(
        self,
        computations: Sequence[ir.Operation],
        meshes: Meshes,
        named: Sequence[Grid],
        read: Callable[[ir.Attribute], Sharding],
    ) -> None:
        """Finds the mesh of each computation, given the module's `named` ones. Inner come first."""
        self._read = read
        self._computations = computations
        self._regions: dict[ir.Block, Region] = {}
        for op in reversed(self._computations):
            outer, axes = self.around(op), axes_of(op)
            # A computation with no operands and no results does not say which mesh it is on.
            candidates = [read(each).mesh for each in boundary_of(op)]
            candidates += [outer.mesh] if outer else named
            with blaming(op):
                mesh = _first_with(axes, candidates)
                if outer is None:
                    nested = find_ops(op, {COMPUTATION})
                    every = [name for each in nested for name in axes_of(each) if name in mesh.axes]
                    region = Region(mesh, frozenset(axes), meshes.region_map(mesh, every))
                elif mesh == outer.mesh:
                    region = Region(mesh, outer.manual.union(axes), outer.map)
                else:
                    raise ValueError("a manual region must be on the mesh of the one that holds it")
            self._regions[body_of(op)] = region

    def around(self, op: ir.Operation) -> Region | None:
        """Returns the innermost region that holds `op`."""
        body = enclosing(op) if self._regions else None
        return None if body is None else self._regions[body]

    def annotate(self) -> set[Grid]:
        """Gives each computation what `finish` needs, and returns the meshes that they run on."""
        for op in self._computations:
            region = self._regions[body_of(op)]
            axes = [part for axis in axes_of(op) for part in region.map.axes([axis])]
            texts = {
                "mesh": region.map.target.text,
                "axes": axes_text(axes),
                "operand_layouts": self._layouts_text(op, "in_shardings"),
                "result_layouts": self._layouts_text(op, "out_shardings"),
            }
            attributes = {name: ir.Attribute.parse(text) for name, text in texts.items()}
            op.attributes[TRANSLATION] = ir.DictAttr.get(attributes)
        return {region.map.target for region in self._regions.values()}

    def _layouts_text(self, op: ir.Operation, name: str) -> str:
        region = self._regions[body_of(op)]
        outer = region.manual.difference(axes_of(op))
        shardings = map(self._read, shardy.shardings_in(op, name))
        with blaming(op):
            layouts = [
                region.restate(each.without(summed=outer, replicated=region.manual)).text
                for each in shardings
            ]
        return f"[{', '.join(layouts)}]"


def axes_of(computation: ir.Operation) -> tuple[str, ...]:
    """Returns the axes that a computation makes manual."""
    axes = sdy.ManualAxesAttr(computation.attributes["manual_axes"])
    return tuple(axes[index] for index in range(len(axes)))


def boundary_of(computation: ir.Operation) -> list[ir.Attribute]:
    """Returns the shardings of the operands and of the results of a computation."""
    names = ("in_shardings", "out_shardings")
    return [each for name in names for each in shardy.shardings_in(computation, name)]


def enclosing(op: ir.Operation) -> ir.Block | None:
    """Returns the body of the innermost computation around `op`. Unlike an op's, its hash stays."""
    parent = op.parent
    while parent is not None and parent.name != COMPUTATION:
        parent = parent.parent
    return None if parent is None else body_of(parent)


def take_computations(ops: OpIndex) -> list[ir.Operation]:
    """Inlines the computations that make no axis manual, and returns the others, inner first."""
    kept = []
    for op in ops.find({COMPUTATION}):
        if axes_of(op):
            kept.append(op)
        else:
            ops.apply(op, shardy.inline_computation)
    return kept


def finish(ops: OpIndex) -> None:
    """Turns the computations into ops of our dialect, once jaxlib's passes have run."""
    ops.rewrite({COMPUTATION: _rewrite_computation, "sdy.return": _rewrite_return})


def _first_with(axes: Sequence[str], meshes: Sequence[Grid | None]) -> Grid:
    for mesh in meshes:
        if mesh and all(axis in mesh.axes for axis in axes):
            return mesh
    raise ValueError(f"no mesh has the manual axes {', '.join(map(repr, axes))}")


def _rewrite_computation(op: ir.Operation) -> Values:
    kept = ir.DictAttr(op.attributes[TRANSLATION])
    attributes = {kept[index].name: kept[index].attr for index in range(len(kept))}
    region = build.create("dtensor.manual", list(op.operands), op.results.types, 1, **attributes)
    body_of(op).append_to(region.regions[0])
    return list(region.results)


def _rewrite_return(op: ir.Operation) -> Values:
    build.create("dtensor.return", list(op.operands))
    return []
