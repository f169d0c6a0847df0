"""Runs the command-line tools of the build that the imported `dtensor` package belongs to."""

import subprocess
from pathlib import Path

import dtensor

# The package's files are links to the sources, so the path must not be resolved.
BIN = Path(dtensor.__file__).absolute().parents[2] / "bin"
ROOT = Path(__file__).resolve().parents[2]


def _call(tool: str, text: str, flags: tuple[str | Path, ...]) -> subprocess.CompletedProcess[str]:
    command = [BIN / tool, *flags]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False)


def opt(text: str, *flags: str | Path) -> str:
    """Returns what `dtensor-opt` makes of `text`. Fails the test if the tool fails."""
    done = _call("dtensor-opt", text, flags)
    assert done.returncode == 0, done.stderr
    return done.stdout


def run(text: str, *flags: str | Path) -> subprocess.CompletedProcess[str]:
    """Gives `text` to `dtensor-run` on its standard input. The caller checks the exit status."""
    return _call("dtensor-run", text, flags)
