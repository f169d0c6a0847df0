#!/usr/bin/env python3
"""Checks dtensor on this machine's GPUs, and times it beside JAX."""

import argparse
import ctypes
import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import conformance
import numpy as np
from ranks import run_ranks

HERE = Path(__file__).resolve().parent
MANIFEST = json.loads((HERE / "manifest.json").read_text())
PARTS = [
    *(("conformance", "check", "time") if "check" in MANIFEST else ()),
    *(("exported",) if "exported" in MANIFEST else ()),
]
PRECISIONS = {"f32": "highest", "tf32": "tensorfloat32"}
"""JAX's name for each precision of matrix products."""
LIMIT_SECONDS = 1800


class StepError(Exception):
    """A part of the run that went wrong."""


def library_path() -> str:
    """The user's folders, the bundle's, those of NVIDIA's pip wheels, and the toolkit's."""
    wheels = importlib.util.find_spec("nvidia")
    roots = wheels.submodule_search_locations or [] if wheels else []
    folders = [os.environ.get("LD_LIBRARY_PATH"), HERE / "lib"]
    folders += [folder for root in roots for folder in sorted(Path(root).glob("*/lib"))]
    folders.append(Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "lib64")
    return os.pathsep.join(str(folder) for folder in folders if folder)


def count_gpus() -> int:
    """Asks the driver, which heeds CUDA_VISIBLE_DEVICES."""
    count = ctypes.c_int()
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    failed = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    return 0 if failed else count.value


def launch(program: str, ranks: int, *flags: str | Path, tf32: bool = False) -> str:
    """Runs a program of the bundle on NCCL, and returns what its first rank prints."""
    settings = {
        "LD_LIBRARY_PATH": library_path(),
        "DTENSOR_TF32": str(int(tf32)),
        "DTENSOR_TIMEOUT": os.environ.get("DTENSOR_TIMEOUT", "120"),
        "NCCL_DEBUG": os.environ.get("NCCL_DEBUG", "WARN"),
    }
    command = [HERE / "bin" / program, "--transport", "nccl", *flags]
    ended = run_ranks(command, [settings] * ranks, LIMIT_SECONDS)
    if faults := [
        f"rank {rank} ended with {end.returncode}:\n{end.stdout}{end.stderr}"
        for rank, end in enumerate(ended)
        if end.returncode
    ]:
        raise StepError("\n".join(faults))
    return ended[0].stdout


def check_case(case: conformance.Case) -> str:
    """Runs a case of the conformance suite."""
    with tempfile.TemporaryDirectory() as folder:
        _, *flags = case.write(Path(folder))
        launch(case.name, case.devices, *flags)
        if faults := case.check(Path(folder)):
            raise StepError("\n".join(faults))
    return f"{len(case.expected)} results on {case.devices} ranks"


def relative_error(got: np.ndarray, want: np.ndarray) -> float:
    """The largest difference, over the largest magnitude. NaN if either holds one."""
    return float(np.abs(got.astype(float) - want).max() / max(np.abs(want).max(), 1e-30))


def check_gpt() -> str:
    """Compares a training step with what unpartitioned JAX gave where the bundle was built."""
    check = MANIFEST["check"]
    with tempfile.TemporaryDirectory() as folder:
        outputs = Path(folder) / "outputs.npz"
        files = "--inputs", HERE / "inputs.npz", "--outputs", outputs
        launch(check["program"], check["ranks"], *files)
        with np.load(outputs) as got, np.load(HERE / "expected.npz") as want:
            pairs = zip(got.values(), want.values(), strict=True)
            error = np.max([relative_error(*pair) for pair in pairs])
    text = f"relative error {error:.1e} on {check['ranks']} ranks"
    if not error <= check["tolerance"]:
        raise StepError(text)
    return text


def most_ranks(gpus: int) -> int:
    """The most of these GPUs that the bundle has programs for."""
    return max(count for count in MANIFEST["ranks"] if count <= gpus)


def time_gpt(size: str, gpus: int, precision: str) -> str:
    """Times dtensor and then JAX, on as many GPUs as the bundle has a program for."""
    ranks = most_ranks(gpus)
    printed = launch(f"gpt_tp-{size}-{ranks}", ranks, "--bench", tf32=precision == "tf32")
    ours = float(re.findall(r"step: median (\S+) ms", printed)[0])
    text = f"dtensor {ours:.2f} ms on {ranks} of {gpus} GPUs"
    if not importlib.util.find_spec("jax"):
        return f"{text}; JAX is not installed"
    command = [sys.executable, HERE / "time_jax.py", size, str(ranks), PRECISIONS[precision]]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    if ended.returncode:
        raise StepError(f"{text}, but JAX failed:\n{ended.stderr}")
    theirs, kind = ended.stdout.splitlines()[-1].split(maxsplit=1)
    return f"{text}; JAX {float(theirs):.2f} ms on {kind}; ratio {ours / float(theirs):.2f}"


def run_exported(workload: str, label: str, gpus: int) -> str:
    """Checks or times both exported programs, in a process that then frees the GPUs."""
    if not importlib.util.find_spec("jax"):
        raise StepError("JAX is not installed")
    command = [sys.executable, HERE / "run_exported.py", workload, str(most_ranks(gpus)), label]
    ended = subprocess.run(
        command, capture_output=True, text=True, timeout=LIMIT_SECONDS, check=False
    )
    if ended.returncode:
        raise StepError(ended.stdout + ended.stderr)
    return ended.stdout.splitlines()[-1]


def passes(name: str, step: Callable[[], str]) -> bool:
    """Runs a step, and prints how it went."""
    try:
        print(f"ok      {name}: {step()}", flush=True)
    except (StepError, subprocess.TimeoutExpired) as error:
        print(f"FAILED  {name}: {error}", flush=True)
        return False
    return True


def main() -> int:
    """Runs every chosen part, even after one has failed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; or all")
    sizes = MANIFEST["sizes"]
    parser.add_argument("--size", choices=sizes, default=sizes[0], help="of the timed models")
    parser.add_argument("--gpus", type=int, help="the most GPUs to run a model on (default: all)")
    options = parser.parse_args()
    if unknown := [part for part in options.parts if part not in PARTS]:
        parser.error(f"unknown part '{unknown[0]}'; choose from {', '.join(PARTS)}")
    gpus = count_gpus() if options.gpus is None else options.gpus
    if gpus < 1:
        parser.error("found no NVIDIA GPU")

    steps: dict[str, Callable[[], str]] = {}
    parts = options.parts or PARTS
    if "conformance" in parts:
        steps |= {case.name: partial(check_case, case) for case in conformance.cases()}
    if "check" in parts:
        steps["gpt_tp against JAX"] = check_gpt
    if "time" in parts:
        for name in PRECISIONS:
            steps[f"gpt_tp, {options.size}, {name}"] = partial(time_gpt, options.size, gpus, name)
    if "exported" in parts:
        for name in MANIFEST["exported"]:
            for label in ("check", options.size):
                steps[f"exported {name}, {label}"] = partial(run_exported, name, label, gpus)
    results = [passes(name, step) for name, step in steps.items()]
    print(f"{sum(results)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
