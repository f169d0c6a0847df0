"""The text of `docs/reference/ops.md`."""

from pathlib import Path

from .measure import DEVICES, imported, traffic
from .samples import FAMILIES

PAGE = Path(__file__).parents[3] / "docs" / "reference" / "ops.md"
COMMAND = "PYTHONPATH=test/python ./dev python -m op_table"
INTRODUCTION = f"""# StableHLO ops

This page lists every op of StableHLO, whether dtensor [imports](import.md) it, and which of its
dims can stay split. The tests measure it, and fail if it is out of date. To rewrite it, run:

```sh
{COMMAND}
```

Each row is [one sample](../../test/python/op_table/samples.py) of an op. Each dim in turn is split
over {DEVICES} devices, in all the operands and results that have it, and the plan decides its
column. Other attributes and sizes may need other collectives. An op that is imported as
[opaque](import.md#opaque-ops) runs only under XLA, and is split as its own rule says.

| Column | The plan has |
|---|---|
| Split, no traffic | No collective |
| Split, with an exchange | The collectives named, and nothing that counts as a gather |
| Gathered | An all-gather of a whole operand, or a warning of one |
"""
HEADER = [
    "| Op | Imported | Split, no traffic | Split, with an exchange | Gathered |",
    "|---|---|---|---|---|",
]


def _row(sample):
    name = f"`{sample.op}`" + (f", {sample.variant}" if sample.variant else "")
    program = imported(sample.module())
    if program is None:
        where = "in a manual region" if imported(sample.in_a_manual_region()) else "no"
        return f"| {name} | {where} | | | |"
    if "dtensor.opaque" in program:
        return f"| {name} | opaque | | | |"
    free, exchanged, gathered = [], [], []
    for dim in sample.dims:
        collectives, gathers, warns = traffic(sample, dim)
        if gathers or warns:
            gathered.append(dim)
        elif collectives:
            exchanged.append(f"{dim} ({', '.join(f'`{kind}`' for kind in collectives)})")
        else:
            free.append(dim)
    cells = [name, "yes", *map(", ".join, (free, exchanged, gathered))]
    return "".join(f"| {cell} " if cell else "| " for cell in cells) + "|"


def render():
    lines = [INTRODUCTION]
    for title, samples in FAMILIES.items():
        rows = map(_row, sorted(samples, key=lambda sample: sample.op))
        lines += [f"## {title}", "", *HEADER, *rows, ""]
    return "\n".join(lines)
