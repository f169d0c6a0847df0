"""Seeded random programs of `linalg`, `tensor` and `scf` ops, against the stock `mlir-runner`.

Results must be equal. Integers wrap around, and floats hold infinities, NaN, or whole numbers with
a known bound, under which sums are exact in any order. No op shows the sign of a zero.
"""

from .compare import check
from .generate import FAMILIES

__all__ = ["FAMILIES", "check"]
