"""Spells Python options the way the partitioning pipeline reads them."""

import string
from collections.abc import Mapping
from numbers import Real
from typing import TypeAlias

from dtensor.errors import Error
from dtensor.frontend.splits import meshes_of
from dtensor.importer import ImportedProgram
from dtensor.machine import Machine, not_a_machine

Options: TypeAlias = Mapping[str, bool | float | str]

XLA_MEMORY_MARGIN = 0.15
"""The share that is added to a predicted peak before it is held to a limit, where XLA assigns the
buffers. `./dev bench search` compares the two."""

_NAME_CHARACTERS = frozenset(string.ascii_lowercase + string.digits + "_-")


class PipelineOptions:
    """The settings of a step that go to the pipeline, which knows which names there are."""

    def __init__(
        self,
        options: Options | None,
        memory_limit: float | None,
        max_bytes: float | None,
        machine: Machine | None,
        *,
        for_xla: bool = False,
    ) -> None:
        if options is not None and not isinstance(options, Mapping):
            raise Error(f"options: expected a dict, got {type(options).__name__}")
        if machine is not None and not isinstance(machine, Machine):
            raise not_a_machine(machine)
        given = dict(_spelled(name, value) for name, value in (options or {}).items())
        settings = {} if machine is None else machine.options()
        if for_xla:
            # A `jax.Array` holds only even layouts, and XLA assigns its own buffers.
            settings["even-signature"] = "true"
            given.setdefault("confirm-memory", "false")
            if memory_limit is not None:
                given.setdefault("memory-margin", str(XLA_MEMORY_MARGIN))
        for name, value in (("memory_limit", memory_limit), ("max_bytes", max_bytes)):
            if value is not None:
                settings[name.replace("_", "-")] = str(_byte_count(name, value))
        if both := given.keys() & settings.keys():
            raise Error(f"options: {min(both).replace('-', '_')!r} is also given as a setting")
        self.text = " ".join(f"{name}={value}" for name, value in (given | settings).items())
        """The `name=value` pairs."""
        self._margin = given.get("memory-margin", "0")
        self._machine = machine

    @property
    def memory_margin(self) -> float:
        """The share that is added to a predicted peak."""
        try:
            return float(self._margin)
        except ValueError:
            raise Error(f"options: memory_margin must be a number, got {self._margin!r}") from None

    def text_for(self, program: ImportedProgram) -> str:
        """Checks the settings against a global program, and returns `name=value` pairs."""
        if self._machine is not None:
            self._machine.check_axes({axis for mesh in meshes_of(program) for axis in mesh.axes})
        return self.text


def _byte_count(name: str, value: float) -> int:
    number: object = value
    if not isinstance(number, Real) or isinstance(number, bool) or not 0 <= value < 2**63:
        raise Error(f"{name}: expected a number of bytes in [0, 2**63), got {value!r}")
    return int(value)


def _spelled(name: str, value: bool | float | str) -> tuple[str, str]:
    if not isinstance(name, str) or not name[:1].isalpha() or set(name) - _NAME_CHARACTERS:
        raise Error(f"options: {name!r} is not the name of an option")
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if (
        not isinstance(value, int | float | str)
        or text.split() != [text]
        or set(text) & set("\"'{}")
    ):
        raise Error(f"options[{name!r}]: expected a bool, a number or one word, got {value!r}")
    return name.replace("_", "-"), text
