"""The exported programs of the GPU bundle, on CPU devices and without dtensor."""

import os
import shutil
import subprocess
import sys

import jax
import numpy as np
import pytest

from bundle import exports, run_exported
from workloads import REGISTRY

from .tools import ROOT

WORKLOAD = "stencil"


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built") / "bundle"
    paths = [os.environ.get("PYTHONPATH", ""), str(ROOT / "bench"), str(ROOT / "test" / "python")]
    flags = ["--only=exported", "--target=cuda-emulated", "--sizes=tiny", f"--workloads={WORKLOAD}"]
    build = [sys.executable, ROOT / "bench" / "bundle" / "build.py", folder, *flags]
    subprocess.run(build, env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)}, check=True)
    return folder


def run(bundle, devices):
    settings = {"PYTHONPATH": "", "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    command = [sys.executable, bundle / "run.py", f"--gpus={devices}"]
    environment = os.environ | settings
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(("devices", "used"), [(3, 2), (8, 8)])
def test_both_sides_are_checked_and_timed_on_the_devices_at_hand(bundle, devices, used):
    done = run(bundle, devices)
    assert done.returncode == 0, done.stdout + done.stderr
    checked, timed, summary = done.stdout.splitlines()
    assert checked.startswith(f"ok      exported {WORKLOAD}, check: relative error: dtensor ")
    assert " ms, ratio " in timed
    assert all(line.endswith(f"on {used} x cpu") for line in (checked, timed))
    assert summary == "2 passed, 0 failed"


def test_a_wrong_result_fails_the_run(bundle, tmp_path):
    copy = shutil.copytree(bundle, tmp_path / "copy")
    path = copy / "exported" / f"{WORKLOAD}-expected.npz"
    with np.load(path) as stored:
        wrong = [1.01 * leaf for leaf in stored.values()]
    np.savez(path, *wrong)
    done = run(copy, 2)
    assert done.returncode == 1
    assert f"FAILED  exported {WORKLOAD}, check: relative error: dtensor 9.9e-03" in done.stdout


def test_programs_for_cuda_are_exported_with_no_gpu_and_only_ours_is_partitioned(tmp_path):
    exports.add_exports(tmp_path, WORKLOAD, [], [8], "cuda")
    ours, theirs = (
        jax.export.deserialize(bytearray((tmp_path / f"{WORKLOAD}-check-8.{side}").read_bytes()))
        for side in run_exported.SIDES
    )
    assert [(each.platforms, each.nr_devices) for each in (ours, theirs)] == [(("cuda",), 8)] * 2
    assert "stablehlo.all_reduce" in ours.mlir_module()
    assert "stablehlo.all_reduce" not in theirs.mlir_module()


@pytest.mark.parametrize("count", [1, 2, 4, 8])
def test_every_workload_has_a_mesh_for_each_count_of_gpus(count):
    meshes = [run_exported.on_devices(name, "tiny", count).mesh() for name in REGISTRY]
    assert {mesh.size for mesh in meshes} == {count}
