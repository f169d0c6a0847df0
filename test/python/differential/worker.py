"""Checks cases in another process, so that a crash or a hang is one more kind of failure."""

import multiprocessing
import os
import re
import tempfile
from pathlib import Path

import jax

import dtensor

from .compare import check

TIME_LIMIT = 300
JAX_DEVICES = 18
"""A larger mesh runs on our threads alone."""
CALLS_PER_PROCESS = 100
"""JAX keeps what it compiles, so a process grows."""


def _serve(connection, log):
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 2)
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", JAX_DEVICES)
    while cases := connection.recv():
        try:
            connection.send(check(cases))
        except dtensor.Error as error:
            message = re.sub(r"^.*?error: ", "", str(error))
            connection.send([f"refused, {message}"] * len(cases))
        except jax.errors.JaxRuntimeError as error:
            connection.send([f"error in XLA, {error}"] * len(cases))


class Worker:
    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name) / "stderr"
        self._start()
        return self

    def __exit__(self, *_):
        self._stop()
        self._folder.cleanup()

    def check(self, cases):
        """Returns, for each case, how it is wrong, or None. An error counts against them all."""
        if self._calls == CALLS_PER_PROCESS:
            self._stop()
            self._start()
        self._calls += 1
        self._log.write_text("")
        self._connection.send(cases)
        try:
            if self._connection.poll(TIME_LIMIT):
                return self._connection.recv()
            fault = "hang"
        except (EOFError, ConnectionError):
            self._process.join()
            output = self._log.read_text(errors="replace").strip()
            fault = f"crash {self._process.exitcode}, {output}"
        self._stop()
        self._start()
        return [fault] * len(cases)

    def _start(self):
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._log.touch()
        self._process = context.Process(target=_serve, args=(theirs, self._log), daemon=True)
        self._process.start()
        theirs.close()
        self._calls = 0

    def _stop(self):
        self._process.kill()
        self._process.join()
        self._connection.close()
