"""`./dev demo`."""

import re
import subprocess
import sys

from .tools import ROOT

DEMO = ROOT / "examples" / "train_gpt.py"


def test_the_demo_learns_and_agrees_with_jax():
    result = subprocess.run([sys.executable, DEMO], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "all_reduce" in result.stdout

    losses = re.findall(r"^ *\d+ +([\d.]+) +[\d.]+$", result.stdout, re.MULTILINE)
    assert float(losses[-1]) < float(losses[0]) / 2
