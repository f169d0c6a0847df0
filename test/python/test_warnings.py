"""The compiler's warnings reach the user once, from the line that they are about."""

import inspect
import warnings

import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import PartitionSpec as P

import dtensor
from dtensor.diagnostics import Diagnostic, warnings_among

X = np.arange(64 * 1024, dtype=np.float32).reshape(1024, 64)


def sort_columns(x):
    return jnp.sort(x, 0)


def step_for(spec):
    return dtensor.jit(sort_columns, mesh={"x": 2}, in_shardings=spec)


def test_a_gather_warns_when_it_is_compiled_and_on_the_plan():
    step, column = step_for(P("x")), X[:, 0]
    with pytest.warns(dtensor.GatherWarning, match=r"from \[x\] to \[_\].* 2048 bytes") as caught:
        step(column)
    with warnings.catch_warnings(action="error", category=dtensor.CompileWarning):
        step(column)
        plan = step.plan(column)
    (warning,) = caught
    line = inspect.getsourcelines(sort_columns)[1] + 1
    assert (warning.filename, warning.lineno) == (__file__, line)
    assert list(map(str, plan.warnings)) == [str(warning.message)]
    assert str(warning.message) in str(plan)


def test_data_that_stays_split_is_no_cause_for_a_warning():
    with warnings.catch_warnings(action="error", category=dtensor.CompileWarning):
        assert step_for(P(None, "x")).plan(X).warnings == []


def test_other_warnings_are_kept_once_and_remarks_are_not():
    summary = "model.py:3:1: warning: cannot prove that this takes the same path"
    warning = Diagnostic("warning", "", "model.py", 3, summary, summary)
    remark = warning._replace(severity="remark", summary="model.py:3:1: remark: fused")
    (found,) = warnings_among([warning._replace(text=f"{summary}\n  source\n  ^"), remark, warning])
    assert (type(found.as_warning()), str(found.as_warning())) == (dtensor.CompileWarning, summary)
