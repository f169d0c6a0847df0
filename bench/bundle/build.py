"""Builds a folder that checks and times dtensor on a GPU machine that has no MLIR."""

import argparse
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import conformance
import flatbuffers
import jax
import numpy as np

import benchmarks
import dtensor
import workloads
from bundle.exports import add_exports
from workloads.partitioned import partitioned

# The package's files are links to the sources, so the path must not be resolved.
BUILD = Path(dtensor.__file__).absolute().parents[2]
SCRIPTS = ("run.py", "ranks.py", "time_jax.py", "run_exported.py")
EXPORTED = ("gpt_tp", "gpt_sp", "stencil")
"""The workloads to export. At `paper` size they fit one GPU of 80 GB."""
PLATFORMS = {"cuda": "cuda", "cuda-emulated": "cpu"}
"""The platform to export for, with each target."""
FROM_THE_MACHINE = re.compile(r"lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s|cu\w+|nccl|nv\w+)\.so")


def compile_program(mlir: str, path: Path, target: str) -> None:
    """Makes a program that runs on any recent x86 CPU, and needs neither MPI nor BLAS."""
    print(f"compiling {path.name}", flush=True)
    flags = ["--target", target, "--nccl", "--mpi=false", "--reference=false", "--cpu=x86-64-v3"]
    command = [BUILD / "bin" / "dtensor-compile", "-", "-o", path, *flags]
    if subprocess.run(command, input=mlir, text=True, check=False).returncode:
        sys.exit(f"cannot compile {path.name}")


def add_gpt(folder: Path, size: workloads.Size, ranks: int, target: str) -> workloads.Workload:
    """Adds the program of gpt_tp for one size and mesh, unless it is there."""
    w = workloads.build("gpt_tp", size, mesh_shape=(ranks,))
    if not (path := folder / "bin" / f"gpt_tp-{size}-{ranks}").exists():
        compile_program(partitioned(w).plan(*w.abstract_args).global_mlir, path, target)
    return w


def add_check(folder: Path, ranks: int, target: str) -> dict[str, Any]:
    """Adds a small gpt_tp with its inputs and JAX's results, and returns how to run it."""
    w = add_gpt(folder, "tiny", ranks, target)
    with jax.default_matmul_precision("highest"):
        expected = w.lower_unsharded().compile()(*w.make_args(0))
    np.savez(folder / "inputs.npz", *jax.tree.leaves(w.make_args(0)))
    np.savez(folder / "expected.npz", *jax.tree.leaves(expected))
    return {"program": f"gpt_tp-tiny-{ranks}", "ranks": ranks, "tolerance": w.tolerance}


def add_libraries(folder: Path, program: Path) -> None:
    """Adds what `program` loads, but for the system's own libraries and CUDA's."""
    listing = subprocess.run(["ldd", program], capture_output=True, text=True, check=True).stdout
    for name, path in re.findall(r"(\S+) => (/.*) \(0x", listing):
        if not FROM_THE_MACHINE.match(name):
            shutil.copy(path, folder / "lib" / name)


def add_native(
    folder: Path, sizes: list[workloads.Size], counts: list[int], target: str
) -> dict[str, Any]:
    """Adds the programs for our own runtime, and returns how to run the check."""
    for part in ("bin", "lib"):
        (folder / part).mkdir()
    for case in conformance.cases():
        compile_program(case.mlir, folder / "bin" / case.name, target)
    check = add_check(folder, min(max(counts), conformance.case.DEVICES), target)
    for size in sizes:
        for ranks in counts:
            add_gpt(folder, size, ranks, target)
    add_libraries(folder, folder / "bin" / check["program"])
    return check


def add_scripts(folder: Path) -> None:
    """Adds the runner and the packages that it imports."""
    for name in SCRIPTS:
        shutil.copy(Path(__file__).with_name(name), folder)
    # JAX reads an exported program with flatbuffers, but does not install it.
    for package in (benchmarks, conformance, flatbuffers, workloads):
        unneeded = shutil.ignore_patterns("__pycache__")
        shutil.copytree(package.__path__[0], folder / package.__name__, ignore=unneeded)


def main() -> None:
    """Builds the bundle in a new or empty folder."""
    parser = argparse.ArgumentParser(prog="./dev bundle", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="default: build/bundle, made afresh")
    parser.add_argument("--target", choices=PLATFORMS, default="cuda")
    parser.add_argument(
        "--only", choices=("native", "exported"), help="leave out the other programs"
    )
    parser.add_argument(
        "--workloads",
        nargs="+",
        choices=workloads.REGISTRY,
        default=EXPORTED,
        metavar="NAME",
        help=f"to export (default: {' '.join(EXPORTED)})",
    )
    parser.add_argument(
        "--sizes",
        nargs="+",
        choices=("tiny", "bench", "paper"),
        default=["bench", "paper"],
        help="of the timed models (default: bench paper)",
    )
    parser.add_argument(
        "--max-ranks",
        type=int,
        choices=(1, 2, 4, 8),
        default=8,
        help="the most GPUs to run a model on (default: 8)",
    )
    options = parser.parse_args()
    folder = options.folder or BUILD / "bundle"
    if not options.folder:
        shutil.rmtree(folder, ignore_errors=True)
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        parser.error(f"{folder} is not an empty folder")
    folder.mkdir(parents=True, exist_ok=True)

    counts = [count for count in (1, 2, 4, 8) if count <= options.max_ranks]
    manifest = {"sizes": options.sizes, "ranks": counts}
    if options.only != "exported":
        manifest["check"] = add_native(folder, options.sizes, counts, options.target)
    if options.only != "native":
        manifest["exported"] = options.workloads
        for name in options.workloads:
            add_exports(folder / "exported", name, options.sizes, counts, PLATFORMS[options.target])
    add_scripts(folder)
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=2))
    print(f"Copy {folder} to a machine with a GPU, and there run: python3 run.py")


if __name__ == "__main__":
    main()
