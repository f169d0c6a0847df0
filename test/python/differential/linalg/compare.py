"""Runs cases with `dtensor-run` and with the reference, and says how they differ."""

import subprocess
import tempfile
from pathlib import Path

import jax.numpy as jnp
import numpy as np

import dtensor

from ..compare import fault_of
from . import reference
from .case import module
from .process import call, message_of

# The package's files are links to the sources, so the path must not be resolved.
RUN = Path(dtensor.__file__).absolute().parents[2] / "bin" / "dtensor-run"


def check(cases):
    """Returns, for each case of a batch, how it fails, or None. An error counts against all."""
    with tempfile.TemporaryDirectory() as name:
        try:
            want = iter(reference.results_of(cases, Path(name)))
        except subprocess.SubprocessError as error:
            return [f"error in the reference, {message_of(error)}"] * len(cases)
        try:
            got = iter(_results_of(cases, Path(name)))
        except subprocess.TimeoutExpired:
            return ["hang"] * len(cases)
        except subprocess.CalledProcessError as error:
            verdict = "refused" if error.returncode == 1 else f"crash {error.returncode}"
            return [f"{verdict}, {message_of(error)}"] * len(cases)
    return [_difference([(next(got), next(want)) for _ in case.results]) for case in cases]


def _results_of(cases, folder):
    source, inputs, outputs = (folder / name for name in ("ours.mlir", "in.npz", "out.npz"))
    np.savez(inputs, *(array for case in cases for array in case.inputs()))
    source.write_text(module(cases))
    call([RUN, source, cases[0].flag, "--inputs", inputs, "--outputs", outputs])
    with np.load(outputs) as saved:
        arrays = [saved[f"arr_{index}"] for index in range(len(saved))]
    # NumPy saves `bf16` as raw bytes.
    return [each.view(jnp.bfloat16) if each.dtype.kind == "V" else each for each in arrays]


def _difference(pairs):
    for index, (got, want) in enumerate(pairs):
        if fault := fault_of(got, want, "numbers"):
            return f"{fault}: result {index}\ngot {got.tolist()}\nnot {want.tolist()}"
    return None
