"""Measures JAX, Shardy and XLA's SPMD partitioner on the workloads. See README.md."""

import argparse
import json
import os
import runpy
import sys
from collections import Counter
from pathlib import Path
from typing import Any

_DEVICES = "--xla_force_host_platform_device_count=8"
os.environ["XLA_FLAGS"] = f"{_DEVICES} {os.environ.get('XLA_FLAGS', '')}"
os.environ["JAX_PLATFORMS"] = "cpu"
sys.path[0] = str(Path(__file__).resolve().parent.parent)  # import this directory as a package

from workloads import REGISTRY, Builder, Workload, h100, measure  # noqa: E402

MODES = {  # measurement, default size, default number of devices
    "traffic": (measure.traffic, "paper", 8),
    "h100": (h100.traffic, "paper", 8),
    "verify": (measure.verify, "tiny", 8),
    "time": (measure.step_time, "bench", 2),
    "compile": (measure.compile_time, "paper", 8),
    "ops": (measure.ops, "paper", 8),
}
TABLES = {  # the columns that --tsv writes
    "traffic": "xla_bytes xla_fair_bytes xla_collectives expert_bytes matrix_flops peak_bytes",
    "h100": "h100_bytes h100_collectives h100_peak_bytes",
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=MODES)
    parser.add_argument("names", nargs="*", help="workloads (default: all)")
    parser.add_argument("--size", choices=("tiny", "bench", "paper"))
    parser.add_argument("--layers", type=int)
    meshes = parser.add_mutually_exclusive_group()
    meshes.add_argument("--devices", type=int, choices=(2, 8), help="2 is a 2 or 2x1 mesh")
    meshes.add_argument("--mesh", type=int, nargs="+", metavar="N", help="size of each mesh axis")
    parser.add_argument("--json", type=Path, help="also write every field to this file")
    parser.add_argument("--tsv", type=Path, help="traffic and h100 modes: also write the table")
    parser.add_argument("--registry", type=Path, help="a Python file with a REGISTRY of its own")
    return parser


def _build(builder: Builder, options: argparse.Namespace) -> Workload:
    mesh_shape = options.mesh
    if mesh_shape is None and options.devices == 2:
        mesh_shape = (2,) + (1,) * (len(builder("tiny").mesh_axes) - 1)
    return builder(options.size, options.layers, mesh_shape)


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(f"{key}={count}" for key, count in sorted(value.items()))
    if isinstance(value, float):
        return f"{value:.3g}"
    return "-" if value is None else str(value)


def _print_table(rows: list[measure.Row]) -> None:
    columns = [c for c in rows[0] if c not in ("size", "bytes_by_kind")]
    cells = [columns] + [[_cell(row[c]) for c in columns] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        print(
            "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip()
        )


def _histogram(rows: list[measure.Row]) -> list[measure.Row]:
    total = sum((Counter(row["ops"]) for row in rows), Counter())
    return [
        {"op": op, "count": count, "workloads": sum(op in row["ops"] for row in rows)}
        for op, count in total.most_common()
    ]


def main() -> int:
    parser = _parser()
    options = parser.parse_intermixed_args()
    measurement, size, devices = MODES[options.mode]
    options.size, options.devices = options.size or size, options.devices or devices
    registry = runpy.run_path(str(options.registry))["REGISTRY"] if options.registry else REGISTRY
    if unknown := set(options.names) - set(registry):
        parser.error(f"unknown workloads {sorted(unknown)}; choose from {list(registry)}")
    if options.size == "paper" and options.mode in ("verify", "time"):
        parser.error("the paper size can be compiled but not run")
    if options.tsv and options.mode not in TABLES:
        parser.error("--tsv needs the traffic or the h100 mode")

    rows = []
    for name in options.names or registry:
        print(name, file=sys.stderr, flush=True)
        w = _build(registry[name], options)
        mesh = "x".join(map(str, w.mesh_shape))
        header = {"workload": name, "size": options.size, "mesh": mesh, "layers": w.config.layers}
        rows.append(header | measurement(w))

    _print_table(_histogram(rows) if options.mode == "ops" else rows)
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1) + "\n")
    if options.tsv:
        columns = ["workload", *TABLES[options.mode].split()]
        lines = [columns] + [[_cell(row[c]) for c in columns] for row in rows]
        options.tsv.write_text("".join("\t".join(line) + "\n" for line in lines))
    return 0 if all(row.get("ok", True) for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
