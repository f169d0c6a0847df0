"""Runs a measurement in a process of its own, so that it inherits no caches and no memory."""

import multiprocessing
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any, Literal, TypeVar

from .running import configure_jax

T = TypeVar("T")


@contextmanager
def isolated(
    start_method: Literal["spawn", "forkserver"], generator: Callable[..., Iterator[T]], *args: Any
) -> Iterator[Callable[[], T]]:
    """Gives a function that gets the next item of `generator(*args)` from a new process.

    The process sleeps between items. It starts with JAX imported but never used, and without
    dtensor. `forkserver` saves the time of that import, but shares pages between processes.
    """
    context = multiprocessing.get_context(start_method)
    context.set_forkserver_preload([__name__])
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, generator, args))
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


def _serve(pipe: Connection, generator: Callable[..., Iterator[Any]], args: Any) -> None:
    configure_jax()
    pipe.recv()
    for item in generator(*args):
        pipe.send(item)
        pipe.recv()
