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
import re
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
BATCH_SIZE = 12
"""Loading MLIR's headers takes most of a run, so this many sources share one."""
USING_NAMESPACE = re.compile(r"^using namespace .*", re.MULTILINE)
DECLARED = re.compile(
    r"^(?:struct|class|enum class|using) (?!namespace)(\w+)"
    r"|^(?:static|int) [^=(;]*?(\w+)(?:\(|\[\]| =|;)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Source:
    """A translation unit, and the file whose existence says that it is clean."""

    path: Path
    stamp: Path | None
    setting: tuple[str, ...]
    """Its flags, its configurations and its `using namespace` lines."""
    names: set[str]
    """What it declares at file scope."""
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
        stamp, text = None, path.read_text()
        candidates = (folder / ".clang-tidy" for folder in path.parents)
        configs = {c for c in candidates if c.is_relative_to(ROOT) and c.exists()}
        if path in inputs and all(file.exists() for file in inputs[path]):
            key = [*version, *COMMAND, *commands, *map(file_digest, sorted(inputs[path] | configs))]
            stamp = CACHE / digest("\0".join(key).encode())
        flags = (command.partition(" -o ")[0] for command in commands)
        setting = (*flags, *map(str, sorted(configs)), *USING_NAMESPACE.findall(text))
        names = {first or second for first, second in DECLARED.findall(text)}
        sources.append(Source(path, stamp, setting, names))
    return sources


def form_batches(sources: list[Source]) -> list[list[Source]]:
    """Groups the sources that can be read as one translation unit. The largest comes first."""
    batches: list[list[Source]] = []
    for source in sources:
        for batch in batches:
            if len(batch) < BATCH_SIZE and all(
                other.setting == source.setting and other.names.isdisjoint(source.names)
                for other in batch
            ):
                batch.append(source)
                break
        else:
            batches.append([source])
    return sorted(batches, key=len, reverse=True)


def check(batch: list[Source]) -> bool:
    """Runs clang-tidy, prints its findings, and records the sources that are clean."""
    first, *others = batch
    flags = [flag for each in others for flag in ("-Xclang", "-include", "-Xclang", each.path)]
    command = [*COMMAND, *(f"--extra-arg={flag}" for flag in flags), str(first.path)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        for stamp in filter(None, (source.stamp for source in batch)):
            stamp.touch()
        return True
    if not others:
        print(f"{first.path.relative_to(ROOT)}:\n{result.stdout}{result.stderr}", flush=True)
        return False
    # The sources may only clash with each other, so a finding counts when one is alone.
    halves = check(batch[: len(batch) // 2]), check(batch[len(batch) // 2 :])
    return all(halves)


def main() -> int:
    """Checks every source that is not known to be clean."""
    CACHE.mkdir(parents=True, exist_ok=True)
    sources = find_sources()
    if not sources:
        sys.exit(f"{BUILD / 'compile_commands.json'} names no source of this checkout")
    stale = [source for source in sources if not (source.stamp and source.stamp.exists())]
    print(f"{len(stale)} to check, {len(sources) - len(stale)} known to be clean", flush=True)
    with ThreadPoolExecutor(JOBS) as pool:
        clean = list(pool.map(check, form_batches(stale)))
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
