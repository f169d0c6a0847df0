"""The speeds of a cluster, from which the time of a step is predicted."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from numbers import Real
from typing import Any, TypeAlias

from dtensor.compiler import check_machine, machine_presets
from dtensor.errors import Error

ByAxis: TypeAlias = float | Mapping[str, float]


@dataclass(frozen=True)
class Machine:
    """A model of the hardware. With one, the solver minimises time, and not bytes.

    Every figure is for one device. Work whose rate or latency is None is taken to need no time.
    """

    flops: float
    """What it does in a second, in matrix products."""
    bandwidth: ByAxis
    """The bytes that it sends in a second: along any mesh axis, or along each by name."""
    latency: ByAxis = 0.0
    """The seconds that it takes to start a collective, likewise. An axis left out has none."""
    _: KW_ONLY
    flops_by_type: Mapping[str, float] = field(default_factory=dict, hash=False)
    """In place of `flops`, for any of `f64`, `f32`, `f16`, `bf16`, `f8` and `i8`."""
    vector_flops: float | None = None
    """The scalar operations of a second, outside matrix products."""
    memory: int | None = None
    """Its bytes. They are a limit in a search, and wherever they are passed as `memory_limit`."""
    memory_bandwidth: float | None = None
    """The bytes that it reads or writes in a second."""
    allocation_bandwidth: float | None = None
    """The bytes of temporaries that it gets in a second, if each call takes new ones."""
    kernel_latency: float | None = None
    """The seconds that any kernel takes to start."""
    devices_per_host: int | None = None
    """`bandwidth` and `latency` hold among this many consecutive devices."""
    network_bandwidth: float | None = None
    """The bytes that it sends to another host in a second."""
    network_latency: float | None = None
    """The seconds that each further host adds to a collective."""
    torus_rank: int | None = None
    """The dims of a torus that takes the place of a host. `bandwidth` and `latency` are a hop's."""
    torus_devices: int | None = None
    """The most devices in one torus."""
    torus_wrap: int | None = None
    """A dim of a slice closes a ring if its length is a multiple of this."""
    product_efficiency: float | None = None
    """The share of `flops` that products reach. None means all."""
    convolution_efficiency: float | None = None
    """The same for convolutions. None means that of products."""
    attention_efficiency: float | None = None
    """The same for a fused kernel of attention. None means that there is no such kernel."""
    memory_efficiency: float | None = None
    """The share of `memory_bandwidth` that kernels reach. None means all."""
    link_efficiency: float | None = None
    """The share of `bandwidth` that collectives reach, likewise."""
    network_efficiency: float | None = None
    """The share of `network_bandwidth` that they reach, likewise."""
    overlap: float | None = None
    """The share of a collective's time in which kernels make progress too. None means all."""
    name: str = field(default="", compare=False)
    sources: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    """Where the figures come from, by the name of a field, or one like `flops_by_type.f32`."""

    @classmethod
    def preset(cls, name: str) -> "Machine":
        """Returns a common accelerator, such as `h100`. `dataclasses.replace` changes a figure."""
        presets = machine_presets()
        if not isinstance(name, str) or name.lower() not in presets:
            raise Error(f"there is no machine {name!r}; the presets are {', '.join(presets)}")
        figures: dict[str, Any] = {"flops_by_type": {}, "sources": {}}
        for key, value, source in presets[name.lower()]:
            setting, _, element = key.replace("-", "_").partition(".")
            if element:
                figures["flops_by_type"][element] = float(value)
            else:
                figures[setting] = int(value) if setting in _COUNTS else float(value)
            figures["sources"][f"flops_by_type.{element}" if element else setting] = source
        return cls(**figures, name=name.lower())

    @classmethod
    def measure(cls, devices: Sequence[Any] | None = None) -> "Machine":
        """Calibrates a model by microbenchmarks on JAX's devices, by default on all of them."""
        from dtensor.jax.calibration import measure  # That package imports this module.

        return cls(**measure(devices))

    def __post_init__(self) -> None:
        _check_number("flops", self.flops, may_be_zero=False)
        if not isinstance(self.flops_by_type, Mapping):
            raise Error(f"Machine: flops_by_type must be a dict, got {self.flops_by_type!r}")
        for name, value in {**self._links(), "flops_by_type": self.flops_by_type}.items():
            if not isinstance(value, Mapping):
                _check_number(name, value, may_be_zero=name == "latency")
                continue
            for key, number in value.items():
                if not isinstance(key, str) or not key or set(key) & set("\"'{}"):
                    names = "type names" if name == "flops_by_type" else "axis names"
                    raise Error(
                        f"Machine: {name} takes {names} without quotes or braces, got {key!r}"
                    )
                _check_number(f"{name}[{key!r}]", number, may_be_zero=name == "latency")
            object.__setattr__(self, name, dict(value))
        for name, value in {**self._figures(), "memory": self.memory}.items():
            if value is not None:
                _check_number(name, value, may_be_zero=name.endswith(("latency", "overlap")))
        if settings := self._settings():
            check_machine([f"flops:{float(self.flops)!r}", *settings])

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
        if settings := self._settings():
            options["machine"] = ",".join(settings)
        return options

    def _axis_names(self) -> list[str]:
        """Returns the axes that a mesh must have, if the bandwidth is given by axis."""
        return list(self.bandwidth) if isinstance(self.bandwidth, Mapping) else []

    def _links(self) -> dict[str, ByAxis]:
        return {"bandwidth": self.bandwidth, "latency": self.latency}

    def _figures(self) -> dict[str, Any]:
        """Returns the optional numbers that bear on time."""
        names = (each.name for each in fields(self) if each.default is None)
        return {name: getattr(self, name) for name in names if name != "memory"}

    def _settings(self) -> list[str]:
        """Returns the entries of the pipeline's option `machine`."""
        figures = {name.replace("_", "-"): value for name, value in self._figures().items()}
        figures |= {f"flops.{element}": value for element, value in self.flops_by_type.items()}
        return [f"{key}:{float(value)!r}" for key, value in figures.items() if value is not None]


_COUNTS = frozenset(each.name for each in fields(Machine) if each.type == int | None)


def not_a_machine(value: object) -> Error:
    """Returns the error for a setting `machine` of another type."""
    hint = f"; use Machine.preset({value!r})" if isinstance(value, str) else ""
    return Error(f"machine: expected a dtensor.Machine, got {type(value).__name__}{hint}")


def _check_number(name: str, value: object, *, may_be_zero: bool) -> None:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not math.isfinite(number) or number < 0 or (number == 0 and not may_be_zero):
        wanted = "a number that is not negative" if may_be_zero else "a positive number"
        raise Error(f"Machine: {name} must be {wanted}, got {value!r}")
