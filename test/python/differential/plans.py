"""Plans random JAX programs with and without the solver, and compares the bytes that they send."""

import argparse
import sys
import warnings
from collections import Counter

import jax

import dtensor
from dtensor.compiler import partition
from dtensor.report.plan import Plan

from .compare import load
from .sweep import batches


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
    parser = argparse.ArgumentParser(prog="./dev fuzz plans", description=__doc__)
    parser.add_argument("--count", type=int, default=2000, help="programs in all")
    parser.add_argument("--first-seed", type=int, default=0, help="where the generator starts")
    options = parser.parse_args()
    jax.config.update("jax_platforms", "cpu")
    found = compare_plans(options.first_seed, options.count)
    print(", ".join(f"{count} send {word}" for word, count in found.items()))
    sys.exit(found["more"] > 0)
