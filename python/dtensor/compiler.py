"""The way in to the native module, which is loaded on first use."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from dtensor.errors import Error

if TYPE_CHECKING:
    from dtensor import _native


def partition(mlir: str | bytes, options: str) -> _native.Program:
    """Parses and partitions a global program."""
    with loading():
        from dtensor import _native
    return _native.Program(mlir, options)


@contextmanager
def loading() -> Iterator[None]:
    """Guards an import of the native module."""
    try:
        yield
    except ImportError as error:
        raise Error(f"cannot load dtensor's native module (run `./dev build`): {error}") from error
