"""A step of `dtensor.jax.jit` beyond its own process: exported, cached, and across hosts."""

import socket
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export
from jax.sharding import AbstractMesh, AxisType, NamedSharding
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_allclose, assert_array_equal

import dtensor
from dtensor.jax import jit

MESH = jax.make_mesh((2, 4), ("x", "y"), axis_types=(AxisType.Auto,) * 2)
X = np.arange(64, dtype=np.float32).reshape(8, 8)
PLACED = jax.device_put(X, NamedSharding(MESH, P("x", "y")))
SCRIPT = Path(__file__).with_name("jax_process.py")


def gram(x):
    return x.T @ x


def by_platform(x):
    return jax.lax.platform_dependent(x, cpu=jnp.sin, tpu=jnp.cos, default=jnp.tanh)


def start(*arguments):
    command = [sys.executable, SCRIPT, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def outputs_of(*processes):
    try:
        streams = [process.communicate(timeout=600) for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert not any(process.returncode for process in processes), streams
    return [out.splitlines()[-1] for out, _ in streams]


@pytest.mark.parametrize("platforms", [["cpu"], ["tpu", "cpu"]], ids="+".join)
def test_an_export_runs_again(platforms):
    exported = export.export(jit(gram), platforms=platforms)(PLACED)
    assert "sdy.manual_computation" in exported.mlir_module()
    assert_array_equal(exported.call(PLACED), X.T @ X)


def test_an_export_can_be_serialized_with_its_gradient():
    pytest.importorskip("flatbuffers")
    serialized = export.export(jit(lambda x: gram(x).sum()))(PLACED).serialize(vjp_order=1)
    loaded = export.deserialize(serialized)
    assert_allclose(loaded.call(PLACED), gram(X).sum())
    with jax.set_mesh(MESH):
        assert_allclose(jax.grad(loaded.call)(PLACED), jax.grad(lambda x: gram(x).sum())(X))


@pytest.mark.parametrize(("platform", "op"), [("cpu", "sine"), ("tpu", "cosine"), ("cuda", "tanh")])
def test_an_export_for_absent_devices_takes_their_branch(platform, op):
    sharding = NamedSharding(AbstractMesh((16,), ("x",)), P("x"))
    shape = jax.ShapeDtypeStruct((32,), np.float32, sharding=sharding)
    exported = export.export(jit(by_platform), platforms=[platform])(shape)
    text = exported.mlir_module()
    assert [name for name in ("sine", "cosine", "tanh") if f"stablehlo.{name}" in text] == [op]
    assert exported.nr_devices == 16


def test_exports_that_one_plan_cannot_serve():
    with pytest.raises(dtensor.Error, match="different branches on cpu and tpu"):
        export.export(jit(by_platform), platforms=["cpu", "tpu"])(PLACED)
    shape = jax.ShapeDtypeStruct(export.symbolic_shape("n, 8"), np.float32)
    with pytest.raises(dtensor.Error, match=r"^x: shapes must be static"):
        export.export(jit(gram))(shape)


def test_the_persistent_cache_hits_in_another_process(tmp_path):
    assert outputs_of(start("cache", tmp_path)) == ["missed after 1 imports"]
    assert outputs_of(start("cache", tmp_path)) == ["hit after 0 imports"]


def test_two_processes():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    assert outputs_of(start("host", port, 0), start("host", port, 1)) == ["right", "right"]
