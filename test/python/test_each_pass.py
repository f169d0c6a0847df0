"""No pass, run alone on a test's input, crashes, hangs or leaves invalid IR."""

import subprocess
import sys

import pytest

from .tools import BIN, ROOT

SCRIPT = ROOT / "scripts" / "each_pass.py"


def each_pass(opt, *flags):
    command = [sys.executable, SCRIPT, "--opt", opt, *flags]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_a_sample():
    done = each_pass(BIN / "dtensor-opt", "--sample", "30")
    assert (done.returncode, done.stdout) == (0, "30 runs, 0 faults\n")


@pytest.mark.parametrize(
    ("action", "fault"),
    [
        ("kill -KILL $$", "crashes with status -9"),
        ("exit 1", "fails with no error message"),
        ("echo nonsense", "leaves invalid IR"),
        ("exec sleep 60", "takes more than"),
    ],
)
def test_a_planted_fault_is_found(action, fault, tmp_path):
    opt = tmp_path / "opt"
    opt.write_text(f"""#!/bin/sh
        case "$*" in
          --help) echo '  --dtensor-planted  - A pass' ;;
          *--dtensor-planted*) {action} ;;
          *) exec '{BIN / "dtensor-opt"}' "$@" ;;
        esac""")
    opt.chmod(0o755)
    done = each_pass(opt, "--sample", "1", "--timeout", "0.1" if "sleep" in action else "60")
    assert done.returncode == 1
    assert f"--dtensor-planted: {fault}" in done.stdout
