"""The speeds that let the solver minimise time."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import TypeAlias

from dtensor.errors import Error

ByAxis: TypeAlias = float | Mapping[str, float]


@dataclass(frozen=True)
class Machine:
    """A model of the hardware. With one, the solver minimises time, and not bytes."""

    flops: float
    """What one device does in a second."""
    bandwidth: ByAxis
    """The bytes that a device sends in a second: along any mesh axis, or along each by name."""
    latency: ByAxis = 0.0
    """The seconds that it takes to start a collective, likewise. An axis left out has none."""

    def __post_init__(self) -> None:
        _check_number("flops", self.flops, may_be_zero=False)
        for name, value in self._links().items():
            if not isinstance(value, Mapping):
                _check_number(name, value, may_be_zero=name == "latency")
                continue
            for axis, number in value.items():
                if not isinstance(axis, str) or not axis or set(axis) & set("\"'{}"):
                    raise Error(
                        f"Machine: {name} takes axis names without quotes or braces, got {axis!r}"
                    )
                _check_number(f"{name}[{axis!r}]", number, may_be_zero=name == "latency")
            object.__setattr__(self, name, dict(value))

    def check_axes(self, axes: Collection[str]) -> None:
        """Raises an `Error` if the model names an axis that is not one of a program's `axes`."""
        for name, value in self._links().items():
            for axis in value if isinstance(value, Mapping) else ():
                if axis not in axes:
                    raise Error(
                        f"machine: {name} names the unknown axis {axis!r}; "
                        f"the axes are {sorted(axes)}"
                    )

    def options(self) -> dict[str, str]:
        """Returns the model as options of the partitioning pipeline."""
        options = {"device-flops": repr(float(self.flops))}
        for name, value in self._links().items():
            if not isinstance(value, Mapping):
                options[name] = repr(float(value))
            elif value:
                entries = (f'"{axis}:{float(number)!r}"' for axis, number in value.items())
                options[name] = f"{{{','.join(entries)}}}"
        return options

    def _links(self) -> dict[str, ByAxis]:
        return {"bandwidth": self.bandwidth, "latency": self.latency}


def _check_number(name: str, value: object, *, may_be_zero: bool) -> None:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not math.isfinite(number) or number < 0 or (number == 0 and not may_be_zero):
        wanted = "a number that is not negative" if may_be_zero else "a positive number"
        raise Error(f"Machine: {name} must be {wanted}, got {value!r}")
