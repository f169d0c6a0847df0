"""A sweep of random programs notices a planted fault, counts it, reduces it and saves it."""

import subprocess

import numpy as np

from .differential.failures import failures, reduced
from .differential.linalg import reference
from .differential.sweep import Sweep, batches
from .tools import BIN


def has_pad(case):
    return any(statement.op == "pad" for statement in case.statements)


def crash_on_pads(cases):
    return ["crash -11" if any(map(has_pad, cases)) else None] * len(cases)


def test_a_crash_is_traced_to_its_cases_and_reduced_to_its_op():
    cases = [case for batch in batches("linalg", 0, 64, 0) for case in batch]
    found = list(failures(crash_on_pads, cases))
    assert found
    assert [case for case, _ in found] == list(filter(has_pad, cases))
    for failure in found:
        least, _ = reduced(crash_on_pads, *failure)
        assert [statement.op for statement in least.statements] == ["pad"]
        assert set(least.mesh.values()) == {1}


def test_a_wrong_value_is_counted_and_saved_with_its_inputs(tmp_path, monkeypatch):
    def first_is_off(cases, folder):
        first, *others = results_of(cases, folder)
        return [(first == 0).astype(first.dtype), *others]

    results_of = reference.results_of
    monkeypatch.setattr(reference, "results_of", first_is_off)
    sweep = Sweep(tmp_path, most_reduced=1)
    sweep.run("linalg", batches("linalg", 0, 2, 0), jobs=1)

    assert not sweep.has_passed
    assert [sweep.counts["linalg"][key] for key in ("programs", "right", "wrong")] == [2, 1, 1]
    [[(case, _)]] = sweep.kinds.values()
    files = [tmp_path / name for name in ("kind0.mlir", "kind0.npz", "out.npz")]
    subprocess.run(
        [BIN / "dtensor-run", files[0], "--inputs", files[1], "--outputs", files[2]], check=True
    )
    np.testing.assert_array_equal(np.load(files[2])["arr_0"], results_of([case], tmp_path)[0])
