"""Writes the attributes of the entry function, and drops those that other tools left."""

from collections.abc import Container, Mapping, Sequence
from functools import cache

from jaxlib.mlir import ir

from dtensor.importer.annotations import Annotations
from dtensor.importer.loading import parse_attribute
from dtensor.importer.locations import error_at
from dtensor.importer.tensor_types import TensorType, dtype_of

_ALIAS = "tf.aliasing_output"
_DONATION_MARKS = (_ALIAS, "jax.buffer_donor")
_ENTRY_ATTRIBUTES = {"sym_name", "function_type", "arg_attrs", "res_attrs", "dtensor.mesh"}


def signature_of(function: ir.Operation) -> tuple[tuple[TensorType, ...], tuple[TensorType, ...]]:
    """Returns the types of the arguments and of the results of `function`."""
    signature = ir.FunctionType(ir.TypeAttr(function.attributes["function_type"]).value)
    tensor_type = cache(_tensor_type)
    return tuple(map(tensor_type, signature.inputs)), tuple(map(tensor_type, signature.results))


def annotate_entry(
    entry: ir.Operation,
    annotations: Annotations,
    arg_layouts: Sequence[str | None] | None,
    result_layouts: Sequence[str | None] | None,
    donated: Sequence[int],
    replaces: Mapping[int, int],
) -> None:
    """Replaces the attributes of the arguments and results by ours, and names the mesh."""
    arg_types, result_types = signature_of(entry)
    for position in donated:
        if not 0 <= position < len(arg_types):
            raise error_at(
                entry, f"cannot donate argument {position}: @main has {len(arg_types)} arguments"
            )
    marks = _dictionaries(entry, "arg_attrs", len(arg_types))
    donors = {*donated, *(i for i, each in enumerate(marks) if is_marked_donated(each))}

    def translated(
        key: str, noun: str, types: Sequence[TensorType], layouts: Sequence[str | None] | None
    ) -> list[dict[str, ir.Attribute]]:
        if layouts is not None and len(layouts) != len(types):
            raise error_at(
                entry, f"got {len(layouts)} layouts for the {len(types)} {noun} of @main"
            )
        dictionaries = []
        for position, old in enumerate(_dictionaries(entry, key, len(types))):
            new = {}
            if layouts and (given := layouts[position]) is not None:
                new["dtensor.layout"] = parse_attribute(given, "layout", entry)
            elif (own := annotations.layout_in(old, len(types[position].shape))) is not None:
                new["dtensor.layout"] = own
            if types[position].is_unsigned:
                new["dtensor.unsigned"] = ir.UnitAttr.get()
            dictionaries.append(new)
        return dictionaries

    arguments = translated("arg_attrs", "arguments", arg_types, arg_layouts)
    results = translated("res_attrs", "results", result_types, result_layouts)
    for donor in donors:
        arguments[donor]["dtensor.donated"] = ir.UnitAttr.get()
    for result, donor in _replacements(entry, donors, replaces).items():
        results[result]["dtensor.replaces"] = ir.IntegerAttr.get(
            ir.IntegerType.get_signless(64), donor
        )
    entry.attributes["arg_attrs"] = ir.ArrayAttr.get([ir.DictAttr.get(each) for each in arguments])
    entry.attributes["res_attrs"] = ir.ArrayAttr.get([ir.DictAttr.get(each) for each in results])
    if annotations.mesh is not None:
        entry.attributes["dtensor.mesh"] = parse_attribute(annotations.mesh, "mesh", entry)


def strip_foreign_metadata(module: ir.Operation, entry: ir.Operation) -> None:
    """Drops other tools' attributes on the module and on `entry`."""
    _keep_attributes(module, {"sym_name"})
    _keep_attributes(entry, _ENTRY_ATTRIBUTES)


def _replacements(
    entry: ir.Operation, donors: set[int], given: Mapping[int, int]
) -> dict[int, int]:
    """Returns the donor of each result: the `given` ones, and the module's that still fit."""
    arg_types, result_types = signature_of(entry)
    pairs: dict[int, int] = {}
    unpaired = set(donors)

    def pair(result: int, donor: int) -> bool:
        is_free = donor in unpaired and result not in pairs and 0 <= result < len(result_types)
        if not is_free or arg_types[donor] != result_types[result]:
            return False
        pairs[result] = donor
        unpaired.remove(donor)
        return True

    for result, donor in given.items():
        if not pair(result, donor):
            raise error_at(
                entry,
                f"result {result} cannot replace argument {donor}: that must be donated, have the "
                "result's type, and be replaced only once",
            )
    for donor, attributes in enumerate(_dictionaries(entry, "arg_attrs", len(arg_types))):
        if _ALIAS in attributes and isinstance(alias := attributes[_ALIAS], ir.IntegerAttr):
            pair(alias.value, donor)
    return pairs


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
