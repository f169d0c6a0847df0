"""Where things are in the checkout."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("DTENSOR_BUILD_DIR") or ROOT / "build")
VENV_BIN = ROOT / ".venv" / "bin"

JOBS = 2
"""How many memory-hungry processes (clang-tidy, pytest workers) run at once."""

_SOURCE_FOLDERS = ("include", "lib", "tools", "test", "python", "examples")
_CPP_SUFFIXES = (".c", ".cpp", ".h")


def cpp_files() -> list[Path]:
    """Returns the project's own C and C++ sources and headers."""
    paths = (path for folder in _SOURCE_FOLDERS for path in (ROOT / folder).rglob("*"))
    return sorted(path for path in paths if path.suffix in _CPP_SUFFIXES)
