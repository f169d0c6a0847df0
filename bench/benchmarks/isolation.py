"""Runs a measurement in a process of its own, so that it inherits no caches and no memory."""

import multiprocessing
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal, TypeVar

from .running import configure_jax

T = TypeVar("T")


@contextmanager
def isolated(
    start_method: Literal["spawn", "forkserver"],
    generator: Callable[..., Iterator[T]],
    *args: Any,
    packages: Path | None = None,
) -> Iterator[Callable[[], T]]:
    """Gives a function that gets the next item of `generator(*args)` from a new process.

    The process sleeps between items. It starts with JAX imported but never used, and without
    dtensor. `forkserver` saves the time of that import, but shares pages between processes.
    A process from `spawn` finds modules in the folder `packages` first.
    """
    context = multiprocessing.get_context(start_method)
    context.set_forkserver_preload([__name__])
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, generator, args))
    with _searching(packages):  # The new process copies the search path.
        process.start()
    theirs.close()

    def next_item() -> T:
        try:
            ours.send(None)
            return ours.recv()
        except (EOFError, ConnectionError):
            raise SystemExit(f"the process that measures {args} failed") from None

    try:
        yield next_item
    finally:
        process.kill()
        process.join()
        ours.close()


@contextmanager
def _searching(folder: Path | None) -> Iterator[None]:
    before = sys.path[:]
    if folder is not None:
        sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path[:] = before


def _serve(pipe: Connection, generator: Callable[..., Iterator[Any]], args: Any) -> None:
    configure_jax()
    pipe.recv()
    for item in generator(*args):
        pipe.send(item)
        pipe.recv()
