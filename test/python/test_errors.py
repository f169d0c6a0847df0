"""Bad input to `dtensor.jit` raises one `dtensor.Error` that names the place and the cause."""

import inspect
import subprocess
import sys

import jax
import numpy as np
import pytest
from jax.sharding import AbstractMesh, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import dtensor

MESH = {"x": 2, "y": 4}
X = np.ones((8, 8), np.float32)


def affine(params, x):
    return {"y": x @ params["w"] + params["b"]}


def plan_affine(**settings):
    return dtensor.jit(affine, mesh=MESH, **settings).plan({"w": X, "b": X[0]}, X)


@pytest.mark.parametrize(
    ("mesh", "message"),
    [
        ({}, "needs at least one axis"),
        ({"x": 0}, "the size of axis 'x' must be a positive integer, got 0"),
        ({"x": 2, "y": -4}, "the size of axis 'y' must be a positive integer, got -4"),
        ({"x": 2.0}, "the size of axis 'x' must be a positive integer, got 2.0"),
        ({"x": True}, "the size of axis 'x' must be a positive integer, got True"),
        ({0: 2}, "an axis name must be a non-empty string, got 0"),
        ({"x": np.int64(2**32), "y": np.int64(2**32)}, f".* has {2**64} devices, and the limit"),
        ((2, 4), "expected a dict of axis sizes, a Mesh or an AbstractMesh, got tuple"),
    ],
)
def test_bad_mesh(mesh, message):
    with pytest.raises(dtensor.Error, match=f"^mesh: {message}"):
        dtensor.jit(affine, mesh=mesh)


def test_repeated_device():
    first, second = jax.devices()[:2]
    mesh = Mesh(np.array([first, second, second]), ("x",))
    with pytest.raises(dtensor.Error, match="mesh: device 1 appears 2 times"):
        dtensor.jit(affine, mesh=mesh)


@pytest.mark.parametrize(
    ("sharding", "message"),
    [
        (P("z"), "names the unknown axis 'z'; the mesh is {'x': 2, 'y': 4}"),
        (P("x", "x"), "uses the axis 'x' more than once"),
        (P(("y", "y")), "uses the axis 'y' more than once"),
        (P("x", None, None), r"has 3 entries, but float32\[8,8\] has rank 2"),
        (P(unreduced={"x"}), "has reduced or unreduced axes"),
        ("x", "expected a PartitionSpec, a NamedSharding or None, got 'x'"),
        (NamedSharding(AbstractMesh((8,), ("x",)), P("x")), "its mesh is {'x': 8}, but"),
    ],
)
def test_bad_sharding(sharding, message):
    with pytest.raises(dtensor.Error, match=rf"^in_shardings of args\[0\]\['w'\]: .*{message}"):
        plan_affine(in_shardings=({"w": sharding, "b": None}, None))
    with pytest.raises(dtensor.Error, match=rf"^out_shardings of result\['y'\]: .*{message}"):
        plan_affine(out_shardings=sharding)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"in_shardings": (P(),)}, r"^in_shardings has the structure .*\(\*,\).*\(\*, \*\)"),
        ({"in_shardings": ({"w": P()}, P())}, r"^in_shardings\[0\] has the structure .*'b'"),
        ({"in_shardings": (P(), [P()])}, r"^in_shardings\[1\] has the structure"),
        ({"out_shardings": {"z": P()}}, "^out_shardings has the structure .*'z'.*'y'"),
        ({"donate_argnums": 2}, "^donate_argnums: there is no argument 2 among 2"),
        ({"donate_argnums": "params"}, "^donate_argnums: expected an integer or a sequence"),
        ({"static_argnums": -3}, "^static_argnums: there is no argument -3 among 2"),
        ({"static_argnums": 0}, r"^args\[0\]: a static argument must be hashable"),
        ({"options": "combine=false"}, "^options: expected a dict, got str"),
        ({"options": {"a b": 1}}, "^options: 'a b' is not the name of an option"),
        ({"options": {"combine": None}}, r"^options\['combine'\]: expected a bool, a number or"),
        ({"options": {"combine": "true cleanup=false"}}, r"^options\['combine'\]: expected"),
        ({"options": {"no_such_option": True}}, "no-such-option"),
    ],
)
def test_bad_setting(settings, message):
    with pytest.raises(dtensor.Error, match=message):
        plan_affine(**settings)


def test_static_and_donated():
    step = dtensor.jit(lambda n, x: n * x, mesh=MESH, static_argnums=0, donate_argnums=0)
    with pytest.raises(dtensor.Error, match="donate_argnums: argument 0 is static"):
        step(2, X)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("text", "not a valid JAX type"),
        (np.array(["text"]), "not a valid JAX array type"),
        (2**40, "too large"),
        (jax.ShapeDtypeStruct((8,), np.float32), "has no data"),
    ],
)
def test_bad_argument(value, message):
    with pytest.raises(dtensor.Error, match=rf"^args\[0\]\['b'\]: .*{message}"):
        dtensor.jit(affine, mesh=MESH)({"w": X, "b": value}, X)


def test_wrong_argument_count():
    with pytest.raises(dtensor.Error, match="missing 1 required positional argument: 'x'"):
        dtensor.jit(affine, mesh=MESH)(X)


def test_a_failed_trace_names_the_line():
    line = inspect.getsourcelines(affine)[1] + 1
    with pytest.raises(dtensor.Error, match=rf"test_errors\.py:{line}: .*dot_general") as raised:
        dtensor.jit(affine, mesh=MESH)({"w": X[:3], "b": X[0]}, X)
    assert isinstance(raised.value.__cause__, TypeError)


def test_unknown_axis_in_a_constraint():
    step = dtensor.jit(lambda x: jax.lax.with_sharding_constraint(x, P("zed")), mesh=MESH)
    with pytest.raises(dtensor.Error, match=r"(?s)test_errors\.py:\d+: .*zed"):
        step(X)


def test_an_op_that_cannot_be_imported_names_the_line():
    def foreign(x):
        return jax.ffi.ffi_call("no_such_kernel", jax.ShapeDtypeStruct(x.shape, x.dtype))(x)

    with pytest.raises(dtensor.Error, match=r"(?s)test_errors\.py:\d+.*no_such_kernel"):
        dtensor.jit(foreign, mesh=MESH)(X)


def test_importing_the_package_does_not_load_the_native_module():
    script = "import sys, dtensor.importer; print('dtensor._native' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
