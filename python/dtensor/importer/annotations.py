"""Translates a module's sharding annotations to meshes, layouts and `dtensor.layout` ops."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import sdy

from dtensor.errors import Error
from dtensor.importer import build, custom_calls, hlo_sharding, shardy
from dtensor.importer.attributes import Dim, layout_text, mesh_axes, mesh_text
from dtensor.importer.loading import parse_attribute
from dtensor.importer.locations import error_at
from dtensor.importer.rewriting import (
    Rewrite,
    Value,
    Values,
    apply_rewrites,
    find_ops,
    forward_operands,
    integer_attribute,
)
from dtensor.importer.tensor_types import shape_of

_SHARDY = "sdy.sharding"
_HLO = "mhlo.sharding"
_CONTROL_FLOW = frozenset({"stablehlo.case", "stablehlo.if", "stablehlo.while"})

# Shardy's collectives change where a global value is, and not what it is.
_SHARDY_CONSTRAINTS = {
    "sdy.sharding_constraint": "sharding",
    "sdy.reshard": "sharding",
    "sdy.all_gather": "out_sharding",
    "sdy.all_reduce": "out_sharding",
    "sdy.all_slice": "out_sharding",
    "sdy.all_to_all": "out_sharding",
    "sdy.collective_permute": "out_sharding",
    "sdy.reduce_scatter": "out_sharding",
    "sdy.replicated_to_unreduced": "out_sharding",
    "sdy.sharded_to_unreduced": "out_sharding",
}


class Annotations:
    """The sharding annotations of one module.

    Attributes:
        mesh: The text of the program's mesh, if it has one.
    """

    def __init__(self, module: ir.Operation, entry: ir.Operation, mesh: str | None) -> None:
        """Reads the meshes of `module`. If `mesh` is given, it replaces them all."""
        self._module = module
        self._entry = entry
        self._overrides_meshes = mesh is not None
        self._named_meshes = shardy.named_meshes(module)
        self._annotated_ops = [
            op for op in find_ops(module) if _SHARDY in op.attributes or _HLO in op.attributes
        ]
        self._layouts: dict[ir.Attribute, str | None] = {}
        self.mesh = mesh if mesh is not None else self._shardy_mesh() or self._inferred_mesh()

    def layout_in(self, attributes: ir.DictAttr, rank: int, function: ir.Operation) -> str | None:
        """Returns the layout that the attributes of an argument or result ask for."""
        with _blaming(function):
            if _SHARDY in attributes:
                return self._from_shardy(attributes[_SHARDY])
            if _HLO in attributes:
                (sharding,) = hlo_sharding.parse(attributes[_HLO])
                return self._from_hlo(sharding, rank)
        return None

    def translate_constraints(self) -> None:
        """Turns every annotation inside a function into a `dtensor.layout` op."""
        for op in self._annotated_ops:
            self._constrain_results(op)
        rewrites: dict[str, Rewrite] = {
            **dict.fromkeys(_SHARDY_CONSTRAINTS, self._rewrite_constraint),
            "sdy.propagation_barrier": forward_operands,
            "sdy.sharding_group": lambda _: [],
        }
        apply_rewrites(self._module, rewrites)

    def _rewrite_constraint(self, op: ir.Operation) -> Values:
        with _blaming(op):
            layout = self._from_shardy(op.attributes[_SHARDY_CONSTRAINTS[op.name]])
        if layout is None or _is_on_elements(op):
            return forward_operands(op)
        return [_pin(op.operands[0], layout, op).result]

    def _constrain_results(self, op: ir.Operation) -> None:
        """Moves a sharding attribute of `op` to `dtensor.layout` ops on its results."""
        with _blaming(op):
            layouts = self._result_layouts(op)
        for name in (_SHARDY, _HLO):
            if name in op.attributes:
                del op.attributes[name]
        for result, layout in zip(op.results, layouts, strict=False):
            if layout is not None and not _is_on_elements(op):
                with ir.InsertionPoint.after(op), op.location:
                    pin = _pin(result, layout, op)
                result.replace_all_uses_except(pin.result, pin)

    def _result_layouts(self, op: ir.Operation) -> list[str | None]:
        if _SHARDY in op.attributes:
            shardings = sdy.TensorShardingPerValueAttr(op.attributes[_SHARDY]).shardings
            return [self._from_shardy(sharding) for sharding in shardings]
        open_dims = _unspecified_dims(op)
        return [
            self._from_hlo(sharding, len(shape_of(result)), open_dims)
            for sharding, result in zip(
                hlo_sharding.parse(op.attributes[_HLO]), op.results, strict=False
            )
        ]

    def _from_shardy(self, attribute: ir.Attribute) -> str | None:
        if attribute not in self._layouts:
            own_mesh = shardy.mesh_of(attribute, self._named_meshes)
            mesh = self.mesh if self._overrides_meshes or own_mesh is None else own_mesh
            self._layouts[attribute] = mesh and shardy.layout_of(attribute, mesh)
        return self._layouts[attribute]

    def _from_hlo(
        self,
        sharding: hlo_sharding.Tiling | None,
        rank: int,
        open_dims: frozenset[int] = frozenset(),
    ) -> str | None:
        if sharding is None or self.mesh is None:
            return None
        dims: list[Dim] = list(sharding.dims_on(mesh_axes(self.mesh), rank))
        return layout_text(self.mesh, [None if i in open_dims else d for i, d in enumerate(dims)])

    def _shardy_mesh(self) -> str | None:
        """Returns the first mesh with axes that the module declares or its signature spells out."""
        spelled_out = (
            shardy.mesh_of(each, self._named_meshes) for each in _in_signature(self._entry, _SHARDY)
        )
        meshes = [*self._named_meshes.values(), *spelled_out]
        return next(filter(None, meshes), None)

    def _inferred_mesh(self) -> str | None:
        """Returns the mesh with the fewest axes on which every `mhlo.sharding` can be stated."""
        attributes = [op.attributes[_HLO] for op in self._annotated_ops if _HLO in op.attributes]
        attributes += _in_signature(self._entry, _HLO)
        if not attributes:
            return None
        device_count = 1
        if "mhlo.num_partitions" in self._module.attributes:
            device_count = integer_attribute(self._module, "mhlo.num_partitions")
        with _blaming(self._entry):
            tilings = [tiling for each in set(attributes) for tiling in hlo_sharding.parse(each)]
            axes = hlo_sharding.common_axes(filter(None, tilings), device_count)
        return mesh_text(axes) if math.prod(axes.values()) > 1 else None


def placements_in(entry: ir.Operation) -> frozenset[str]:
    """Returns the text of each mesh and layout attribute in a translated function."""
    ops = find_ops(entry, {"dtensor.copy_to_mesh", "dtensor.layout"})
    found = {op.attributes["layout"] for op in ops} | set(_in_signature(entry, "dtensor.layout"))
    if "dtensor.mesh" in entry.attributes:
        found.add(entry.attributes["dtensor.mesh"])
    return frozenset(map(str, found))


def _in_signature(function: ir.Operation, name: str) -> Iterator[ir.Attribute]:
    """Yields the attributes of this name on the arguments and results of `function`."""
    for key in ("arg_attrs", "res_attrs"):
        if key in function.attributes:
            dictionaries = map(ir.DictAttr, ir.ArrayAttr(function.attributes[key]))
            yield from (each[name] for each in dictionaries if name in each)


def _pin(tensor: Value, layout: str, source: ir.Operation) -> ir.Operation:
    attribute = parse_attribute(layout, "layout", source)
    return build.create("dtensor.layout", [tensor], [tensor.type], layout=attribute)


def _is_on_elements(op: ir.Operation) -> bool:
    """Tells whether `op` is in a reducer or comparator, where JAX's explicit axes also annotate."""
    parent = op.parent
    while parent is not None and parent.name in _CONTROL_FLOW:
        parent = parent.parent
    return parent is not None and parent.name != "func.func"


def _unspecified_dims(op: ir.Operation) -> frozenset[int]:
    listed = re.search(r"unspecified_dims=\[([\d, ]*)\]", custom_calls.config_of(op))
    return frozenset(map(int, re.findall(r"\d+", listed[1] if listed else "")))


@contextmanager
def _blaming(op: ir.Operation) -> Iterator[None]:
    """Reports a sharding that cannot be translated as an error at `op`."""
    try:
        yield
    except (Error, ValueError) as error:
        raise error_at(op, str(error)) from None
