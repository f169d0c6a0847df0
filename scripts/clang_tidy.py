"""Runs clang-tidy on every source of the build, skipping those already known to be clean.

A clean result is recorded under a hash of all that it depends on: the tool's version, its
configuration, the compiler flags, and the contents of the source and of the project's and the
generated headers that it includes. The checkout's folder is not part of the hash, so a fresh
clone reuses the results.
"""

import functools
import hashlib
import json
import os
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from checkout import BUILD, JOBS, ROOT, cpp_files

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dtensor" / "clang-tidy"
COMMAND = ("clang-tidy", "--quiet", "--warnings-as-errors=*", "-p", str(BUILD))
PRECOMPILED_SUFFIXES = (".pch", ".gch")


@dataclass(frozen=True)
class Source:
    """A translation unit, and the file whose existence says that it is clean."""

    path: Path
    stamp: Path | None
    """None if Ninja does not know the includes, so that no result can be recorded."""


def output_of(*command: str) -> str:
    """Returns what a command prints."""
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def digest(data: bytes) -> str:
    """Hashes data, leaving out any mention of the checkout's folder."""
    return hashlib.sha256(data.replace(bytes(ROOT), b"")).hexdigest()


@functools.cache
def file_digest(path: Path) -> str:
    """Hashes the name and the contents of a file."""
    return digest(bytes(path) + b"\0" + path.read_bytes())


@functools.cache
def build_path(name: str) -> Path:
    """Returns the absolute form of a path that Ninja or the compiler wrote."""
    return Path(os.path.normpath(BUILD / name))


def recorded_inputs() -> dict[Path, set[Path]]:
    """Maps each source to the files in the checkout that the compiler last read for it."""
    inputs: dict[Path, set[Path]] = defaultdict(set)
    for record in output_of("ninja", "-C", str(BUILD), "-t", "deps").split("\n\n"):
        heading, *names = record.strip().split("\n")
        if not heading.endswith("(VALID)"):
            continue
        paths = (build_path(name.strip()) for name in names)
        own = {p for p in paths if p.is_relative_to(ROOT) and p.suffix not in PRECOMPILED_SUFFIXES}
        for source in (path for path in own if path.suffix == ".cpp"):
            inputs[source] |= own
    return inputs


def compile_commands() -> dict[Path, list[str]]:
    """Maps each of the project's own sources to the commands that compile it."""
    own = {path for path in cpp_files() if path.suffix == ".cpp"}
    commands = defaultdict(list)
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        if (path := build_path(entry["file"])) in own:
            commands[path].append(entry["command"])
    return commands


def find_sources() -> list[Source]:
    """Returns the sources to check."""
    version = [line for line in output_of(COMMAND[0], "--version").split("\n") if "version" in line]
    inputs = recorded_inputs()
    sources = []
    for path, commands in sorted(compile_commands().items()):
        stamp = None
        if path in inputs and all(file.exists() for file in inputs[path]):
            configs = (folder / ".clang-tidy" for folder in path.parents)
            files = inputs[path] | {c for c in configs if c.is_relative_to(ROOT) and c.exists()}
            key = [*version, *COMMAND, *commands, *map(file_digest, sorted(files))]
            stamp = CACHE / digest("\0".join(key).encode())
        sources.append(Source(path, stamp))
    return sources


def check(source: Source) -> bool:
    """Runs clang-tidy on one source, prints its findings, and records a clean result."""
    result = subprocess.run([*COMMAND, source.path], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(f"{source.path.relative_to(ROOT)}:\n{result.stdout}{result.stderr}", flush=True)
    elif source.stamp:
        source.stamp.touch()
    return result.returncode == 0


def main() -> int:
    """Checks every source that is not known to be clean."""
    CACHE.mkdir(parents=True, exist_ok=True)
    sources = find_sources()
    if not sources:
        sys.exit(f"{BUILD / 'compile_commands.json'} names no source of this checkout")
    stale = [source for source in sources if not (source.stamp and source.stamp.exists())]
    print(f"{len(stale)} to check, {len(sources) - len(stale)} known to be clean", flush=True)
    with ThreadPoolExecutor(JOBS) as pool:
        clean = list(pool.map(check, stale))
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
