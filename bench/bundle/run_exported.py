"""Checks or times a workload's exported programs, dtensor's and JAX's, with JAX alone."""

import argparse
import math
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

from benchmarks.running import median_milliseconds, xla_loop
from workloads import Size, Workload, build
from workloads.compare import worst_error

SIDES = ("dtensor", "JAX")
CHECK = "check"
"""The label of the programs that are checked. Those that are timed have their size as a label."""


def on_devices(name: str, size: Size, count: int) -> Workload:
    """Builds a workload for `count` devices, which fill the axes of its own mesh in order."""
    shape: list[int] = []
    for most in build(name, size).mesh_shape:
        shape.append(min(most, count // math.prod(shape)))
    return build(name, size, mesh_shape=tuple(shape))


def program_path(folder: Path, w: Workload, label: str, side: str) -> Path:
    """Returns the file of a serialized `jax.export.Exported`."""
    return folder / f"{w.name}-{label}-{math.prod(w.mesh_shape)}.{side}"


def values_path(folder: Path, w: Workload, which: str) -> Path:
    """Returns the file of the leaves of the `inputs` or of the `expected` results."""
    return folder / f"{w.name}-{which}.npz"


def check(folder: Path, w: Workload) -> tuple[str, bool]:
    """Returns the errors of both sides against unpartitioned JAX, and whether they are allowed."""
    args = _load_values(values_path(folder, w, "inputs"), w.abstract_args)
    errors = {}
    for side in SIDES:
        got = _load_step(folder, w, CHECK, side)(*jax.device_put(args, w.shardings(w.in_specs)))
        errors[side], _ = worst_error(got, _load_values(values_path(folder, w, "expected"), got))
    text = ", ".join(f"{side} {error:.1e}" for side, error in errors.items())
    return f"relative error: {text}", max(errors.values()) <= w.tolerance


def time(folder: Path, w: Workload, size: Size) -> str:
    """Times one side and then the other, so that the devices never hold both."""
    args = w.make_args(0)
    ours, theirs = (
        median_milliseconds(xla_loop(w, _load_step(folder, w, size, side), args)) for side in SIDES
    )
    return f"dtensor {ours:.2f} ms, JAX {theirs:.2f} ms, ratio {ours / theirs:.2f}"


def _load_step(folder: Path, w: Workload, label: str, side: str) -> Any:
    exported = jax.export.deserialize(bytearray(program_path(folder, w, label, side).read_bytes()))
    # An exported program donates nothing by itself, so the jit around it must.
    return replace(w, fn=exported.call).jitted()


def _load_values(path: Path, like: Any) -> Any:
    """Returns a file's arrays as a tree. It stores bfloat16 as raw bytes, which `like` types."""
    leaves, tree = jax.tree.flatten(like)
    with np.load(path) as stored:
        pairs = zip(stored.values(), leaves, strict=True)
        return tree.unflatten(a.view(b.dtype) if a.dtype.kind == "V" else a for a, b in pairs)


def main() -> int:
    """Prints one line, and returns 1 if a check has failed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload")
    parser.add_argument("devices", type=int)
    parser.add_argument("label", help=f"{CHECK}, or the size to time")
    options = parser.parse_args()
    folder = Path(__file__).with_name("exported")
    if options.label == CHECK:
        text, passed = check(folder, on_devices(options.workload, "tiny", options.devices))
    else:
        w = on_devices(options.workload, options.label, options.devices)
        text, passed = time(folder, w, options.label), True
    print(f"{text}; on {options.devices} x {jax.devices()[0].device_kind}")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
