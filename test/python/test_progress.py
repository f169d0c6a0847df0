"""The line that a long compile shows on a terminal. Stages wait to be seen, so none is timed."""

import io
import os
import pty
import re
import select
import threading
import tty
from contextlib import contextmanager, redirect_stderr

import numpy as np
import pytest

import dtensor
from dtensor.frontend import progress
from dtensor.frontend.progress import Progress

STABLEHLO = """
func.func @main(%a: tensor<8xf32>) -> tensor<8xf32> {
  %0 = stablehlo.negate %a : tensor<8xf32>
  return %0 : tensor<8xf32>
}
"""
X = np.arange(8, dtype=np.float32)


class Terminal:
    def __init__(self, screen, stream):
        self._screen, self.stream, self.output = screen, stream, ""

    def wait_for(self, text, times=1):
        while self.output.count(text) < times:
            assert select.select([self._screen], [], [], 120)[0], f"{text!r} never came"
            self.output += os.read(self._screen, 4096).decode()

    def everything(self):
        print(end="\0", file=self.stream, flush=True)
        self.wait_for("\0")
        self.output = self.output.removesuffix("\0")
        return self.output

    def line(self):
        line = ""
        for text in self.everything().split("\r"):
            line = text + line[len(text) :]
        return line.rstrip(" ")


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    screen, device = pty.openpty()
    tty.setraw(device)
    with os.fdopen(device, "w") as stream:
        yield Terminal(screen, stream)
    os.close(screen)


@pytest.mark.parametrize(
    ("make_step", "first_stages"),
    [
        (lambda: dtensor.jit(lambda x: (-x,), mesh={"x": 2}), ["tracing", "importing"]),
        (lambda: dtensor.from_stablehlo(STABLEHLO, mesh={"x": 2}), ["importing"]),
    ],
    ids=["jit", "from_stablehlo"],
)
def test_a_compile_shows_each_stage_and_leaves_nothing(
    terminal, monkeypatch, make_step, first_stages
):
    stage = Progress.stage

    @contextmanager
    def lasting_until_seen(self, name):
        with stage(self, name):
            terminal.wait_for(name)
            yield

    monkeypatch.setattr(Progress, "stage", lasting_until_seen)
    monkeypatch.setattr(progress, "REFRESH_SECONDS", 3600)
    with redirect_stderr(terminal.stream):
        step = make_step()
        step(X)
        (result,) = step(X)
    np.testing.assert_array_equal(result, -X)
    shown = re.findall(r"dtensor: ([a-z ]+), \d+\.\d s", terminal.everything())
    assert shown == [*first_stages, "partitioning", "generating code"]
    assert terminal.line() == ""


def test_a_failure_erases_the_line(terminal):
    def fail(x):
        terminal.wait_for("tracing")
        raise ValueError("no good")

    with redirect_stderr(terminal.stream), pytest.raises(dtensor.Error, match="no good"):
        dtensor.jit(fail, mesh={"x": 2})(X)
    assert terminal.line() == ""


def test_the_time_is_redrawn_and_adds_up_over_stages(terminal, monkeypatch):
    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

    clock, compile_ = Clock(), Progress()
    monkeypatch.setattr(progress, "time", clock)
    with redirect_stderr(terminal.stream):
        with compile_.stage("first"):
            terminal.wait_for("first, 0.0 s")
            clock.now = 5.0
            terminal.wait_for("first, 5.0 s")
        clock.now = 100.0
        with compile_.stage("second"):
            terminal.wait_for("second, ")
    assert "second, 5.0 s" in terminal.everything()


def test_a_short_compile_shows_nothing(terminal, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 3600)
    with redirect_stderr(terminal.stream):
        dtensor.jit(lambda x: -x, mesh={"x": 2})(X)
    assert terminal.everything() == ""


def test_a_nested_compile_leaves_the_line_to_the_outer_one(terminal):
    with redirect_stderr(terminal.stream), Progress().stage("outer"):
        terminal.wait_for("outer")
        with Progress().stage("inner"):
            terminal.wait_for("outer", times=terminal.output.count("outer") + 2)
    assert "inner" not in terminal.everything()
    assert terminal.line() == ""


def closed():
    stream = io.StringIO()
    stream.close()
    return stream


@pytest.mark.parametrize("make_stream", [io.StringIO, closed, object, lambda: None])
def test_nothing_watches_a_compile_without_a_terminal(make_stream):
    before = set(threading.enumerate())
    with redirect_stderr(make_stream()), Progress().stage("tracing"):
        assert set(threading.enumerate()) <= before
