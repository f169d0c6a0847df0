"""Translates a module's sharding annotations to meshes, layouts and `dtensor.layout` ops."""

import re
from collections.abc import Iterator, Sequence

from jaxlib.mlir import ir

from dtensor.importer import build, collectives, custom_calls, hlo_sharding, manual, shardy
from dtensor.importer.crossings import insert_copies
from dtensor.importer.grids import Grid
from dtensor.importer.loading import blaming, parse_attribute
from dtensor.importer.meshes import Meshes
from dtensor.importer.rewriting import (
    OpIndex,
    Rewrite,
    Value,
    Values,
    forward_operands,
    integer_attribute,
    is_used,
)
from dtensor.importer.shardings import Sharding
from dtensor.importer.tensor_types import shape_of

_SHARDY = shardy.ATTRIBUTE
_HLO = hlo_sharding.ATTRIBUTE
_ON_TENSORS = frozenset({"stablehlo.case", "stablehlo.if", "stablehlo.while", manual.COMPUTATION})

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

    def __init__(self, ops: OpIndex, entry: ir.Operation, mesh: str | None) -> None:
        """Reads the meshes of a module. If `mesh` is given, it takes their place."""
        module = ops.root
        self._ops = ops
        self._entry = entry
        self._declared = shardy.declared_meshes(module)
        self._read: dict[ir.Attribute, Sharding] = {}
        self._layouts: dict[tuple[Sharding, manual.Region | None], ir.Attribute] = {}
        self._used_meshes: set[Grid | None] = set()
        self._groups: dict[tuple[int, ir.Block | None], int] = {}

        computations = manual.take_computations(ops)
        self._annotated = [
            op
            for op in ops.find()
            if _SHARDY in op.attributes or _HLO in op.attributes or op.name in _SHARDY_CONSTRAINTS
        ]
        shardings = list(dict.fromkeys(filter(None, self._all_shardings(computations))))
        spelled_out = (each.mesh for each in self._read.values())
        meshes = dict.fromkeys([*self._declared.values(), *spelled_out])
        named = [each for each in meshes if each and each.axes]
        device_count = 1
        if shardings and "mhlo.num_partitions" in module.attributes:
            device_count = integer_attribute(module, "mhlo.num_partitions")
        if mesh is not None:
            parse_attribute(mesh, "mesh", entry)
        with blaming(entry):
            given = None if mesh is None else Grid.parse(mesh)
        self._meshes = Meshes(named, shardings, given, device_count)
        self._regions = manual.Regions(computations, self._meshes, named, self._from_shardy)
        self.mesh = mesh or (self._meshes.home.text if self._meshes.home else None)

    def layout_in(self, attributes: ir.DictAttr, rank: int) -> ir.Attribute | None:
        """Returns the layout that the attributes of an argument or result ask for."""
        return self._layout(self._sharding_in(attributes, rank), self._entry)

    def translate_constraints(self) -> None:
        """Translates what is inside the entry function, whose signature has its layouts by now."""
        rewrites: dict[str, Rewrite] = {
            **dict.fromkeys(_SHARDY_CONSTRAINTS, forward_operands),
            "sdy.propagation_barrier": forward_operands,
            "sdy.sharding_group": self._rewrite_group,
        }
        constraints = self._ops.find(rewrites)
        for op in self._annotated:
            self._constrain_results(op)
            self._ops.invalidate()
        for op in constraints:
            self._ops.apply(op, rewrites[op.name])
        self._used_meshes |= self._regions.annotate()
        collectives.translate(self._ops, self._regions)
        if self._used_meshes:
            with blaming(self._entry):
                others = {Grid.parse(str(each)) for each in _placements_of(self._entry)}
            if len(self._used_meshes | others) > 1:
                insert_copies(self._entry, self._meshes.home)
                self._ops.invalidate()

    def _all_shardings(self, computations: Sequence[ir.Operation]) -> Iterator[Sharding | None]:
        signature = ir.FunctionType(ir.TypeAttr(self._entry.attributes["function_type"]).value)
        for key, types in (("arg_attrs", signature.inputs), ("res_attrs", signature.results)):
            for attributes, type_ in zip(_dictionaries(self._entry, key), types, strict=False):
                yield self._sharding_in(attributes, ir.RankedTensorType(type_).rank)
        for op in self._annotated:
            yield from self._result_shardings(op)
        for op in computations:
            shardings = list(map(self._from_shardy, manual.boundary_of(op)))
            yield from shardings
            if shardings:
                yield Sharding(shardings[0].mesh, replicated=manual.axes_of(op))

    def _sharding_in(self, attributes: ir.DictAttr, rank: int) -> Sharding | None:
        with blaming(self._entry):
            if _SHARDY in attributes:
                return self._from_shardy(attributes[_SHARDY])
            if _HLO in attributes:
                (text,) = hlo_sharding.elements_of(attributes[_HLO])
                return hlo_sharding.parse(text, rank)
        return None

    def _result_shardings(self, op: ir.Operation) -> list[Sharding | None]:
        if op.name in _SHARDY_CONSTRAINTS:
            return [self._from_shardy(op.attributes[_SHARDY_CONSTRAINTS[op.name]])]
        if _SHARDY in op.attributes:
            attributes = shardy.shardings_in(op, _SHARDY)[: len(op.results)]
            return list(map(self._from_shardy, attributes))
        with blaming(op):
            texts = hlo_sharding.elements_of(op.attributes[_HLO])
            if texts == ["{manual}"] * len(texts) and manual.enclosing(op) is not None:
                return []
            return [
                hlo_sharding.parse(text, len(shape_of(result)), _unspecified_dims(op))
                for text, result in zip(texts, op.results, strict=False)
            ]

    def _from_shardy(self, attribute: ir.Attribute) -> Sharding:
        if attribute not in self._read:
            self._read[attribute] = shardy.read_sharding(attribute, self._declared)
        return self._read[attribute]

    def _layout(self, sharding: Sharding | None, op: ir.Operation) -> ir.Attribute | None:
        """Returns the layout that `sharding` means where `op` stands, if it constrains anything."""
        if sharding is None:
            return None
        region = self._regions.around(op)
        if (sharding, region) not in self._layouts:
            with blaming(op):
                placed = region.place(sharding) if region else self._meshes.place(sharding)
            if placed is None:
                return None
            self._layouts[sharding, region] = parse_attribute(placed.text, "layout", op)
            self._used_meshes.add(placed.mesh)
        return self._layouts[sharding, region]

    def _constrain_results(self, op: ir.Operation) -> None:
        """Moves the shardings of the results of `op` to `dtensor.layout` ops."""
        shardings = [] if _is_on_elements(op) else self._result_shardings(op)
        for name in (_SHARDY, _HLO):
            if name in op.attributes:
                del op.attributes[name]
        for result, sharding in zip(op.results, shardings, strict=False):
            # A constraint whose result is not used is about its operand.
            is_dangling = op.name == "sdy.sharding_constraint" and not is_used(result)
            if (layout := self._layout(sharding, op)) is not None:
                _pin(op.operands[0] if is_dangling else result, op, layout=layout)

    def _rewrite_group(self, op: ir.Operation) -> Values:
        member = op.operands[0]
        layout = self._layout(Sharding.open(None, len(shape_of(member))), op)
        if layout is not None and not _is_on_elements(op):
            # Inlining can put one group into several manual regions, which share no layouts.
            key = integer_attribute(op, "group_id"), manual.enclosing(op)
            group = self._groups.setdefault(key, len(self._groups))
            _pin(member, op, layout=layout, **{"dtensor.group": build.i64(group)})
        return []


def placements_in(ops: OpIndex, entry: ir.Operation) -> frozenset[str]:
    """Returns the text of each mesh and layout attribute in a translated function."""
    keys = {"dtensor.copy_to_mesh": "layout", "dtensor.layout": "layout", "dtensor.manual": "mesh"}
    found = {op.attributes[keys[op.name]] for op in ops.find(keys)}
    return frozenset(map(str, found | _placements_of(entry)))


def _placements_of(function: ir.Operation) -> set[ir.Attribute]:
    """Returns the mesh of a translated function, and the layouts in its signature."""
    signature = [*_dictionaries(function, "arg_attrs"), *_dictionaries(function, "res_attrs")]
    found = {each["dtensor.layout"] for each in signature if "dtensor.layout" in each}
    if "dtensor.mesh" in function.attributes:
        found.add(function.attributes["dtensor.mesh"])
    return found


def _dictionaries(function: ir.Operation, key: str) -> list[ir.DictAttr]:
    """Returns the attributes of each argument or result, if any has some."""
    if key not in function.attributes:
        return []
    return list(map(ir.DictAttr, ir.ArrayAttr(function.attributes[key])))


def _pin(tensor: Value, source: ir.Operation, **attributes: ir.Attribute) -> None:
    """Routes all uses of `tensor` through a `dtensor.layout` with the location of `source`."""
    owner = tensor.owner
    if isinstance(owner, ir.Block):
        place = ir.InsertionPoint.at_block_begin(owner)
    else:
        place = ir.InsertionPoint.after(owner.operation)
    with place, source.location:
        pin = build.create("dtensor.layout", [tensor], [tensor.type], **attributes)
    tensor.replace_all_uses_except(pin.result, pin)


def _is_on_elements(op: ir.Operation) -> bool:
    """Tells whether `op` is in a reducer or comparator, where JAX's explicit axes also annotate."""
    parent = op.parent
    while parent is not None and parent.name in _ON_TENSORS:
        parent = parent.parent
    return parent is not None and parent.name != "func.func"


def _unspecified_dims(op: ir.Operation) -> frozenset[int]:
    listed = re.search(r"unspecified_dims=\[([\d, ]*)\]", custom_calls.config_of(op))
    return frozenset(map(int, re.findall(r"\d+", listed[1] if listed else "")))
