"""Partitions JAX and StableHLO programs over a mesh of devices, and runs them.

>>> step = dtensor.jit(fn, mesh={"data": 2, "model": 4}, in_shardings=specs)
>>> print(step.plan(*args))
>>> out = step(*args)
"""

# The importer comes first, since it checks the version of JAX.
from dtensor import importer, jax  # noqa: F401
from dtensor.array import Array
from dtensor.backend import process_count, process_index
from dtensor.collective import Collective, Part
from dtensor.copying import copy_to_mesh
from dtensor.diagnostics import CompileWarning, GatherWarning
from dtensor.drawing import draw
from dtensor.errors import Error
from dtensor.layout import Layout
from dtensor.machine import Machine
from dtensor.mesh import Mesh
from dtensor.plan import Plan
from dtensor.stablehlo import from_stablehlo
from dtensor.step import DeviceStats, Step
from dtensor.tracing import jit

__all__ = [
    "Array",
    "Collective",
    "CompileWarning",
    "DeviceStats",
    "Error",
    "GatherWarning",
    "Layout",
    "Machine",
    "Mesh",
    "Part",
    "Plan",
    "Step",
    "copy_to_mesh",
    "draw",
    "from_stablehlo",
    "jit",
    "process_count",
    "process_index",
]
