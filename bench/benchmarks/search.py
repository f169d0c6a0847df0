"""The search on plain models for H100s, beside a sweep of strategies written by hand.

Times of steps are predicted. XLA's peak is its compiler's count, and nothing runs on a GPU.
"""

import itertools
import math
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial

import dtensor
import dtensor.jax
from workloads import build, h100, llm

from . import gpu_compiler
from .isolation import isolated
from .predictions import plan_on
from .table import Row, print_table
from .targets import verdict

MOST_SECONDS = 60
TRANSFORMERS = {
    "Llama 8B on 8": (llm.LLAMA_8B, 8),
    "Llama 8B on 64": (llm.LLAMA_8B, 64),
    "Llama 70B on 256": (llm.LLAMA_70B, 256),
}
OTHERS = ("moe_ep", "cnn_dp", "llama_decode")
"""Workloads at `paper` size, with their annotations left out, on as many devices as they have."""


def run() -> None:
    """Searches for each case in a new process, and prints one table and then the strategies."""
    folder, rows, strategies = gpu_compiler.install(), [], []
    for name in (*TRANSFORMERS, *OTHERS):
        print(f"searching for {name}", file=sys.stderr, flush=True)
        with isolated("spawn", _search, name, packages=folder) as result:
            row, strategy = result()
        rows.append(row)
        strategies.append(f"{name}: {strategy}")
    print_table("The search for H100s; steps and peaks are predicted, or are XLA's counts", rows)
    print("", *strategies, sep="\n")


def _search(name: str) -> Iterator[tuple[Row, str]]:
    machine = dtensor.Machine.preset("h100")
    by_hand: Callable[[], float]
    if name in TRANSFORMERS:
        model, devices = TRANSFORMERS[name]
        w = llm.plain(model, dtensor.jax.dot_product_attention)
        fn, by_hand = w.fn, partial(_best_of_sweep, model, devices, machine)
    else:
        w = build(name, "paper")
        devices, by_hand = math.prod(w.mesh_shape), lambda: plan_on(w, machine).seconds
        fn = w.unannotated()
    start = time.perf_counter()
    best, *_ = dtensor.search(
        fn, *w.abstract_args, devices=devices, machine=machine, donate_argnums=w.donate_argnums
    )
    seconds = time.perf_counter() - start
    step = best.jit(h100.mesh(tuple(best.mesh.values()), tuple(best.mesh)))
    peak = h100.costs(step.lower(*w.abstract_args).compile())["h100_peak_bytes"]
    rival = by_hand()
    targets = {
        "time": seconds <= MOST_SECONDS,
        "fit": peak <= machine.memory,
        "speed": best.plan.seconds <= rival,
    }
    row = {
        "program": name,
        "search s": f"{seconds:.0f}",
        "step ms": f"{1e3 * best.plan.seconds:,.1f}",
        "by hand ms": f"{1e3 * rival:,.1f}",
        "peak GB": f"{best.plan.peak_memory / 1e9:.1f}",
        "XLA's peak GB": f"{peak / 1e9:.1f}",
        "targets": verdict(targets),
    }
    yield row, f"{best.mesh}; {best.description}"


def _best_of_sweep(model: llm.Model, devices: int, machine: dtensor.Machine) -> float:
    """Returns the least time of the strategies whose predicted peak fits, with no margin."""
    times = []
    for tp, dp in itertools.product((1, 2, 4, 8), (1, 4)):
        if devices % (tp * dp):
            continue
        micros = [each for each in (1, 2, 4) if each * devices // tp <= model.batch]
        for remat in ("none", "full"):
            # Larger microbatches only hold more, so the first that does not fit is the last.
            for micro in micros:
                strategy = llm.Strategy(dp, devices // tp // dp, tp, tp > 1, dp > 1, micro, remat)
                w = llm.expert(model, strategy, dtensor.jax.dot_product_attention)
                if (plan := plan_on(w, machine)).peak_memory > machine.memory:
                    break
                times.append(plan.seconds)
    return min(times)
