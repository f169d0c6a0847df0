"""Measures what dtensor does with each StableHLO op, and writes `docs/reference/ops.md`."""
