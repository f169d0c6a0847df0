"""Where programs run: the native module, its transports and targets, and their processes."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias, get_args

from dtensor.errors import Error

if TYPE_CHECKING:
    from dtensor import _native

Transport: TypeAlias = Literal["threads", "mpi", "nccl"]
Target: TypeAlias = Literal["cpu", "cuda", "cuda-emulated"]

_VARIABLE = "DTENSOR_TRANSPORT"


class Backend(NamedTuple):
    """How devices communicate, and what code they run."""

    transport: str
    target: str
    """Empty for the one that the transport implies."""

    @property
    def platform(self) -> str:
        """What JAX calls the devices. Emulated GPUs run the program of real ones."""
        target = self.target or ("cuda" if self.transport == "nccl" else "cpu")
        return target.removesuffix("-emulated")

    def process(self) -> tuple[int, int]:
        """Returns the index of this process and the number of them. The first call joins them."""
        with _loading():
            from dtensor import _native
        return _native.process(self.transport)


def choose_backend(transport: Transport | None, target: Target | None = None) -> Backend:
    """Checks the settings of a step, and fills in their defaults. It starts nothing."""
    if target is not None:
        _check_choice("target", target, get_args(Target))
    if transport is not None:
        _check_choice("transport", transport, get_args(Transport))
        return Backend(transport, target or "")
    default = os.environ.get(_VARIABLE) or ("nccl" if target == "cuda" else "threads")
    _check_choice(_VARIABLE, default, get_args(Transport))
    return Backend(default, target or "")


def process_index(transport: Transport | None = None) -> int:
    """Returns the rank of this process, which is 0 on `threads`. The default is as in `jit`.

    The first call starts the transport, and so waits for the other processes.
    """
    return choose_backend(transport).process()[0]


def process_count(transport: Transport | None = None) -> int:
    """Returns the number of processes, which is 1 on `threads`. See `process_index`."""
    return choose_backend(transport).process()[1]


def partition(mlir: str | bytes, options: str) -> _native.Program:
    """Parses and partitions a global program."""
    with _loading():
        from dtensor import _native
    return _native.Program(mlir, options)


def _check_choice(setting: str, value: object, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise Error(f"{setting}: expected one of {', '.join(map(repr, choices))}, got {value!r}")


@contextmanager
def _loading() -> Iterator[None]:
    """Guards an import of the native module. Those are late, so the importer needs no build."""
    try:
        yield
    except ImportError as error:
        raise Error(f"cannot load dtensor's native module (run `./dev build`): {error}") from error
