"""The figures that a workload's plan is held to, at `paper` size."""

import csv
from collections.abc import Mapping
from pathlib import Path

_FOLDER = Path(__file__).resolve().parents[1] / "workloads"


def _read(*tables: str) -> dict[str, dict[str, int]]:
    joined: dict[str, dict[str, int]] = {}
    for table in tables:
        for row in csv.DictReader((_FOLDER / table).read_text().splitlines(), delimiter="\t"):
            figures = joined.setdefault(row.pop("workload"), {})
            figures |= {column: int(cell) for column, cell in row.items()}
    return joined


TARGETS = _read("targets.tsv", "h100.tsv")
"""For each workload, the columns of its rows in both tables."""


def verdict(targets: Mapping[str, bool]) -> str:
    """Returns a table's cell for named targets, given whether each is met."""
    missed = [name for name, met in targets.items() if not met]
    return f"MISSES {', '.join(missed)}" if missed else "met"
