"""Runs programs partitioned, on both back ends, and unsharded, and says how they differ."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import dtensor

from . import scope
from .blocks import block_pairs
from .xla import QUICK_XLA, on_both_back_ends

TOLERANCES = {"bfloat16": 6e-2, "float16": 1e-2}


class Program(NamedTuple):
    fn: Callable
    args: list
    ins: list
    outs: list
    strictness: str


def load(case):
    names = {**vars(scope), "Program": Program}
    exec(compile(case.definition(), case.name, "exec"), names)
    return names["program"]


def check(cases):
    """Runs cases of one batch. Returns, for each, how it is wrong, or None."""
    first = cases[0]
    return differences(list(map(load, cases)), first.mesh, first.x64, first.solve, first.on_xla)


def differences(programs, mesh, x64=False, solve=True, on_xla=True):
    """Compiles the programs as one. Returns, for each, how it is wrong, or None."""

    def together(*args):
        return [program.fn(*own) for program, own in zip(programs, args, strict=True)]

    args = [program.args for program in programs]
    ins, outs = [program.ins for program in programs], [program.outs for program in programs]
    quiet = warnings.catch_warnings(action="ignore", category=dtensor.GatherWarning)
    with jax.enable_x64(x64), quiet:
        want = jax.device_get(jax.jit(together, compiler_options=QUICK_XLA)(*args))
        step = dtensor.jit(
            together, mesh=mesh, in_shardings=ins, out_shardings=outs, options={"solve": solve}
        )
        faults = [None] * len(programs)
        outcomes = on_both_back_ends(step, *args) if on_xla else {"threads": step(*args)}
        for back_end, got in outcomes.items():
            for index, results in enumerate(zip(programs, got, want, strict=True)):
                if not faults[index] and (fault := difference(*results, mesh)):
                    faults[index] = fault.replace(":", f" on {back_end}:", 1)
        return faults


def difference(program, got, want, mesh):
    if not any(_faults(program, got, want, mesh)):
        return None
    # XLA's fusion can write a slice in place while it still reads it. JAX op by op decides.
    want = jax.device_get(program.fn(*map(jnp.asarray, program.args)))
    return next(_faults(program, got, want, mesh), None)


def _faults(program, results, expected, mesh):
    for index, (got, want, spec) in enumerate(zip(results, expected, program.outs, strict=True)):
        pairs = [("in all", (np.asarray(got), want))]
        if spec is not None:
            blocks = enumerate(block_pairs(got, want, spec, mesh))
            pairs += [(f"on device {device}", pair) for device, pair in blocks]
        for where, pair in pairs:
            if fault := fault_of(*pair, program.strictness):
                yield f"{fault}: result {index} {where}\ngot {pair[0]}\nnot {pair[1]}"


def fault_of(got, want, strictness):
    """How the array `got` differs from `want`, or None."""
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return "wrong type"
    if not jnp.issubdtype(want.dtype, jnp.inexact):
        return None if got.tobytes() == want.tobytes() else "wrong values"
    tolerance = TOLERANCES.get(want.dtype.name, 1e-4) if strictness == "closely" else 0
    with np.errstate(invalid="ignore"):  # A wrong value may be a signalling NaN.
        got, want = got.astype(np.complex128), want.astype(np.complex128)
    if not np.allclose(got, want, tolerance, tolerance, equal_nan=True):
        return "wrong values"
    zeros = want == 0
    if strictness == "bits" and (np.signbit(got.real) != np.signbit(want.real))[zeros].any():
        return "wrong sign of zero"
    return None
