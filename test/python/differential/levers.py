"""Runs random JAX programs in chunks, with all that can be recomputed, and compares with JAX."""

import sys
import warnings
from collections import Counter

import jax

import dtensor

from .compare import difference, load
from .sweep import batches, run_command
from .xla import QUICK_XLA


def _levers(case, count):
    """Returns the levers that the case's smallest plan pulls, and how it is wrong, or None."""
    # Chunks add up in another order.
    program = load(case)._replace(strictness="closely")
    step = dtensor.jit(
        program.fn,
        mesh=case.mesh,
        in_shardings=program.ins,
        out_shardings=program.outs,
        memory_limit=0,
        options={"chunks": count, "keep_smallest": True, "confirm_memory": False},
    )
    quiet = warnings.catch_warnings(action="ignore", category=dtensor.CompileWarning)
    with jax.enable_x64(case.x64), quiet:
        levers = step.plan(*program.args)._report["levers"]
        pulled = [name for name in ("chunks", "recomputed") if levers[name]]
        if not pulled:
            return pulled, None
        want = jax.device_get(jax.jit(program.fn, compiler_options=QUICK_XLA)(*program.args))
        return pulled, difference(program, step(*program.args), want, case.mesh)


def compare_levers(first_seed, programs):
    """Counts the plans that chunk, that recompute, and that are wrong."""
    counts = Counter(chunks=0, recomputed=0, wrong=0)
    for cases in batches("jax", first_seed, programs, xla_share=0):
        for case in cases:
            for count in (2, 3):
                pulled, fault = _levers(case, count)
                counts.update(pulled + ["wrong"] * bool(fault))
                if fault:
                    print(f"{case.name} in {count} chunks: {fault}\n{case.script()}", flush=True)
        jax.clear_caches()
    return counts


if __name__ == "__main__":
    found = run_command("levers", __doc__, compare_levers, programs=1000)
    print(", ".join(f"{word}: {count}" for word, count in found.items()))
    sys.exit(found["wrong"] > 0)
