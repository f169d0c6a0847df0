"""Writes the attributes of the entry function, and drops those that other tools left."""

from collections.abc import Container, Sequence

from jaxlib.mlir import ir

from dtensor.importer.annotations import Annotations
from dtensor.importer.loading import parse_attribute
from dtensor.importer.locations import error_at
from dtensor.importer.rewriting import body_of
from dtensor.importer.tensor_types import TensorType, dtype_of

_DONATION_MARKS = ("tf.aliasing_output", "jax.buffer_donor")
_ENTRY_ATTRIBUTES = {"sym_name", "function_type", "arg_attrs", "res_attrs", "dtensor.mesh"}


def signature_of(function: ir.Operation) -> tuple[tuple[TensorType, ...], tuple[TensorType, ...]]:
    """Returns the types of the arguments and of the results of `function`."""
    signature = ir.FunctionType(ir.TypeAttr(function.attributes["function_type"]).value)
    return tuple(map(_tensor_type, signature.inputs)), tuple(map(_tensor_type, signature.results))


def annotate_entry(
    entry: ir.Operation,
    annotations: Annotations,
    arg_layouts: Sequence[str | None] | None,
    result_layouts: Sequence[str | None] | None,
    donated: Sequence[int],
) -> None:
    """Replaces the attributes of the arguments and results by ours, and names the mesh."""
    arg_types, result_types = signature_of(entry)
    for position in donated:
        if not 0 <= position < len(arg_types):
            raise error_at(
                entry, f"cannot donate argument {position}: @main has {len(arg_types)} arguments"
            )

    def annotate(
        key: str,
        noun: str,
        types: Sequence[TensorType],
        layouts: Sequence[str | None] | None,
        donated: Sequence[int],
    ) -> None:
        if layouts is not None and len(layouts) != len(types):
            raise error_at(
                entry, f"got {len(layouts)} layouts for the {len(types)} {noun} of @main"
            )
        dictionaries = []
        for position, old in enumerate(_dictionaries(entry, key, len(types))):
            layout = layouts[position] if layouts else None
            if layout is None:
                layout = annotations.layout_in(old, len(types[position].shape), entry)
            new = {}
            if layout is not None:
                new["dtensor.layout"] = parse_attribute(layout, "layout", entry)
            if types[position].dtype.kind == "u":
                new["dtensor.unsigned"] = ir.UnitAttr.get()
            if position in donated or is_marked_donated(old):
                new["dtensor.donated"] = ir.UnitAttr.get()
            dictionaries.append(ir.DictAttr.get(new))
        entry.attributes[key] = ir.ArrayAttr.get(dictionaries)

    annotate("arg_attrs", "arguments", arg_types, arg_layouts, donated)
    annotate("res_attrs", "results", result_types, result_layouts, ())
    if annotations.mesh is not None:
        entry.attributes["dtensor.mesh"] = parse_attribute(annotations.mesh, "mesh", entry)


def strip_foreign_metadata(module: ir.Operation, entry: ir.Operation) -> None:
    """Drops Shardy's meshes, and other tools' attributes on the module and on `entry`."""
    _keep_attributes(module, {"sym_name"})
    _keep_attributes(entry, _ENTRY_ATTRIBUTES)
    for view in list(body_of(module).operations):
        if view.operation.name == "sdy.mesh":
            view.erase()


def _tensor_type(type_: ir.Type) -> TensorType:
    tensor_type = ir.RankedTensorType(type_)
    return TensorType(tuple(tensor_type.shape), dtype_of(tensor_type.element_type))


def _dictionaries(function: ir.Operation, key: str, count: int) -> list[ir.DictAttr]:
    if key not in function.attributes:
        return [ir.DictAttr.get({})] * count
    return [ir.DictAttr(each) for each in ir.ArrayAttr(function.attributes[key])]


def is_marked_donated(attributes: ir.DictAttr) -> bool:
    """Tells whether the attributes of an argument say that a result may overwrite it."""
    false = ir.BoolAttr.get(False)
    return any(mark in attributes and attributes[mark] != false for mark in _DONATION_MARKS)


def _keep_attributes(op: ir.Operation, names: Container[str]) -> None:
    for name in list(op.attributes):
        if name not in names:
            del op.attributes[name]
