"""Measures XLA in a process of its own, which can have its own number of JAX devices."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

_SCRIPT = Path(__file__).resolve().parents[1] / "workloads" / "xla_baseline.py"


def baseline(*arguments: str) -> list[dict[str, Any]]:
    """Returns the rows that `xla_baseline.py` measures with these arguments."""
    with tempfile.TemporaryDirectory() as folder:
        rows = Path(folder) / "rows.json"
        command = [sys.executable, _SCRIPT, *arguments, "--json", rows]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"xla_baseline.py {' '.join(arguments)} failed:\n{done.stderr[-2000:]}")
        return json.loads(rows.read_text())
