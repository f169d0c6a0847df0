"""What the plans cost at `paper` size, beside XLA's plans and the targets."""

from collections.abc import Sequence
from typing import Any

import dtensor
from workloads import build
from workloads.partitioned import partitioned

from .arena import arena_peak
from .table import Row, print_table
from .targets import TARGETS, verdict
from .xla import baseline

LIMITED, LIMITED_LAYERS = "gpt_fsdp", 32
LIMIT_SHARES = (0.97, 0.93)
"""The memory limits to try, as shares of the default plan's peak."""
ALLOWED = {"expert_bytes": 1.02, "matrix_flops": 1.02, "peak_bytes": 1.25}


def run(names: Sequence[str], layers: int = LIMITED_LAYERS) -> None:
    """Prints the costs of the named workloads, and of `LIMITED` under memory limits."""
    title = (
        "Costs of one device at `paper` size; ratios are to the columns of targets.tsv.\n"
        "XLA's bytes are those of its CPU plan, its fair count, and its plan for H100s (h100.tsv)"
    )
    print_table(title, [_compare(xla) for xla in baseline("traffic", *names)])
    if LIMITED in names:
        print_table(f"{LIMITED} with {layers} layers under a memory limit", _limited(layers))


def _compare(xla: dict[str, Any]) -> Row:
    w, target = build(xla["workload"], "paper"), TARGETS[xla["workload"]]
    plan = partitioned(w).plan(*w.abstract_args)
    propagated = partitioned(w, solve=False).plan(*w.abstract_args)
    costs = dict(zip(ALLOWED, (plan.bytes_sent, plan.flops, plan.peak_memory), strict=True))
    met = {name: cost <= ALLOWED[name] * target[name] for name, cost in costs.items()}
    xla_bytes = xla["xla_bytes"], xla["xla_fair_bytes"], target["h100_bytes"]
    return {
        "workload": w.name,
        "bytes sent": f"{plan.bytes_sent:,}",
        "bytes": _ratio(plan.bytes_sent, target["expert_bytes"]),
        "XLA's bytes": " / ".join(_ratio(sent, target["expert_bytes"]) for sent in xla_bytes),
        "flops": _ratio(plan.flops, target["matrix_flops"]),
        "XLA's flops": _ratio(xla["matrix_flops"], target["matrix_flops"]),
        "peak": _ratio(plan.peak_memory, target["peak_bytes"]),
        "XLA's peak": _ratio(xla["peak_bytes"], target["peak_bytes"]),
        "peak over the arena's": _ratio(plan.peak_memory, arena_peak(plan)),
        "over that of solve=false": _ratio(plan.peak_memory, propagated.peak_memory),
        "targets": verdict(met),
    }


def _limited(layers: int) -> list[Row]:
    w = build(LIMITED, "paper", layers)
    free = partitioned(w).plan(*w.abstract_args)
    rows = []
    for limit in (None, *(int(share * free.peak_memory) for share in LIMIT_SHARES)):
        row = {"limit": "none" if limit is None else f"{limit:,}"}
        try:
            plan = partitioned(w, memory_limit=limit).plan(*w.abstract_args) if limit else free
        except dtensor.Error as error:
            print(str(error).splitlines()[0])
            rows.append(row | {"peak memory": "no plan", "bytes sent": "-", "gathered": "-"})
            continue
        gathered = sum(op.bytes_sent for op in plan.collectives if op.kind == "all_gather")
        rows.append(
            row
            | {
                "peak memory": f"{plan.peak_memory:,}",
                "bytes sent": f"{plan.bytes_sent:,}",
                "gathered": f"{gathered:,}",
            }
        )
    return rows


def _ratio(cost: int, target: int) -> str:
    return f"{cost / target:.2f}" if target else "-"
