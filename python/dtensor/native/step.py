"""The callable that `jit` and `from_stablehlo` return."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from jax.tree_util import PyTreeDef

from dtensor.errors import Error
from dtensor.frontend.values import as_passed
from dtensor.native.program import Program
from dtensor.report.plan import Plan

if TYPE_CHECKING:
    from dtensor import _native


class DeviceStats(NamedTuple):
    """What one device did in a call."""

    bytes_sent: float
    """The bytes that it sent, under the ring model."""
    bytes_received: int
    """The bytes that it received from other devices in point-to-point transfers."""
    seconds: float
    """Its time in the call."""
    communication_seconds: float
    """The part of `seconds` that it spent communicating or waiting."""


class Call(NamedTuple):
    """Arguments, flattened, and the program that takes them."""

    program: Program
    leaves: list[Any]
    argument_tree: PyTreeDef
    """The structure of `(args, kwargs)`, with None for each static one."""


class Step(ABC):
    """A function that runs partitioned over one or more meshes."""

    last_bytes_sent: int = 0
    """The most bytes that one device sent in the last call, as the runtime counted them.
    Only the devices of this process count."""
    _last_stats: Sequence[_native.RankStats] = ()

    @property
    def last_stats(self) -> list[DeviceStats]:
        """What each device did in the last call, in order of kind and then id.

        The devices of other processes have zeros.
        """
        return [
            DeviceStats(*(getattr(rank, field) for field in DeviceStats._fields))
            for rank in self._last_stats
        ]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Runs the step and returns when its results, which stay sharded, are ready."""
        call = self._bind(args, kwargs)
        results, self.last_bytes_sent, self._last_stats = call.program.run(call.leaves)
        return results

    def place(self, /, *args: Any, **kwargs: Any) -> Any:
        """Returns `args` sharded as the step needs them, so that calls move no data.

        Given keywords, it returns the pair `(args, kwargs)`.
        """
        call = self._bind(args, kwargs)
        new_args, new_kwargs = call.argument_tree.unflatten(call.program.place(call.leaves))
        return as_passed(
            tuple(old if new is None else new for old, new in zip(args, new_args, strict=True)),
            {key: kwargs[key] if new is None else new for key, new in new_kwargs.items()},
        )

    def check(self, /, *args: Any, tolerance: float | None = None, **kwargs: Any) -> None:
        """Runs the step, and compares it with plain JAX on one device. Nothing is donated.

        If JAX cannot run the step on the CPU, this warns and compares with dtensor's own reference.

        Args:
            *args: The arguments of a call.
            tolerance: The largest error of a float, relative to the largest magnitude in its
                result. By default, each result may be off by a few times its own rounding noise.
            **kwargs: The keyword arguments of the call.

        Raises:
            Error: If a result differs, or two devices that should hold copies do. It names the
                result and, if it can, the first op that diverges, its source line and the device.
        """
        if tolerance is not None and not (isinstance(tolerance, int | float) and tolerance >= 0):
            raise Error(f"tolerance: expected a number that is not negative, got {tolerance!r}")
        call = self._bind(args, kwargs)
        call.program.check(call.leaves, tolerance)

    def plan(self, /, *args: Any, **kwargs: Any) -> Plan:
        """Partitions the step for arrays or `ShapeDtypeStruct`s, and runs nothing."""
        return self._bind(args, kwargs).program.plan

    @abstractmethod
    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        """Checks the arguments and finds the program for them."""
