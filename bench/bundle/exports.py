"""Writes a workload's exported programs, ours and JAX's, in the files that `run_exported` reads."""

from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
from jax.sharding import AbstractMesh, AxisType

from bundle.run_exported import CHECK, on_devices, program_path, values_path
from workloads import Size, Workload, build
from workloads.partitioned import through_xla

JITS = {"dtensor": through_xla, "JAX": Workload.jitted}


def add_exports(
    folder: Path, name: str, sizes: Sequence[Size], counts: Sequence[int], platform: str
) -> None:
    """Adds a program to check and one of each size to time, for each count of devices."""
    folder.mkdir(exist_ok=True)
    # Without this precision a GPU would multiply in TF32, and miss the tolerance.
    with jax.default_matmul_precision("highest"):
        _add_values(folder, build(name, "tiny"))
        for count in counts:
            _add_programs(folder, on_devices(name, "tiny", count), CHECK, platform)
    for size in sizes:
        for count in counts:
            _add_programs(folder, on_devices(name, size, count), size, platform)


def _add_values(folder: Path, w: Workload) -> None:
    args = w.make_args(0)
    np.savez(values_path(folder, w, "inputs"), *jax.tree.leaves(args))
    expected = w.lower_unsharded().compile()(*args)
    np.savez(values_path(folder, w, "expected"), *jax.tree.leaves(expected))


def _add_programs(folder: Path, w: Workload, label: str, platform: str) -> None:
    mesh = AbstractMesh(w.mesh_shape, w.mesh_axes, (AxisType.Auto,) * len(w.mesh_axes))
    for side, jit in JITS.items():
        path = program_path(folder, w, label, side)
        print(f"exporting {path.name}", flush=True)
        exported = jax.export.export(jit(w, mesh), platforms=[platform])(*w.abstract_args)
        path.write_bytes(exported.serialize())
