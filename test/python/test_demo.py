"""`./dev demo`."""

import re
import subprocess
import sys

from .tools import ROOT

DEMO = ROOT / "examples" / "train_gpt.py"


def test_the_demo_learns_agrees_with_jax_and_finds_a_strategy():
    result = subprocess.run([sys.executable, DEMO], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "reduce_scatter" in result.stdout

    losses = re.findall(r"^ *\d+ +([\d.]+) +[\d.]+$", result.stdout, re.MULTILINE)
    assert float(losses[-1]) < float(losses[0]) / 2

    best = re.search(r"^0 +data=(\d+), model=(\d+) .* (\d+)% ", result.stdout, re.MULTILINE)
    assert best, result.stdout
    data, model, utilization = map(int, best.groups())
    assert data * model == 64
    assert utilization >= 35
