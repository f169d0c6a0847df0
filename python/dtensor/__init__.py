"""Partitions JAX and StableHLO programs over a mesh of devices, and runs them.

>>> step = dtensor.jit(fn, mesh={"data": 2, "model": 4}, in_shardings=specs)
>>> print(step.plan(*args))
>>> out = step(*args)
"""

# The importer comes first, since it checks the version of JAX.
from dtensor import importer, jax  # noqa: F401
from dtensor.copying import copy_to_mesh
from dtensor.diagnostics import CompileWarning, GatherWarning, PlacementWarning
from dtensor.errors import Error
from dtensor.layout import Layout
from dtensor.machine import Machine
from dtensor.mesh import Mesh
from dtensor.native.array import Array
from dtensor.native.backend import process_count, process_index
from dtensor.native.stablehlo import from_stablehlo
from dtensor.native.step import DeviceStats, Step
from dtensor.native.tracing import jit
from dtensor.report.annotations import AnnotationCost
from dtensor.report.collective import Collective, Part
from dtensor.report.drawing import draw
from dtensor.report.plan import Plan
from dtensor.report.time import Time
from dtensor.searching.function import search
from dtensor.searching.strategy import Strategies, Strategy

__all__ = [
    "AnnotationCost",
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
    "PlacementWarning",
    "Plan",
    "Step",
    "Strategies",
    "Strategy",
    "Time",
    "copy_to_mesh",
    "draw",
    "from_stablehlo",
    "jit",
    "process_count",
    "process_index",
    "search",
]

# Pickles, reprs and tracebacks then use the public names, which outlast a move between modules.
for _name in __all__:
    globals()[_name].__module__ = __name__
