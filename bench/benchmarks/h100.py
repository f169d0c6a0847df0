"""Our plans and XLA's own at `paper` size, both compiled by XLA for H100s that need not exist.

Every figure is for one device and one call, and is read from the compiler's final HLO or its buffer
assignment. Nothing runs. `workloads.h100` counts bytes sent and memory, and `kernels` the rest.
"""

import sys
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import jax

from workloads import build, h100, hlo
from workloads.partitioned import through_xla

from . import gpu_compiler, kernels
from .isolation import isolated
from .table import Row, print_table
from .targets import TARGETS, verdict

PLAN_TOLERANCE = 0.02
"""How far the bytes in the final HLO may be from the plan's, either way."""
MOST_BYTES, MOST_PEAK = 1.02, 1.15
"""The largest allowed ratios to h100.tsv."""


class Counts(NamedTuple):
    """The costs of a compiled program."""

    bytes_sent: int
    peak_bytes: int
    collectives: int
    kernels: int
    bytes_accessed: int


class Comparison(NamedTuple):
    """What our plan says that it sends and holds, and the costs of both programs."""

    planned_bytes: int
    planned_peak: int
    ours: Counts
    theirs: Counts


def run(names: Sequence[str], dump: Path | None = None) -> None:
    """Prints the costs of the named workloads, and writes both HLO texts in the folder `dump`."""
    if dump is not None:
        dump.mkdir(parents=True, exist_ok=True)
    folder = gpu_compiler.install()
    rows, failed = [], []
    for name in names:
        print(f"compiling {name}", file=sys.stderr, flush=True)
        with isolated("spawn", _compare, name, dump, packages=folder) as result:
            comparison = result()
        if comparison is None:
            failed.append(name)
        else:
            rows.append(_row(name, comparison))
    if rows:
        title = (
            "XLA's counts for one H100 at `paper` size; nothing ran on a GPU.\n"
            "The table is h100.tsv, and a pair is dtensor / XLA's own plan (ratio)"
        )
        print_table(title, rows)
    if failed:
        sys.exit(f"FAILED to compile or count {', '.join(failed)}")


def _compare(name: str, dump: Path | None) -> Iterator[Comparison | None]:
    """Yields the comparison, or None after printing why there is none."""

    def count(side: str, compiled: jax.stages.Compiled) -> Counts:
        text = compiled.as_text()
        if dump is not None:
            (dump / f"{name}.{side}.hlo").write_text(text)
        costs = h100.costs(compiled)
        columns = ("h100_bytes", "h100_peak_bytes", "h100_collectives")
        return Counts(*(costs[column] for column in columns), *kernels.count(hlo.parse(text)))

    try:
        w = build(name, "paper")
        step = through_xla(w, h100.mesh(w.mesh_shape, w.mesh_axes))
        ours = count("dtensor", step.lower(*w.abstract_args).compile())
        theirs = count("xla", h100.compiled(w))
        plan = step.plan(*w.abstract_args)
        yield Comparison(plan.bytes_sent, plan.peak_memory, ours, theirs)
    except Exception:
        traceback.print_exc()
        yield None


def _row(name: str, comparison: Comparison) -> Row:
    planned, planned_peak, ours, theirs = comparison
    table_bytes, table_peak = TARGETS[name]["h100_bytes"], TARGETS[name]["h100_peak_bytes"]
    targets = {
        "plan": abs(ours.bytes_sent - planned) <= PLAN_TOLERANCE * planned,
        "bytes": ours.bytes_sent <= MOST_BYTES * table_bytes,
        "peak": ours.peak_bytes <= MOST_PEAK * table_peak,
    }
    if (theirs.bytes_sent, theirs.peak_bytes) != (table_bytes, table_peak):
        print(
            f"h100.tsv is out of date: on {name}, XLA's own plan now sends {theirs.bytes_sent:,} "
            f"bytes and holds {theirs.peak_bytes:,}"
        )
    return {
        "workload": name,
        "bytes sent": f"{ours.bytes_sent:,}",
        "over the plan's": f"{ours.bytes_sent / planned:.3f}",
        "over the table's": f"{ours.bytes_sent / table_bytes:#.3g}",
        "peak over the table's": f"{ours.peak_bytes / table_peak:.3f}",
        "peak in GB, predicted / XLA's": _pair(planned_peak / 1e9, ours.peak_bytes / 1e9, ".1f"),
        "collectives": _pair(ours.collectives, theirs.collectives, ","),
        "kernels": _pair(ours.kernels, theirs.kernels, ","),
        "GB accessed": _pair(ours.bytes_accessed / 1e9, theirs.bytes_accessed / 1e9, ",.1f"),
        "targets": verdict(targets),
    }


def _pair(ours: float, theirs: float, style: str) -> str:
    return f"{ours:{style}} / {theirs:{style}} ({ours / theirs:.2f})"
