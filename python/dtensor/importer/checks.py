"""Refuses what cannot be imported, by name and source line."""

import math

from jaxlib.mlir import ir

from dtensor.compiler import limits
from dtensor.importer import custom_calls
from dtensor.importer.locations import error_at
from dtensor.importer.rewriting import OpIndex, blocks_of
from dtensor.importer.tensor_types import DTYPES

_OUTPUT_DIALECTS = frozenset(
    {"arith", "complex", "dtensor", "func", "linalg", "math", "scf", "tensor"}
)
_DYNAMIC = "shapes must be static"


def refuse_shape_assertions(ops: OpIndex) -> None:
    """Refuses the checks that an export with symbolic shapes starts with."""
    for op in ops.find({"stablehlo.custom_call"}):
        if custom_calls.target_of(op) == "shape_assertion":
            raise error_at(op, f"cannot import the custom call 'shape_assertion': {_DYNAMIC}")


def checked_tensor_types(ops: OpIndex) -> set[ir.RankedTensorType]:
    """Returns the types of all values, and refuses any that is not a supported tensor type."""
    first_users: dict[ir.Type, ir.Operation] = {}
    for op in ops.find():
        types = op.results.types
        if op.regions:
            types += [type_ for block in blocks_of(op) for type_ in block.arguments.types]
        for type_ in types:
            first_users.setdefault(type_, op)
    for type_, op in first_users.items():
        if reason := _objection_to(type_):
            raise error_at(op, f"cannot import '{op.name}' with a value of type {type_}: {reason}")
    return {ir.RankedTensorType(type_) for type_ in first_users}


def refuse_leftover_ops(ops: OpIndex) -> None:
    """Refuses the first op that no stage has translated."""
    foreign = {name for name in ops.names() if name.partition(".")[0] not in _OUTPUT_DIALECTS}
    for op in ops.find(foreign - {ops.root.name}):
        culprit = op.parent if op.name == "stablehlo.return" and op.parent else op
        raise error_at(culprit, f"cannot import '{culprit.name}'")


def _objection_to(type_: ir.Type) -> str | None:
    if not isinstance(type_, ir.ShapedType):
        return "only tensors are supported"
    if not isinstance(type_, ir.RankedTensorType) or not type_.has_static_shape:
        return _DYNAMIC
    if str(type_.element_type) not in DTYPES:
        return f"the element type must be one of {', '.join(DTYPES)}"
    most = limits().tensor_bytes
    if math.prod(type_.shape) * DTYPES[str(type_.element_type)].itemsize > most:
        return f"a tensor may have at most {most} bytes"
    if type_.encoding is not None:
        return "tensor encodings are not supported"
    return None
