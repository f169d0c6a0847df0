"""Seeded random programs, partitioned and compared with a reference that shares no code with us.

There are two generators. This package writes JAX, for unsharded JAX to judge, and `linalg` writes
MLIR, for the stock `mlir-runner`. A case is a few lines of source, so a failure can be reduced, and
saved as a file that runs by itself. `./dev fuzz programs` runs many.
"""
