"""Plans random JAX programs with and without the solver, and compares the bytes that they send."""

import sys
import warnings
from collections import Counter

import jax

import dtensor
from dtensor.compiler import partition
from dtensor.report.plan import Plan

from .compare import load
from .sweep import batches, run_command


def _plans(case):
    program = load(case)
    step = dtensor.jit(
        program.fn, mesh=case.mesh, in_shardings=program.ins, out_shardings=program.outs
    )
    quiet = warnings.catch_warnings(action="ignore", category=dtensor.GatherWarning)
    with jax.enable_x64(case.x64), quiet:
        solved = step.plan(*program.args)
    return solved, Plan(partition(solved.global_mlir, "solve=false"))


def compare_plans(first_seed, programs):
    """Counts the programs on which the solver's plan sends less, as much, and more."""
    counts = Counter(less=0, equal=0, more=0)
    for cases in batches("jax", first_seed, programs, xla_share=0):
        for case in cases:
            solved, propagated = (plan.bytes_sent for plan in _plans(case))
            counts[
                "less" if solved < propagated else "more" if solved > propagated else "equal"
            ] += 1
            if solved > propagated:
                print(f"{case.name} sends {solved} bytes, and not {propagated}:\n{case.script()}")
        jax.clear_caches()
    return counts


if __name__ == "__main__":
    found = run_command("plans", __doc__, compare_plans, programs=2000)
    print(", ".join(f"{count} send {word}" for word, count in found.items()))
    sys.exit(found["more"] > 0)
