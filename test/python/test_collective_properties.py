"""The passes on collectives keep the results of random per-device programs, and never send more.

DTENSOR_COLLECTIVE_SEEDS=N runs N programs. A failure prints its program before and after.
"""

import dataclasses
import functools
import os
import re

import numpy as np
import pytest

from .per_device import Program, random_program
from .tools import opt, run

SEEDS = int(os.environ.get("DTENSOR_COLLECTIVE_SEEDS", "80"))
# Programs share a module, and so the start of a tool.
BATCH = 20
BATCHES = [range(first, min(first + BATCH, SEEDS)) for first in range(0, SEEDS, BATCH)]

SUM = "--dtensor-allreduce-sum-optimization"
SCATTER = "--dtensor-allreduce-scatter-optimization"
COMBINE = "--dtensor-allreduce-combine-optimization"
CLEANUP = "--dtensor-collective-cleanup"
PIPELINE = "--dtensor-partition"
NO_PASSES = (
    "--partition-options=sum-reordering=false lazy-loop-reduce=false "
    "reduce-scatter-fusion=false cleanup=false combine=false"
)

# Each pass, and the least share of the programs that it must improve.
PASSES = {
    "sum": (SUM, 0.4),
    "sum-reordering": (f"{SUM}=lazy-loop-reduce=false", 0.3),
    "lazy-loop-reduce": (f"{SUM}=sum-reordering=false", 0.05),
    "scatter": (SCATTER, 0.05),
    "combine": (COMBINE, 0.4),
    "cleanup": (CLEANUP, 0.05),
    "pipeline": (PIPELINE, 0.6),
}
COLLECTIVE = re.compile(
    r"dtensor\.(all_reduce|all_gather|reduce_scatter|all_to_all|collective_permute|broadcast)"
)

each_batch = pytest.mark.parametrize("seeds", BATCHES, ids=lambda seeds: f"from-{seeds[0]}")
each_pass = pytest.mark.parametrize("name", PASSES)


@dataclasses.dataclass(frozen=True)
class Outcome:
    text: str
    bytes_sent: int
    # The element type and the printed elements of each result.
    results: list[tuple[str, list[str]]]

    @property
    def cost(self) -> tuple[int, int]:
        return self.bytes_sent, len(COLLECTIVE.findall(self.text))


Comparison = tuple[Program, Outcome, Outcome]


def transform(functions: dict[str, str], *flags: str) -> dict[str, str]:
    module = opt("".join(functions.values()), *flags, "--mlir-print-local-scope")
    found = re.finditer(r"^  func\.func @(\w+).*?^  }\n", module, re.MULTILINE | re.DOTALL)
    transformed = {match[1]: match[0] for match in found}
    assert transformed.keys() == functions.keys()
    return transformed


def execute(functions: dict[str, str]) -> dict[str, Outcome]:
    """Runs the functions as they are, on arguments that depend only on their signatures."""
    done = run("".join(functions.values()), "--all", "--print", NO_PASSES)
    assert done.returncode == 0, done.stdout[-200:] + done.stderr
    outcomes = {}
    for name, sent, lines in re.findall(
        r"(\w+): \d+ devices, (\d+) .*\n((?:result.*\n)*)", done.stdout
    ):
        printed = re.findall(r": (\w+)\[.*?\] = (.*)", lines)
        results = [(type, re.findall(r"[^\[\], ]+", elements)) for type, elements in printed]
        outcomes[name] = Outcome(functions[name], int(sent), results)
    assert outcomes.keys() == functions.keys()
    return outcomes


@functools.cache
def originals(seeds: range, exact: bool) -> list[tuple[Program, Outcome]]:
    """Simplified beforehand, so that no pass gets the credit or the blame for that."""
    programs = [random_program(seed, exact) for seed in seeds]
    outcomes = execute(transform({p.name: p.text for p in programs}, "--canonicalize", "--cse"))
    return [(program, outcomes[program.name]) for program in programs]


@functools.cache
def compare(seeds: range, flag: str, exact: bool = True) -> list[Comparison]:
    """The programs that `flag` changes, with their outcomes before and after."""
    before = {program.name: outcome.text for program, outcome in originals(seeds, exact)}
    changed = {name: text for name, text in transform(before, flag).items() if text != before[name]}
    after = execute(changed)
    return [
        (p, outcome, after[p.name]) for p, outcome in originals(seeds, exact) if p.name in after
    ]


def describe(before: Outcome, after: Outcome) -> str:
    return f"before:\n{before.text}\nafter:\n{after.text}"


def assert_same_results(before: Outcome, after: Outcome, tolerance: float = 1e-12):
    """The tolerance is for the rare float that outgrows its 53 bits."""
    for (type, expected), (_, got) in zip(before.results, after.results, strict=True):
        if type.startswith("float"):
            expected, got = np.array(expected, float), np.array(got, float)
            atol = tolerance * np.abs(expected).max()
            np.testing.assert_allclose(got, expected, 0, atol, err_msg=describe(before, after))
        else:
            assert got == expected, describe(before, after)


@each_pass
@each_batch
def test_results_stay_and_bytes_never_rise(seeds, name):
    for program, before, after in compare(seeds, PASSES[name][0]):
        assert_same_results(before, after)
        if not program.may_skip_a_loop:
            assert after.bytes_sent <= before.bytes_sent, describe(before, after)


@each_pass
def test_many_programs_improve(name):
    flag, share = PASSES[name]
    comparisons = [comparison for seeds in BATCHES for comparison in compare(seeds, flag)]
    assert sum(after.cost < before.cost for _, before, after in comparisons) >= share * SEEDS


@pytest.mark.parametrize("name", ["sum", "scatter", "cleanup"])
@each_batch
def test_a_second_run_finds_nothing(seeds, name):
    flag = PASSES[name][0]
    once = {program.name: after.text for program, _, after in compare(seeds, flag)}
    for function, twice in transform(once, flag).items():
        assert twice == once[function]


@each_batch
def test_programs_need_not_be_simplified_first(seeds):
    written = {program.name: program.text for program, _ in originals(seeds, True)}
    after = execute(transform(written, CLEANUP, SUM, SCATTER, COMBINE))
    for program, before in originals(seeds, True):
        assert_same_results(before, after[program.name])


@pytest.mark.parametrize("seeds", BATCHES[::2], ids=lambda seeds: f"from-{seeds[0]}")
def test_floats_keep_their_value_without_reordering(seeds):
    for _, before, after in compare(seeds, f"{PIPELINE}=reorder-float-sums=false", exact=False):
        assert_same_results(before, after, tolerance=0)
