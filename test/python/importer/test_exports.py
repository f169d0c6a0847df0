"""Results of `jax.export`, and programs on explicit and automatic mesh axes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export, lax
from jax.sharding import AbstractMesh, AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import dtensor

from .against_jax import assert_close, sample

X, Y = sample(4, 6), sample(4, 6, seed=1)


def assert_same_trees(got, want):
    jax.tree.map(lambda a, b: assert_close(np.asarray(a), np.asarray(b), "a result"), got, want)


def test_the_step_has_the_functions_own_arguments_and_results():
    def fn(_unused_key, inputs, key):
        return {"sum": inputs["b"] + jax.random.uniform(key, X.shape), "rest": [inputs["b"].T]}

    args = jax.random.key(0), {"a": X.astype(np.uint8), "b": Y}, jax.random.key(1)
    step = dtensor.from_stablehlo(
        export.export(jax.jit(fn))(*args),
        mesh={"x": 2},
        in_shardings=(None, P("x"), None),
        out_shardings={"sum": P("x"), "rest": P(None, "x")},
        donate_argnums=1,
    )
    assert_same_trees(step(*step.place(*args)), fn(*args))
    assert step.plan().bytes_sent == 0
    assert step.plan().global_mlir.count("dtensor.donated") == 2


def test_the_first_of_several_platforms_is_taken():
    def body(_, x):
        other = jax.ffi.ffi_call("my_kernel", jax.ShapeDtypeStruct(x.shape, x.dtype))
        return lax.platform_dependent(x, cpu=jnp.sin, default=other)

    fn = jax.jit(lambda x: lax.fori_loop(0, 2, body, x))
    allowed = [export.DisabledSafetyCheck.custom_call("my_kernel")]
    exported = export.export(fn, platforms=("cpu", "cuda"), disabled_checks=allowed)(X)
    assert_same_trees(dtensor.from_stablehlo(exported, mesh={"x": 2})(X), fn(X))
    artefact = exported.mlir_module_serialized
    assert_same_trees(dtensor.from_stablehlo(artefact, mesh={"x": 2})(X), (fn(X),))


@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit])
def test_an_export_brings_its_mesh_and_its_shardings(axis_type):
    def fn(a):
        return a.at[:, 1::2].add(2.0).cumsum(1), a.argmax(1), jnp.sort(a)[:, :2]

    mesh = AbstractMesh((2,), ("x",), axis_types=(axis_type,))
    rows = jax.ShapeDtypeStruct(X.shape, X.dtype, sharding=NamedSharding(mesh, P("x")))
    with jax.sharding.use_abstract_mesh(mesh):
        step = dtensor.from_stablehlo(export.export(jax.jit(fn))(rows))
    got = step(X)
    assert_same_trees(got, jax.jit(fn)(X))
    assert got[0].layout.endswith("[x, _]>")
    assert "dtensor.scatter" not in step.plan().global_mlir


def test_symbolic_shapes_are_refused():
    rows = jax.ShapeDtypeStruct(export.symbolic_shape("rows, 6"), np.float32)
    exported = export.export(jax.jit(jnp.sin))(rows)
    with pytest.raises(dtensor.Error, match=r"'sin' with .* symbolic shape \(rows, 6\)"):
        dtensor.from_stablehlo(exported)
    with pytest.raises(dtensor.Error, match="shapes must be static"):
        dtensor.from_stablehlo(exported.mlir_module_serialized)


def test_keyword_arguments_are_refused():
    with pytest.raises(dtensor.Error, match="exported with keyword arguments"):
        dtensor.from_stablehlo(export.export(jax.jit(lambda x: -x))(x=X))
