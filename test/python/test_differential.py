"""Random JAX programs against unsharded JAX, and random linalg programs against `mlir-runner`.

DTENSOR_DIFFERENTIAL_SEEDS=N runs N seeds. For many, `./dev fuzz programs` is the better way.
"""

import pytest

from .differential import generate, linalg
from .differential.compare import check
from .differential.plans import compare_plans

SEEDS = generate.seeds()


def assert_right(cases, faults):
    pairs = zip(cases, faults, strict=True)
    reports = [f"{case.name}: {fault}\n{case.script()}" for case, fault in pairs if fault]
    assert not reports, "\n".join(reports)


@pytest.mark.parametrize("seed", SEEDS)
def test_ops_agree_with_jax(seed):
    cases = generate.op_cases(seed)
    assert_right(cases, check(cases))


@pytest.mark.parametrize("seed", SEEDS[::4])
@pytest.mark.parametrize(
    "family", [generate.chain_cases, generate.gradient_cases, generate.short_cases]
)
def test_chains_agree_with_jax(family, seed):
    cases = family(seed)
    assert_right(cases, check(cases))


@pytest.mark.parametrize("seed", SEEDS[::2])
@pytest.mark.parametrize("family", linalg.FAMILIES)
def test_linalg_agrees_with_mlir_runner(family, seed):
    cases = family(seed)
    assert_right(cases, linalg.check(cases))


def test_the_solver_never_loses_to_propagation():
    counts = compare_plans(first_seed=0, programs=24)
    assert counts["more"] == 0 < counts["less"]
