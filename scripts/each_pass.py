"""Runs each of dtensor's passes alone on each test input, and lists what goes wrong.

A pass may refuse an input. It may not crash, hang, fail in silence or leave invalid IR.
"""

import argparse
import itertools
import random
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from checkout import BUILD, ROOT

_OWN_PASS = re.compile(r"^ +(--(?:convert-)?(?:dtensor|lmhlo|nccl)-[\w-]+) +- ", re.MULTILINE)
_READING = ("--split-input-file", "--allow-unregistered-dialect", "--mlir-disable-threading")
_MARKER = "// -----\n"
_CAUSE = re.compile(r"^.*(?:Assertion|UNREACHABLE|LLVM ERROR|Sanitizer|error:).*$", re.MULTILINE)
_CRASH_CAUSE = re.compile(r"^.*(?:Assertion|UNREACHABLE|LLVM ERROR|Sanitizer).*$", re.MULTILINE)


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command, and returns its exit status."""
    options = _make_parser().parse_args(argv)
    files = options.files or sorted((ROOT / "test").rglob("*.mlir"))
    runs = list(itertools.product(files, passes_of(options.opt)))
    if options.sample is not None:
        runs = random.Random(options.seed).sample(runs, min(options.sample, len(runs)))
    faults = 0
    for file, flag in runs:
        if fault := fault_of(options.opt, flag, file, options.timeout):
            print(f"{file} {flag}: {fault}", flush=True)
            faults += 1
    print(f"{len(runs)} runs, {faults} faults")
    return 1 if faults else 0


def passes_of(opt: Path) -> list[str]:
    """Returns the flags of the passes and pipelines that dtensor adds to upstream's."""
    usage = subprocess.run([opt, "--help"], capture_output=True, text=True, check=True).stdout
    return _OWN_PASS.findall(usage)


def fault_of(opt: Path, flag: str, file: Path, timeout: float) -> str | None:
    """Returns what goes wrong when one pass runs on each part of a file, if anything does."""
    try:
        # The second run verifies, so that invalid output is not taken for a refusal.
        done = _run([opt, *_READING, "--verify-each=false", flag, file], "", timeout)
        if done.returncode not in (0, 1) or "Sanitizer" in done.stderr:
            cause = _CRASH_CAUSE.search(done.stderr)
            return f"crashes with status {done.returncode}" + (f": {cause[0]}" if cause else "")
        if done.returncode == 1 and "error:" not in done.stderr:
            return "fails with no error message"
        # A refused part leaves nothing, and the tool cannot split at two markers in a row.
        parts = filter(str.strip, done.stdout.split(_MARKER))
        reread = _run([opt, *_READING], f"\n{_MARKER}".join(parts), timeout)
    except subprocess.TimeoutExpired:
        return f"takes more than {timeout:g} s"
    if reread.returncode != 0:
        cause = _CAUSE.search(reread.stderr)
        return "leaves invalid IR" + (f": {cause[0]}" if cause else "")
    return None


def _run(
    command: Sequence[str | Path], text: str, timeout: float
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        input=text,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        timeout=timeout,
        check=False,
    )


def _make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="default: all .mlir files under test/")
    parser.add_argument("--opt", type=Path, default=BUILD / "bin" / "dtensor-opt", help="the tool")
    parser.add_argument("--sample", type=int, metavar="N", help="make only N of the runs")
    parser.add_argument("--seed", type=int, default=0, help="picks the sample")
    parser.add_argument("--timeout", type=float, default=60, help="the seconds that a run may take")
    return parser


if __name__ == "__main__":
    sys.exit(main())
