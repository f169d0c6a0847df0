"""Steps and arrays that several Python threads use at once."""

import ctypes
import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np
import pytest
from jax.sharding import PartitionSpec as P

import dtensor

THREADS = 4
X = np.arange(32, dtype=np.float32).reshape(8, 4)


def race(work, count=THREADS):
    """Starts `work(index)` on all threads at once, and returns their finished futures."""
    start = threading.Barrier(count, timeout=60)

    def run(index):
        start.wait()
        return work(index)

    with ThreadPoolExecutor(count) as pool:
        return [pool.submit(run, index) for index in range(count)]


def split(fn, out=P("x"), **settings):
    return dtensor.jit(fn, mesh={"x": 2}, in_shardings=P("x"), out_shardings=out, **settings)


def test_one_step_from_its_first_call():
    step = split(lambda x: x.T @ x, P())
    futures = race(lambda index: [np.asarray(step(X + index)) for _ in range(20)])
    for index, future in enumerate(futures):
        np.testing.assert_array_equal(future.result(), [(X + index).T @ (X + index)] * 20)


def test_one_step_with_other_shapes():
    step = split(lambda x: x.sum(0), P())
    for index, future in enumerate(race(lambda index: step(X[: index + 2]))):
        np.testing.assert_array_equal(future.result(), X[: index + 2].sum(0))


def test_different_steps_read_one_array():
    (shared,) = split(lambda x: x).place(X)

    def work(index):
        step = split(lambda x: x.sum(0) + index, P())
        return [np.asarray(step(shared)) + np.asarray(shared)[0] for _ in range(20)]

    for index, future in enumerate(race(work)):
        np.testing.assert_array_equal(future.result(), [X.sum(0) + index + X[0]] * 20)


def test_plans_beside_calls():
    step = split(lambda x: x.sum(0), P())
    futures = race(lambda index: str(step.plan(X)) if index % 2 else step(X))
    assert {future.result() for future in futures[1::2]} == {str(step.plan(X))}
    for future in futures[::2]:
        np.testing.assert_array_equal(future.result(), X.sum(0))


def test_each_thread_gets_its_own_error():
    step = split(lambda x: x)
    futures = race(lambda index: dtensor.from_stablehlo("?", filename=f"{index}.mlir"))
    for index, future in enumerate(futures):
        with pytest.raises(dtensor.Error, match=rf"^{index}\.mlir:1:1: error"):
            future.result()
    np.testing.assert_array_equal(step(X), X)


def test_one_call_wins_a_donated_array():
    step = split(lambda x: x + 1, donate_argnums=0)
    for _ in range(20):
        (array,) = step.place(X)
        futures = race(lambda _, array=array: step(array))
        (winner,) = (future for future in futures if future.exception() is None)
        np.testing.assert_array_equal(winner.result(), X + 1)
        for future in set(futures) - {winner}:
            with pytest.raises(dtensor.Error, match="donated"):
                future.result()


def test_a_reader_of_a_donated_array_gets_its_value_or_an_error():
    zeros = np.zeros(1 << 22, np.float32)
    donate, read = split(lambda x: x + 1, donate_argnums=0), split(lambda x: x * 1)
    read(zeros)
    for _ in range(20):
        (array,) = donate.place(zeros)
        seen, donated = race(lambda index, array=array: (read, donate)[index](array), 2)
        assert np.asarray(donated.result()).all()
        if not isinstance(seen.exception(), dtensor.Error):
            assert not np.asarray(seen.result()).any()


def test_products_on_more_devices_than_blas_has_buffers():
    devices = 1024
    x = np.arange(devices * 128 * 128, dtype=np.float32).reshape(-1, 128)

    def rotate(x, w):
        return jax.lax.fori_loop(0, 40, lambda _, value: value @ w, x)

    step = dtensor.jit(rotate, mesh={"x": devices}, in_shardings=(P("x"), P()))
    shift = np.roll(np.eye(128, dtype=np.float32), 1, 1)
    np.testing.assert_array_equal(step(x, shift), np.roll(x, 40, 1))


def test_products_leave_the_number_of_blas_threads_as_the_user_set_it():
    x = np.ones((256, 128), np.float32)
    steps = [split(lambda x: x.T @ x, P()) for _ in range(2)]
    steps[0](x)
    blas = ctypes.CDLL("libopenblas.so.0", os.RTLD_NOLOAD)
    before = blas.openblas_get_num_threads()
    try:
        for count in (2, 3):
            blas.openblas_set_num_threads(count)
            for future in race(lambda index: steps[index](x), 2):
                np.testing.assert_array_equal(future.result(), x.T @ x)
            assert blas.openblas_get_num_threads() == count
    finally:
        blas.openblas_set_num_threads(before)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_step_runs_in_a_forked_process():
    step = split(lambda x: x.T @ x, P())
    step(X)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(step(X), X.T @ X)
    )
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_the_signatures_of_a_step_share_their_threads():
    step = dtensor.jit(lambda x: x + 1, mesh={"x": 6}, in_shardings=P("x"))
    step(np.zeros(6, np.float32))
    before = len(list(Path("/proc/self/task").iterdir()))
    for size in (12, 18, 24):
        np.testing.assert_array_equal(step(np.zeros(size, np.float32)), 1)
    assert len(list(Path("/proc/self/task").iterdir())) < before + 5
