"""Ops that have no counterpart in linalg, written in JAX in terms of ops that have one.

No function here mixes batch dims with each other or with other dims, so they can stay split.
"""
