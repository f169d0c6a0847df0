"""Decides which ops and custom calls stay kernels of XLA's, and wraps those as opaque ops."""

import math

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from dtensor.importer import build, custom_calls, decompositions, opaque
from dtensor.importer.attributes import mesh_axes
from dtensor.importer.rewriting import (
    OpIndex,
    Value,
    Values,
    integers_attribute,
)
from dtensor.importer.tensor_types import element_of, shape_of
from dtensor.importer.tokens import JOINS, is_token, remove_tokens
from dtensor.importer.tuples import flatten_tuples

_CALL = "stablehlo.custom_call"
_CANDIDATES = frozenset({_CALL, *opaque.EFFECTS, *decompositions.OPS})


def wrap_kernels(ops: OpIndex, entry: ir.Operation, *, for_xla: bool, mesh: str | None) -> None:
    """Makes opaque whatever has no translation, and with `for_xla` what XLA has a kernel for.

    Args:
        ops: Those of the module.
        entry: Its function, whose calls have been inlined.
        for_xla: Whether XLA is to run the program.
        mesh: The text of the mesh that will run it, if that is known.
    """
    if for_xla and mesh is not None:
        devices = math.prod(mesh_axes(mesh).values())
        ops.rewrite({"stablehlo.fft": lambda op: _split_fft(op, devices)})
    kernels = [op for op in ops.find(_CANDIDATES) if _stays_a_kernel(op, for_xla)]
    signature = ir.FunctionType(ir.TypeAttr(entry.attributes["function_type"]).value)
    for op in kernels:
        ops.apply(op, opaque.wrap)
    if kernels:
        flatten_tuples(ops, entry)
    if kernels or ops.find(JOINS) or any(map(is_token, (*signature.inputs, *signature.results))):
        remove_tokens(entry)
        ops.invalidate()


def _stays_a_kernel(op: ir.Operation, for_xla: bool) -> bool:
    if op.name == _CALL and custom_calls.target_of(op) in custom_calls.TARGETS:
        return False
    return not decompositions.has_decomposition(op) or (
        for_xla and decompositions.is_better_as_kernel(op)
    )


def _split_fft(op: ir.Operation, devices: int) -> Values | None:
    """Transforms one dim at a time if the batch is too small to split.

    The other dims are then a batch, so that the devices trade blocks between the transforms and
    none holds the whole array.
    """
    lengths = integers_attribute(op, "fft_length")
    value: Value = op.operands[0]
    rank = len(shape_of(value))
    if len(lengths) == 1 or math.prod(shape_of(value)[: rank - len(lengths)]) % devices == 0:
        return None
    kind = stablehlo.FftTypeAttr(op.attributes["fft_type"]).value

    def transform(tensor: Value, kind: str, length: int, result_type: ir.Type) -> Value:
        fft_type, fft_length = stablehlo.FftTypeAttr.get(kind), build.i64_array([length])
        return build.value(op.name, [tensor], result_type, fft_type=fft_type, fft_length=fft_length)

    # Only the last dim may be real, so that comes first, or last in an inverse.
    if kind != "IRFFT":
        shape = [*shape_of(value)[:-1], shape_of(op.result)[-1]]
        value = transform(value, kind, lengths[-1], build.tensor_type(shape, element_of(op.result)))
    for dim, length in enumerate(lengths[:-1], rank - len(lengths)):
        swap = [*range(dim), rank - 1, *range(dim + 1, rank - 1), dim]
        value = build.transpose(value, swap)
        value = transform(value, kind.replace("R", ""), length, value.type)
        value = build.transpose(value, swap)
    return [transform(value, kind, lengths[-1], op.result.type) if kind == "IRFFT" else value]
