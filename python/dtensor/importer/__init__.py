"""Imports StableHLO as a global dtensor program."""

from dtensor.importer import jax_version  # noqa: F401  # First, since it checks what the rest need.
from dtensor.importer.pipeline import ImportedProgram, import_stablehlo
from dtensor.importer.tensor_types import TensorType

__all__ = ["ImportedProgram", "TensorType", "import_stablehlo"]
