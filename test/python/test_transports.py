"""The Python package on each transport."""

from pathlib import Path

import numpy as np
import pytest
from jax.sharding import PartitionSpec as P

import dtensor

from .launch import needs_mpi, python, slow
from .tools import ROOT

X = np.arange(5, dtype=np.float32)


def double(**settings):
    return dtensor.jit(lambda x: 2 * x, mesh={"x": 2}, in_shardings=P("x"), **settings)


class TestSettings:
    def test_threads_are_one_process(self):
        assert (dtensor.process_index(), dtensor.process_count()) == (0, 1)

    @pytest.mark.parametrize("target", [None, "cpu", "cuda-emulated"])
    def test_a_setting_overrides_the_environment(self, target, monkeypatch):
        monkeypatch.setenv("DTENSOR_TRANSPORT", "nccl")
        assert np.asarray(double(transport="threads", target=target)(X)).tolist() == list(2 * X)

    @pytest.mark.parametrize("settings", [{"transport": "mpi"}, {"target": "cuda"}])
    def test_a_plan_starts_no_transport(self, settings):
        assert double(**settings).plan(X).bytes_sent == 0

    @pytest.mark.parametrize("setting", ["transport", "target"])
    @pytest.mark.parametrize("value", ["tpu", "", 1])
    def test_a_bad_setting(self, setting, value):
        with pytest.raises(dtensor.Error, match=f"^{setting}: expected one of .* got {value!r}"):
            double(**{setting: value})
        with pytest.raises(dtensor.Error, match=f"^{setting}: expected one of"):
            dtensor.from_stablehlo("", **{setting: value})

    def test_a_bad_variable(self, monkeypatch):
        monkeypatch.setenv("DTENSOR_TRANSPORT", "MPI")
        with pytest.raises(dtensor.Error, match=r"^DTENSOR_TRANSPORT: expected one of 'threads'"):
            dtensor.process_count()

    @pytest.mark.parametrize("position", [-1, 2, 0.0])
    def test_a_shard_that_does_not_exist(self, position):
        with pytest.raises(dtensor.Error, match=f"there is no shard {position} among 2"):
            double()(X).shard(position)


@needs_mpi
class TestMpi:
    def test_arrays(self, tmp_path):
        data = np.lib.format.open_memmap(tmp_path / "in.npy", "w+", np.int32, (2**13, 2**13))
        data[[0, -1]] = 1
        data.flush()
        done = python(2, Path(__file__).with_name("mpi_arrays.py"), tmp_path / "in.npy")
        assert done.returncode == 0, done.stderr
        assert sorted(done.stdout.splitlines()) == ["rank 0 is done", "rank 1 is done"]

    @pytest.mark.parametrize(
        ("example", "flags", "ranks"),
        [("pipeline.py", [], 4), pytest.param("train_gpt.py", ["--own-runtime"], 8, marks=slow)],
    )
    def test_an_example_agrees_with_jax_and_says_so_once(self, example, flags, ranks):
        done = python(ranks, ROOT / "examples" / example, *flags, DTENSOR_TRANSPORT="mpi")
        assert done.returncode == 0, done.stdout + done.stderr
        assert done.stdout.count("agree with JAX") == 1

    def test_an_exception_on_one_rank_ends_the_others(self):
        script = """if True:
            import dtensor, numpy as np
            from jax.sharding import PartitionSpec as P

            step = dtensor.jit(lambda x: x.sum(), mesh={"x": 2}, in_shardings=P("x"))
            (x,) = step.place(np.ones(4, np.float32))
            1 / (dtensor.process_index() - 1)
            step(x)"""
        done = python(2, "-c", script, DTENSOR_TRANSPORT="mpi")
        assert done.returncode != 0
        assert "ZeroDivisionError" in done.stderr
        assert "error: rank 0 was stopped in a meeting of all ranks between steps" in done.stderr
