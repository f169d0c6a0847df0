"""Partitions JAX and StableHLO programs over a mesh of devices, and runs them.

>>> step = dtensor.jit(fn, mesh={"data": 2, "model": 4}, in_shardings=specs)
>>> print(step.plan(*args))
>>> out = step(*args)
"""

from dtensor.array import Array
from dtensor.errors import Error
from dtensor.plan import Collective, Plan
from dtensor.stablehlo import from_stablehlo
from dtensor.step import Step
from dtensor.tracing import jit

__all__ = ["Array", "Collective", "Error", "Plan", "Step", "from_stablehlo", "jit"]
