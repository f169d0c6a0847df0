"""Run by each of two ranks: what a process holds, and what it can do alone.

Its argument is an `.npy` file of `int32`, too large to be read unnoticed.
"""

import resource
import sys

import jax
import numpy as np
import pytest
from jax.sharding import PartitionSpec as P

import dtensor

MESH = {"x": 2}
X = np.arange(5, dtype=np.float32)

assert (dtensor.process_index(), dtensor.process_count()) == (0, 1)
assert dtensor.process_count("mpi") == 2
rank = dtensor.process_index("mpi")


def jit(fn, **settings):
    return dtensor.jit(fn, mesh=MESH, in_shardings=P("x"), transport="mpi", **settings)


def a_process_holds_its_own_shards():
    step = jit(lambda x: (2 * x, x.sum()), out_shardings=(P("x"), P()))
    doubled, total = step(X)
    assert doubled.shard(rank)[:2].tolist() == [[0, 2], [6, 8]][rank]
    with pytest.raises(dtensor.Error, match=f"shard {1 - rank} is held by rank {1 - rank}"):
        doubled.shards()
    assert [stats.bytes_sent > 0 for stats in step.last_stats] == [rank == 0, rank == 1]
    if rank == 1:
        assert float(total) == 10
        assert repr(doubled) == f"dtensor.Array(float32[5], layout={doubled.layout})"
    assert np.asarray(doubled).tolist() == [0, 2, 4, 6, 8]


def arrays_pass_between_steps_and_transports():
    step = jit(lambda x: x + 1, donate_argnums=0)
    first = step(X)
    second = step(first)
    assert first.is_deleted()
    on_threads = dtensor.jit(lambda x: x + 1, mesh=MESH, in_shardings=P("x"))(second)
    assert np.asarray(step(on_threads)).tolist() == (X + 4).tolist()


def stablehlo_runs_too():
    text = jax.jit(lambda x: x.max()).lower(X).as_text()
    step = dtensor.from_stablehlo(text, mesh=MESH, in_shardings=P("x"), transport="mpi")
    assert float(step(X)[0]) == 4
    assert step.last_stats[1 - rank].seconds == 0


def a_value_on_another_process_can_be_gathered():
    here, there = (dtensor.Layout(dtensor.Mesh({"x": 1}, [device]), P()) for device in (0, 1))
    step = dtensor.jit(lambda x: x + 1, in_shardings=here, out_shardings=there, transport="mpi")
    assert np.asarray(step(X)).tolist() == (X + 1).tolist()


def a_mesh_must_fit_the_run():
    step = dtensor.jit(lambda x: x + 1, mesh={"x": 3}, in_shardings=P("x"), transport="mpi")
    with pytest.raises(dtensor.Error, match="has 3 devices, but the run has 2 ranks"):
        step(X)


def the_programs_must_agree():
    with pytest.raises(dtensor.Error, match=f"its program differs from that of rank {1 - rank}"):
        jit(lambda x: x + rank + 2)(X)


def a_mapped_file_is_read_only_where_the_shards_are():
    data = np.load(sys.argv[1], mmap_mode="r")
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    total = jit(lambda x: x.sum())(data)
    growth = 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    assert int(total) == 2 * data.shape[1]
    # Half of the file's pages, and as much again for the shard.
    assert growth < 1.25 * data.nbytes, growth


a_process_holds_its_own_shards()
arrays_pass_between_steps_and_transports()
stablehlo_runs_too()
a_value_on_another_process_can_be_gathered()
a_mesh_must_fit_the_run()
the_programs_must_agree()
a_mapped_file_is_read_only_where_the_shards_are()
sys.stdout.write(f"rank {rank} is done\n")
