"""Shows on a terminal how far a long compile has got."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

QUIET_SECONDS = 1.0
"""How long a compile may take before it shows anything."""
REFRESH_SECONDS = 0.1

_LINE = threading.Lock()
"""Held by the one compile that may draw, as compiles can nest or run in several threads."""


class Progress:
    """The clock of one compile. It runs only in stages, since code is generated on first use."""

    def __init__(self) -> None:
        self._seconds = 0.0

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Keeps `name` and the compile's time on a line of stderr, and erases it at the end."""
        if not _is_terminal(sys.stderr):
            yield
            return
        origin, done = time.monotonic() - self._seconds, threading.Event()
        timer = threading.Thread(target=_show, args=(sys.stderr, name, origin, done), daemon=True)
        timer.start()
        try:
            yield
        finally:
            done.set()
            timer.join()
            self._seconds = time.monotonic() - origin


def _is_terminal(stream: TextIO | None) -> bool:
    try:
        return stream is not None and stream.isatty()
    except (AttributeError, ValueError):  # A program may replace or close sys.stderr.
        return False


def _show(terminal: TextIO, name: str, origin: float, done: threading.Event) -> None:
    if done.wait(max(0.0, origin + QUIET_SECONDS - time.monotonic())):
        return
    while not _LINE.acquire(blocking=False):
        if done.wait(REFRESH_SECONDS):
            return
    try:
        while True:
            text = f"dtensor: {name}, {time.monotonic() - origin:.1f} s"
            _draw(terminal, text)
            if done.wait(REFRESH_SECONDS):
                break
        _draw(terminal, " " * len(text))
    finally:
        _LINE.release()


def _draw(terminal: TextIO, text: str) -> None:
    """Overwrites the line, with no escape codes. A terminal that has gone fails no compile."""
    with suppress(OSError, ValueError):
        terminal.write(f"\r{text}\r")
        terminal.flush()
