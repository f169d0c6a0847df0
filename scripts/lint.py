"""Checks the formatting, lints and types of the sources, or reformats them."""

import argparse
import subprocess
import sys
from pathlib import Path

from checkout import ROOT, VENV_BIN, cpp_files

Command = list[str | Path]


def checks() -> dict[str, Command]:
    """Returns the command of each check, quickest first."""
    return {
        "clang-format": ["clang-format", "--dry-run", "--Werror", *cpp_files()],
        "ruff-format": [VENV_BIN / "ruff", "format", "--check", "--quiet"],
        "ruff": [VENV_BIN / "ruff", "check", "--quiet"],
        "mypy": [VENV_BIN / "mypy", "--no-error-summary"],
        "clang-tidy": [sys.executable, ROOT / "scripts" / "clang_tidy.py"],
    }


def fixes() -> dict[str, Command]:
    """Returns the commands that rewrite the sources in place."""
    return {
        "clang-format": ["clang-format", "-i", *cpp_files()],
        "ruff": [VENV_BIN / "ruff", "check", "--quiet", "--select=I", "--fix"],
        "ruff-format": [VENV_BIN / "ruff", "format", "--quiet"],
    }


def succeeds(name: str, command: Command) -> bool:
    """Runs one tool in the root of the checkout."""
    print(f"== {name}", flush=True)
    try:
        return subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL).returncode == 0
    except OSError as error:
        print(f"cannot run {name}: {error}", flush=True)
        return False


def main() -> int:
    """Runs every chosen tool, even after one has failed."""
    parser = argparse.ArgumentParser(prog="./dev lint", description=__doc__)
    parser.add_argument("tools", nargs="*", metavar="TOOL", help="default: all")
    parser.add_argument("--fix", action="store_true", help="reformat instead of checking")
    options = parser.parse_args()
    commands = fixes() if options.fix else checks()
    if unknown := [name for name in options.tools if name not in commands]:
        parser.error(f"unknown tool '{unknown[0]}'; choose from {', '.join(commands)}")

    failed = [name for name in options.tools or commands if not succeeds(name, commands[name])]
    if failed:
        print(f"lint failed: {', '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
