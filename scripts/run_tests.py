"""Runs the GoogleTest, lit and pytest suites, and prints one count for them all."""

import argparse
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from checkout import BUILD, JOBS, ROOT, VENV_BIN

REPORTS = BUILD / "test-reports"

SUITES: dict[str, list[str | Path]] = {
    "unit": [
        BUILD / "bin" / "dtensor-unittests",
        "--gtest_brief=1",
        f"--gtest_output=xml:{REPORTS / 'unit.xml'}",
    ],
    "lit": [VENV_BIN / "lit", "-sv", BUILD / "test", f"--xunit-xml-output={REPORTS / 'lit.xml'}"],
    "python": [
        VENV_BIN / "pytest",
        "-q",
        f"--numprocesses={JOBS}",
        "test/python",
        f"--junitxml={REPORTS / 'python.xml'}",
    ],
}
"""The command of each suite. Each writes a JUnit report named after the suite."""


def outcome(case: ElementTree.Element) -> str:
    """Classifies a JUnit `testcase` as passed, failed or skipped."""
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in tags or case.get("status") == "notrun" else "passed"


def environment(suite: str) -> dict[str, str]:
    """Python has to start with the sanitizer that the module was built with, and leaks."""
    runtime = BUILD / "sanitizer-runtime.txt"
    if suite != "python" or not runtime.exists():
        return dict(os.environ)
    options = f"{os.environ.get('ASAN_OPTIONS', '')}:detect_leaks=0"
    preload = f"{runtime.read_text()} libstdc++.so.6"
    return {**os.environ, "ASAN_OPTIONS": options, "LD_PRELOAD": preload}


def run_suite(name: str) -> Counter[str]:
    """Runs one suite and counts its outcomes. A crash or an empty suite counts as a failure."""
    print(f"== {name} tests", flush=True)
    report = REPORTS / f"{name}.xml"
    report.unlink(missing_ok=True)
    try:
        done = subprocess.run(SUITES[name], cwd=ROOT, env=environment(name), check=False)
        status = done.returncode
        counts = Counter(map(outcome, ElementTree.parse(report).iter("testcase")))
    except (OSError, ElementTree.ParseError) as error:
        print(f"the {name} suite left no report: {error}", flush=True)
        return Counter(failed=1)
    if not counts["failed"] and (status != 0 or counts.total() == 0):
        print(f"the {name} suite ran {counts.total()} tests and exited with {status}", flush=True)
        counts["failed"] = 1
    return counts


def main() -> int:
    """Runs the suites named on the command line, or all of them."""
    parser = argparse.ArgumentParser(prog="./dev test", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES))
    names = parser.parse_args().suites or list(SUITES)
    if unknown := [name for name in names if name not in SUITES]:
        parser.error(f"unknown suite '{unknown[0]}'; choose from {', '.join(SUITES)}")

    REPORTS.mkdir(parents=True, exist_ok=True)
    counts = sum(map(run_suite, names), Counter[str]())
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
