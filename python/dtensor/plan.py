"""What a partitioned program will communicate, compute and hold."""

from __future__ import annotations

import json
from collections import defaultdict
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING

from dtensor.diagnostics import CompileWarning, warnings_among

if TYPE_CHECKING:
    from dtensor import _native


@dataclass(frozen=True)
class Collective:
    """One communication op of the per-device program."""

    kind: str
    """The op, such as `all_reduce`."""
    reduction: str
    """`sum`, `max` and so on, or empty for an op that only moves data."""
    axes: str
    """The mesh axes that it runs along, such as `[y]`."""
    group_size: int
    """The number of devices in each group."""
    type: str
    """The MLIR type of what it moves."""
    bytes: int
    """What one device sends in one execution."""
    times: int
    """Its executions in one call: the product of the trip counts of the loops around it."""
    times_known: bool
    """Whether all those trip counts are known before the run."""
    location: str
    """The source line that it comes from."""

    @property
    def bytes_sent(self) -> int:
        """What one device sends for this op in one call."""
        return self.bytes * self.times


class Plan:
    """A partitioned program and its costs, all per device and per call."""

    def __init__(self, program: _native.Program) -> None:
        self._program = program
        report = json.loads(program.report())

        self.bytes_sent: int = report["bytes_sent"]
        """What a device sends if collectives run over rings, with loops counted once a trip."""
        self.flops: int = report["flops"]
        """The work in matrix products and convolutions, two for each multiply-add."""
        self.collectives: list[Collective] = [
            Collective(**{field.name: entry[field.name] for field in fields(Collective)})
            for entry in report["collectives"]
        ]
        """The communication ops, in program order."""
        self.warnings: list[CompileWarning] = warnings_among(program.remarks())
        """What the compiler warned of, such as an operand that an op has to gather."""

    @cached_property
    def global_mlir(self) -> str:
        """The program before partitioning."""
        return self._program.global_mlir()

    @cached_property
    def local_mlir(self) -> str:
        """The program of one device."""
        return self._program.local_mlir()

    @cached_property
    def peak_memory(self) -> int:
        """The most bytes that a device holds. The first use plans the buffers, so is slower."""
        return self._program.peak_memory()

    @cached_property
    def remarks(self) -> list[str]:
        """What the passes did and could not do. Ask for them with the option `remarks`."""
        return self._program.remarks()

    def __repr__(self) -> str:
        counts = f"{len(self.collectives)} collectives, bytes_sent={self.bytes_sent}"
        return f"<dtensor.Plan: {counts}, flops={self.flops}>"

    def __str__(self) -> str:
        totals = f"Each device sends {self.bytes_sent:,} bytes and does {self.flops:,} flops a call"
        if not self.collectives:
            return "\n".join([f"{totals}, with no collectives.", *map(str, self.warnings)])
        if any(op.kind == "send" for op in self.collectives):
            totals += ", at most. The meshes together run"
        return "\n".join([f"{totals}:", *_summary(self.collectives), *map(str, self.warnings)])


def _summary(collectives: list[Collective]) -> list[str]:
    """Returns a table with a row for each kind of op and set of axes, the costliest first."""
    groups = defaultdict(list)
    for op in collectives:
        groups[f"{op.kind} {op.reduction}".strip(), op.axes].append(op)

    def sent(ops: list[Collective]) -> int:
        return sum(op.bytes_sent for op in ops)

    rows = [("collective", "axes", "runs", "bytes")]
    for (name, axes), ops in sorted(groups.items(), key=lambda group: -sent(group[1])):
        mark = "" if all(op.times_known for op in ops) else "~"
        rows.append((name, axes, f"{mark}{sum(op.times for op in ops):,}", f"{mark}{sent(ops):,}"))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  {:<{w[0]}}  {:<{w[1]}}  {:>{w[2]}}  {:>{w[3]}}".format(*r, w=widths) for r in rows]
