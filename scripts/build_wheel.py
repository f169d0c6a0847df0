"""Builds a manylinux wheel that needs no LLVM, MLIR or BLAS, into dist/."""

import argparse
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from checkout import ROOT

MAX_BYTES = 100_000_000
"""PyPI's limit on a file."""

LEFT_OUT = ("MLIR", "LLVM", "mpi", "nccl", "cublas", "cudart")
"""Libraries that stay the user's own: mlir-opt's for the plugin, and those of the transports."""


def call(*command: str | Path) -> None:
    """Runs a command, and exits if it fails."""
    if status := subprocess.run(command, check=False).returncode:
        sys.exit(f"dev: error: status {status} from {shlex.join(map(str, command))}")


def build(python: str, folder: Path) -> Path:
    """Builds a wheel into an empty folder. It still loads libzip and zstd from the system."""
    settings = [f"build-dir={ROOT / 'build-wheel'}", "cmake.define.DTENSOR_SELF_CONTAINED=ON"]
    if shutil.which("ccache"):
        settings.append(f"cmake.define.CMAKE_CXX_COMPILER_LAUNCHER={ROOT}/scripts/cached-compile")
    options = ["--verbose", "--no-deps", "--no-cache-dir", *(f"-C{each}" for each in settings)]
    call("pip", "--python", python, "wheel", *options, "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def repair(wheel: Path, folder: Path) -> Path:
    """Copies the system's libraries into the wheel, and tags it by the symbols that it uses."""
    excluded = (f"--exclude=lib{name}.so*" for name in LEFT_OUT)
    call("auditwheel", "repair", *excluded, "--wheel-dir", folder, wheel)
    return next(folder.glob("*.whl"))


def check(wheel: Path, folder: Path) -> None:
    """Runs test/wheel/check.sh in a fresh Debian that has only Python."""
    suite, python = ("trixie", "3.13") if "-abi3-" in wheel.name else ("bookworm", "3.11")
    call("pip", "download", "--only-binary=:all:", "--python-version", python, "-d", folder, wheel)
    inputs = [ROOT / "README.md", ROOT / "examples/megatron_mlp.mlir", ROOT / "test/wheel/check.sh"]
    for path in inputs:
        shutil.copy(path, folder)
    hooks = [
        'mkdir "$1/check"',
        f"sync-in {shlex.quote(str(folder))} /check",
        'chroot "$1" env -i -C /check HOME=/root PATH=/usr/sbin:/usr/bin bash check.sh',
    ]
    options = ["--variant=apt", "--include=python3-venv", *(f"--customize-hook={h}" for h in hooks)]
    call("mmdebstrap", *options, suite, "/dev/null")


def main() -> None:
    """Builds the wheel, and checks it if asked to."""
    parser = argparse.ArgumentParser(prog="./dev wheel", description=__doc__)
    parser.add_argument(
        "--python",
        default=sys.executable,
        metavar="PATH",
        help="the Python to build for; from 3.12 on, one wheel suits them all",
    )
    parser.add_argument("--check", action="store_true", help="try the wheel in a fresh Debian")
    options = parser.parse_args()
    python = shutil.which(options.python) or parser.error(f"found no Python '{options.python}'")

    with TemporaryDirectory() as name:
        scratch = Path(name)
        wheel = repair(build(python, scratch / "built"), scratch / "repaired")
        size = wheel.stat().st_size
        if size > MAX_BYTES:
            sys.exit(f"dev: error: the wheel has {size:,} bytes, and may have {MAX_BYTES:,}")
        (ROOT / "dist").mkdir(exist_ok=True)
        wheel = Path(shutil.copy(wheel, ROOT / "dist"))
        if options.check:
            check(wheel, scratch / "check")
    print(f"{wheel} ({size / 1e6:.0f} MB)")


if __name__ == "__main__":
    main()
