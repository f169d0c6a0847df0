"""Seeded random programs, partitioned and compared with unsharded JAX on every device.

A case is a few lines of Python source, so a failure prints as a script that runs by itself. A seed
fixes a mesh, some cases of one op and some chains of ops. `python -m differential` runs many.
"""
