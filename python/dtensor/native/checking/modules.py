"""The two modules of a reference: a program without its shardings, and that in `f64`.

They go through none of the importer's translations, so they share none of its faults.
"""

import re
from functools import cache
from typing import TypeAlias

from jax.export import Exported
from jaxlib.mlir import ir

from dtensor.importer import build, custom_calls, exports, shardy
from dtensor.importer.loading import find_entry, load_module
from dtensor.importer.rewriting import (
    OpIndex,
    Value,
    Values,
    blocks_of,
    find_ops,
    forward_operands,
)
from dtensor.importer.tuples import flatten_tuples
from dtensor.native.checking.xla import CannotRunError

Source: TypeAlias = str | bytes | ir.Module | Exported

_NAME = "<reference>"
# These say where values lie, what is donated, and how coarsely a product may be computed.
_HINTS = (
    "algorithm",
    "arg_attrs",
    "mhlo.frontend_attributes",
    "mhlo.sharding",
    "res_attrs",
    "sdy.sharding",
)
# What these compute is defined by the bits of their own types.
_BITWISE_OPS = frozenset(
    {"chlo.constant", "chlo.next_after", "stablehlo.bitcast_convert", "stablehlo.constant"}
)
_SINGLE_PRECISION_ROUTINE = re.compile(r"^lapack_([sc])")
_DOUBLE_PRECISION = {"s": "lapack_d", "c": "lapack_z"}


def load_unsharded(source: Source) -> ir.Operation:
    """Returns a copy of a module for one device, whose `@main` has the signature of its step.

    Raises:
        CannotRunError: If the module has a manual region, which means nothing on one device.
    """
    code = exports.module_of(source, _NAME) if isinstance(source, Exported) else source
    module = load_module(code, _NAME)
    entry = find_entry(module, _NAME)
    ops = OpIndex(module)
    flatten_tuples(ops, entry)
    exports.pick_first_platform(ops, entry)
    if isinstance(source, Exported):
        exports.restore_unused_arguments(entry, source)

    shardy.normalize(ops)
    annotations = {name for name in ops.names() if name.startswith("sdy.")}
    if "sdy.manual_computation" in annotations:
        raise CannotRunError("a shard_map does not run on one device")
    rewrites = dict.fromkeys(annotations, _rewrite_annotation)
    ops.rewrite(rewrites | {"stablehlo.custom_call": _rewrite_placement})
    for op in ops.find():
        for name in _HINTS:
            if name in op.attributes:
                del op.attributes[name]
    return module


def _rewrite_annotation(op: ir.Operation) -> Values:
    return forward_operands(op) if op.results else []


def _rewrite_placement(call: ir.Operation) -> Values | None:
    is_placement = custom_calls.target_of(call) in custom_calls.PLACEMENTS
    return [call.operands[0]] if is_placement else None


def float_types(module: ir.Operation) -> set[ir.Type]:
    """Returns the float and complex types of the elements that a module computes."""
    types = {type_ for op in find_ops(module) for type_ in op.results.types}
    elements = {each.element_type for each in types if isinstance(each, ir.RankedTensorType)}
    return {each for each in elements if isinstance(each, ir.FloatType | ir.ComplexType)}


def widen(module: ir.Operation) -> None:
    """Makes every float an `f64`, and every complex number a pair of them.

    Constants, random bits and other bitcasts keep the values that they had.
    """
    widened = cache(_widened)
    ops = find_ops(module)
    bitwise = {op: [each.type for each in op.operands] for op in ops if op.name in _BITWISE_OPS}
    for op in ops:
        values: list[Value] = [] if op in bitwise else list(op.results)
        values += [argument for block in blocks_of(op) for argument in block.arguments]
        for value in values:
            value.set_type(widened(value.type))
        if op.name == "func.func":
            signature = ir.TypeAttr(op.attributes["function_type"]).value
            op.attributes["function_type"] = ir.TypeAttr.get(widened(signature))
        elif op.name == "stablehlo.custom_call":
            target = _SINGLE_PRECISION_ROUTINE.sub(
                lambda match: _DOUBLE_PRECISION[match[1]], custom_calls.target_of(op)
            )
            op.attributes["call_target_name"] = ir.StringAttr.get(target)

    for op in bitwise:
        if (wide_type := widened(op.result.type)) != op.result.type:
            with ir.InsertionPoint.after(op), op.location:
                conversion = build.create("stablehlo.convert", [op.result], [wide_type])
            op.result.replace_all_uses_except(conversion.result, conversion)
    for op, types in bitwise.items():
        with ir.InsertionPoint(op), op.location:
            for position, type_ in enumerate(types):
                element = ir.RankedTensorType(type_).element_type
                op.operands[position] = build.convert(op.operands[position], element)


def _widened(type_: ir.Type) -> ir.Type:
    if isinstance(type_, ir.FloatType):
        return ir.F64Type.get()
    if isinstance(type_, ir.ComplexType):
        return ir.ComplexType.get(ir.F64Type.get())
    if isinstance(type_, ir.RankedTensorType):
        return build.tensor_type(type_.shape, _widened(type_.element_type))
    if isinstance(type_, ir.TupleType):
        parts = map(type_.get_type, range(type_.num_types))
        return ir.TupleType.get_tuple([*map(_widened, parts)])
    if isinstance(type_, ir.FunctionType):
        return ir.FunctionType.get([*map(_widened, type_.inputs)], [*map(_widened, type_.results)])
    return type_
