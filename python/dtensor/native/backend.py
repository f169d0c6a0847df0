"""Where programs run: the transports and targets of our runtime, and their processes."""

import os
from typing import Literal, NamedTuple, TypeAlias, get_args

from dtensor.compiler import loading
from dtensor.errors import Error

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
        with loading():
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


def _check_choice(setting: str, value: object, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise Error(f"{setting}: expected one of {', '.join(map(repr, choices))}, got {value!r}")
