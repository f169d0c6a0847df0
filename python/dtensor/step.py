"""The callable that `jit` and `from_stablehlo` return."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from jax.tree_util import PyTreeDef

from dtensor.errors import Error
from dtensor.plan import Plan
from dtensor.program import Program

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
    """The structure of the arguments, with None for each static one."""
    result_tree: PyTreeDef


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

    def __call__(self, *args: Any) -> Any:
        """Runs the step and returns when its results, which stay sharded, are ready."""
        call = self._bind(args)
        results, self.last_bytes_sent, self._last_stats = call.program.run(call.leaves)
        return call.result_tree.unflatten(results)

    def place(self, *args: Any) -> tuple[Any, ...]:
        """Returns `args` sharded as the step needs them, so that calls move no data."""
        call = self._bind(args)
        placed = call.argument_tree.unflatten(call.program.place(call.leaves))
        return tuple(old if new is None else new for old, new in zip(args, placed, strict=True))

    def check(self, *args: Any, tolerance: float | None = None) -> None:
        """Runs the step and its unpartitioned form, and compares them. Nothing is donated.

        Args:
            *args: The arguments of a call.
            tolerance: The largest error of a float, relative to the largest magnitude in its
                result. The default follows the types that the step computes in, and allows for
                results that are mere rounding noise.

        Raises:
            Error: If a result differs, or two devices that should hold copies do. It names the
                first op that diverges, its source line and the device.
        """
        if tolerance is not None and not (isinstance(tolerance, int | float) and tolerance >= 0):
            raise Error(f"tolerance: expected a number that is not negative, got {tolerance!r}")
        call = self._bind(args)
        call.program.check(call.leaves, tolerance)

    def plan(self, *args: Any) -> Plan:
        """Partitions the step for arrays or `ShapeDtypeStruct`s, and runs nothing."""
        return self._bind(args).program.plan

    @abstractmethod
    def _bind(self, args: tuple[Any, ...]) -> Call:
        """Checks the arguments and finds the program for them."""
