"""What each collective optimisation is worth, in bytes, collectives and step time."""

from collections.abc import Sequence

from workloads import build
from workloads.expert import expert_bytes
from workloads.partitioned import partitioned

from .running import DEVICES, bench_workload, dtensor_loop, interleaved_times, milliseconds
from .table import print_table

WORKLOADS = ("gpt_dp", "gpt_accum", "gpt_zero1")
PASSES = ("sum_reordering", "lazy_loop_reduce", "reduce_scatter_fusion", "combine", "cleanup")
VARIANTS: dict[str, dict[str, bool]] = {
    "all on": {},
    **{f"{name} off": {name: False} for name in PASSES},
    "all off": dict.fromkeys(PASSES, False),
}


def run(names: Sequence[str]) -> None:
    """Prints a table for each of the named workloads."""
    for name in names:
        _report(name)


def _report(name: str) -> None:
    paper, bench = build(name, "paper"), bench_workload(name)
    expert, args = expert_bytes(paper), bench.make_args(0)
    loops = [dtensor_loop(bench, args, **options) for options in VARIANTS.values()]
    rows = []
    for (variant, options), times in zip(VARIANTS.items(), interleaved_times(loops), strict=True):
        plan = partitioned(paper, **options).plan(*paper.abstract_args)
        propagated = partitioned(paper, solve=False, **options).plan(*paper.abstract_args)
        rows.append(
            {
                "passes": variant,
                "bytes sent": f"{plan.bytes_sent:,}",
                "over expert's": f"{plan.bytes_sent / expert:.3f}",
                "the same, solve=false": f"{propagated.bytes_sent / expert:.3f}",
                "collectives run": f"{sum(op.times for op in plan.collectives):,}",
                "step ms": milliseconds(times),
            }
        )
    title = (
        f"{name}: traffic of one device at `paper` size, where the expert sends {expert:,} bytes;\n"
        f"step time at `bench` size on {DEVICES} devices, as median (quartiles)"
    )
    print_table(title, rows)
