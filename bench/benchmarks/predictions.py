"""The predicted time of a step, beside published runs on GPUs and beside runs on this CPU."""

import statistics
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import jax
from jax.sharding import AbstractMesh
from scipy.stats import spearmanr

import dtensor
import dtensor.jax
from workloads import Workload, llm

from .running import DEVICES, bench_workload, median_milliseconds, xla_loop
from .table import print_table
from .targets import verdict

RUNS = Path(__file__).resolve().parents[1] / "hardware" / "runs.tsv"
MOST_ERROR_OF_RUNS, LEAST_CORRELATION, MOST_ERROR_HERE = 0.12, 0.8, 0.25
PLANS = {"as run": True, "our plan": False}
"""Whether the activations are pinned as Megatron has them, which is how the runs were made."""


def run(names: Sequence[str]) -> None:
    """Prints a table for this CPU on the named workloads, and one for the published runs."""
    run_here(names)
    run_published()


def plan_on(w: Workload, machine: dtensor.Machine) -> dtensor.Plan:
    """Returns the plan of a workload on its own mesh, which need not exist."""
    step = w.jitted(
        AbstractMesh(w.mesh_shape, w.mesh_axes), partial(dtensor.jax.jit, machine=machine)
    )
    return step.plan(*w.abstract_args)


def run_here(names: Sequence[str]) -> None:
    """Calibrates on the CPU's devices, and times the plans that it predicts."""
    machine = dtensor.Machine.measure()
    rows, ratios = [], []
    for name in names:
        w = bench_workload(name)
        step = w.jitted(jit=partial(dtensor.jax.jit, machine=machine))
        predicted = 1e3 * step.plan(*w.abstract_args).seconds
        measured = median_milliseconds(xla_loop(w, step, w.make_args(0)))
        ratios.append(predicted / measured)
        cells = {"measured ms": f"{measured:.1f}", "predicted ms": f"{predicted:.1f}"}
        rows.append({"workload": name, **cells, "ratio": f"{ratios[-1]:.2f}"})
    print_table(f"`dtensor.jax.jit` at `bench` size on {DEVICES} CPU devices, as {machine}", rows)
    error = _mean_error(ratios)
    print(f"\nMean error {error:.1%}: {verdict({'error': error <= MOST_ERROR_HERE})}")


def run_published() -> None:
    """Plans each row of runs.tsv on the preset of its device."""
    runs = llm.published(RUNS)
    measured = {name: float(row["seconds"]) for name, (_, _, row) in runs.items()}
    predicted: dict[str, dict[str, float]] = {kind: {} for kind in PLANS}
    sweeps = defaultdict(list)
    for name, (model, strategy, row) in runs.items():
        print(f"planning {name}", file=sys.stderr, flush=True)
        sweeps[model, row["device"], strategy.dp * strategy.fsdp * strategy.tp].append(name)
        kernels = dtensor.jax if row["fused_attention"] == "1" else jax.nn
        for kind, megatron in PLANS.items():
            w = llm.expert(model, strategy, kernels.dot_product_attention, megatron=megatron)
            predicted[kind][name] = plan_on(w, dtensor.Machine.preset(row["device"])).seconds

    rows = [
        {"run": name, "measured s": f"{seconds:.3g}"}
        | {kind: f"{own[name] / seconds:.2f}" for kind, own in predicted.items()}
        for name, seconds in measured.items()
    ]
    print_table("Published runs, and the predicted time over the measured", rows)
    for kind, own in predicted.items():
        _summarize(kind, own, measured, [names for names in sweeps.values() if len(names) > 1])


def _summarize(
    kind: str,
    predicted: Mapping[str, float],
    measured: Mapping[str, float],
    sweeps: Sequence[Sequence[str]],
) -> None:
    error = _mean_error([predicted[name] / seconds for name, seconds in measured.items()])
    correlations = [
        round(spearmanr([predicted[n] for n in names], [measured[n] for n in names])[0], 2)
        for names in sweeps
    ]
    targets = {"error": error <= MOST_ERROR_OF_RUNS, "rank": min(correlations) >= LEAST_CORRELATION}
    listed = " and ".join(f"{each:.2f}" for each in correlations)
    print(f"\n{kind}: mean error {error:.1%}, sweeps of tp rank at {listed}: {verdict(targets)}")


def _mean_error(ratios: Sequence[float]) -> float:
    return statistics.mean(abs(ratio - 1) for ratio in ratios)
