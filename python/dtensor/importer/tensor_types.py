"""The tensor types that a program may use, in MLIR's terms and in NumPy's."""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from jaxlib.mlir import ir

from dtensor.importer.rewriting import Value

DTYPES: dict[str, np.dtype[Any]] = {
    "i1": np.dtype(np.bool_),
    **{f"i{width}": np.dtype(f"int{width}") for width in (8, 16, 32, 64)},
    **{f"ui{width}": np.dtype(f"uint{width}") for width in (8, 16, 32, 64)},
    **{f"f{width}": np.dtype(f"float{width}") for width in (16, 32, 64)},
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "complex<f32>": np.dtype(np.complex64),
    "complex<f64>": np.dtype(np.complex128),
}


@dataclass(frozen=True)
class TensorType:
    """The global shape and the element type of an argument or result."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]


def dtype_of(element_type: ir.Type) -> np.dtype[Any]:
    """Returns NumPy's name for a supported element type."""
    return DTYPES[str(element_type)]


def shape_of(value: Value) -> list[int]:
    """Returns the shape of a tensor."""
    return ir.RankedTensorType(value.type).shape


def element_of(value: Value) -> ir.Type:
    """Returns the element type of a tensor."""
    return ir.RankedTensorType(value.type).element_type


def integer_type(width: int) -> ir.Type:
    """Returns the integer type that StableHLO reads as signed, or as boolean at width 1."""
    return ir.IntegerType.get_signless(width)


def is_unsigned(element_type: ir.Type) -> bool:
    """Tells whether this is an unsigned integer type."""
    return isinstance(element_type, ir.IntegerType) and element_type.is_unsigned


def is_bool(element_type: ir.Type) -> bool:
    """Tells whether this is the boolean type."""
    return isinstance(element_type, ir.IntegerType) and element_type.width == 1


def is_integer(element_type: ir.Type) -> bool:
    """Tells whether this is a signed or unsigned integer type, and not the boolean type."""
    return isinstance(element_type, ir.IntegerType) and element_type.width > 1
