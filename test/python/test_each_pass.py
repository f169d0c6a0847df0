"""No pass, run alone on a test's input, crashes, hangs or leaves invalid IR."""

import subprocess
import sys
from pathlib import Path

import pytest

from .tools import BIN

SCRIPT = Path(__file__).parents[2] / "scripts" / "each_pass.py"


def each_pass(opt, *flags):
    command = [sys.executable, SCRIPT, "--opt", opt, *flags]
    return subprocess.run(command, capture_output=True, text=True, check=False)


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
