"""How the time of the collective passes grows with the length of the program."""

import re
import subprocess
import sys
from pathlib import Path

from .table import Row, print_table

OPT = Path(__file__).resolve().parents[2] / "build" / "bin" / "dtensor-opt"
PASSES = ("--dtensor-allreduce-sum-optimization", "--dtensor-allreduce-combine-optimization")
PEERS = ("--cse", "--canonicalize")
"""Linear passes of upstream MLIR, whose ratios show what the machine's caches add."""
SHORT, LONG = 10_000, 100_000
REPEATS = 3

_TYPE = "tensor<8xf32>"
_TIMING_FLAGS = ("--mlir-timing", "--mlir-disable-threading", "--verify-each=false")
_TIMING_ROW = re.compile(r"^ *([\d.]+) \( *[\d.]+%\)  (\S.*)$", re.MULTILINE)  # Top level only.
_NOT_PASSES = ("Parser", "Output", "Rest", "Total")


def run() -> None:
    """Times each pass on a short and a long chain, and prints the table."""
    title = f"Time in the pass on a sum of all-reduces, best of {REPEATS}"
    print_table(title, [_measure(flag) for flag in (*PASSES, *PEERS)])


def chain(length: int) -> str:
    """Returns a per-device program that adds up the all-reduces of `length` different values."""
    lines = [
        "#mesh = #dtensor.mesh<x = 8>",
        f"func.func @main(%v0: {_TYPE}) -> {_TYPE} {{",
        f"%s0 = dtensor.all_reduce sum %v0 on #mesh [x] : {_TYPE}",
    ]
    for i in range(1, length):
        lines += [
            f"%v{i} = arith.mulf %v{i - 1}, %v0 : {_TYPE}",
            f"%r{i} = dtensor.all_reduce sum %v{i} on #mesh [x] : {_TYPE}",
            f"%s{i} = arith.addf %s{i - 1}, %r{i} : {_TYPE}",
        ]
    return "\n".join([*lines, f"return %s{length - 1} : {_TYPE}", "}"])


def _measure(flag: str) -> Row:
    row, seconds = {"pass": flag}, {}
    for length in (SHORT, LONG):
        program = chain(length)
        seconds[length], left = min(_optimize(flag, program) for _ in range(REPEATS))
        row |= {f"{length:,}: s": f"{seconds[length]:.3f}", f"{length:,}: left": f"{left:,}"}
    return row | {"ratio": f"{seconds[LONG] / seconds[SHORT]:.1f}"}


def _optimize(flag: str, program: str) -> tuple[float, int]:
    """Returns the seconds spent in the pass, and the number of all-reduces that it leaves."""
    command = [OPT, flag, *_TIMING_FLAGS]
    result = subprocess.run(command, input=program, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"dtensor-opt {flag} failed:\n{result.stderr[:2000]}")
    rows = _TIMING_ROW.findall(result.stderr)
    seconds = sum(float(time) for time, name in rows if name not in _NOT_PASSES)
    return seconds, result.stdout.count("dtensor.all_reduce")
