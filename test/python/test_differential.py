"""Random ops and chains of ops against unsharded JAX, on every device.

DTENSOR_DIFFERENTIAL_SEEDS=N runs N seeds. For many, `python -m differential` is the better way.
"""

import pytest

from .differential.compare import check
from .differential.generate import chain_cases, op_cases, seeds


@pytest.mark.parametrize("seed", seeds())
@pytest.mark.parametrize("generate", [op_cases, chain_cases])
def test_agrees_with_jax(generate, seed):
    cases = generate(seed)
    faults = zip(cases, check(cases), strict=True)
    reports = [f"{case.name}: {fault}\n{case.script()}" for case, fault in faults if fault]
    assert not reports, "\n".join(reports)
