"""Undoes what `jax.export` does to the arguments of a function."""

import jax
import jax.numpy as jnp
from jax.export import Exported
from jax.interpreters import mlir
from jaxlib.mlir import ir

from dtensor.errors import Error
from dtensor.importer import build
from dtensor.importer.constants import evaluate_integer
from dtensor.importer.control_flow import bypass_unchanged_values
from dtensor.importer.rewriting import (
    OpIndex,
    Values,
    apply_rewrites,
    body_of,
    find_ops,
    inline_block,
)
from dtensor.importer.tensor_types import element_of


def module_of(exported: Exported, filename: str) -> bytes:
    """Returns the portable artefact of a function whose shapes are static."""
    for aval in exported.in_avals:
        if not all(isinstance(size, int) for size in aval.shape):
            raise Error(
                f"{filename}: error: cannot import '{exported.fun_name}' with an argument of the "
                f"symbolic shape {aval.shape}: shapes must be static"
            )
    return exported.mlir_module_serialized


def restore_unused_arguments(entry: ir.Operation, exported: Exported) -> None:
    """Gives `entry` an argument for each of the function's, though its module drops unread ones."""
    body = body_of(entry)
    kept = dict(zip(exported.module_kept_var_idx, argument_attributes(entry), strict=False))
    read = set(exported.module_kept_var_idx)
    for position, aval in enumerate(exported.in_avals):
        if position in read:
            old = body.arguments[0]
            old.replace_all_uses_with(body.add_argument(old.type, old.location))
            body.erase_argument(0)
        else:
            is_key = jnp.issubdtype(aval.dtype, jax.dtypes.prng_key)
            data = jax.eval_shape(jax.random.key_data, aval) if is_key else aval
            type_ = build.tensor_type(data.shape, mlir.dtype_to_ir_type(data.dtype))
            body.add_argument(type_, entry.location)
    positions = range(len(exported.in_avals))
    update_signature(entry, [kept.get(position, ir.DictAttr.get({})) for position in positions])


def pick_first_platform(ops: OpIndex, entry: ir.Operation) -> None:
    """Removes the argument that says which platform runs, and the code for all but the first."""
    attributes = argument_attributes(entry)
    if not attributes or not _is_platform_index(ir.DictAttr(attributes[0])):
        return
    ops.invalidate()
    body = body_of(entry)
    with ir.InsertionPoint.at_block_begin(body), entry.location:
        body.arguments[0].replace_all_uses_with(build.constant(0, element_of(body.arguments[0])))
    body.erase_argument(0)
    update_signature(entry, attributes[1:])
    for loop in reversed(find_ops(entry, {"stablehlo.while"})):
        bypass_unchanged_values(loop)
    apply_rewrites(entry, {"stablehlo.case": _rewrite_known_case})


def argument_attributes(entry: ir.Operation) -> list[ir.Attribute]:
    """Returns the attributes of each argument, if any has some."""
    if "arg_attrs" not in entry.attributes:
        return []
    return list(ir.ArrayAttr(entry.attributes["arg_attrs"]))


def update_signature(entry: ir.Operation, attributes: list[ir.Attribute]) -> None:
    """Makes the type of `entry` agree with its block, and gives its arguments `attributes`."""
    results = ir.FunctionType(ir.TypeAttr(entry.attributes["function_type"]).value).results
    signature = ir.FunctionType.get(body_of(entry).arguments.types, results)
    entry.attributes["function_type"] = ir.TypeAttr.get(signature)
    entry.attributes["arg_attrs"] = ir.ArrayAttr.get(attributes)


def _is_platform_index(attributes: ir.DictAttr) -> bool:
    name = "jax.global_constant"
    return name in attributes and attributes[name] == ir.StringAttr.get("_platform_index")


def _rewrite_known_case(op: ir.Operation) -> Values | None:
    index = evaluate_integer(op.operands[0])
    if index is None:
        return None
    last = len(op.regions) - 1
    return inline_block(body_of(op, index if 0 <= index < last else last), [])
