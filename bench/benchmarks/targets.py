"""The figures that a workload's plan is held to, at `paper` size."""

import csv
from pathlib import Path

_TABLE = Path(__file__).resolve().parents[1] / "workloads" / "targets.tsv"

TARGETS: dict[str, dict[str, int]] = {
    row["workload"]: {column: int(cell) for column, cell in row.items() if column != "workload"}
    for row in csv.DictReader(_TABLE.read_text().splitlines(), delimiter="\t")
}
"""For each workload, the columns of its row."""
