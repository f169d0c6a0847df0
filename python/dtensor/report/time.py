"""The predicted time of a call."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any


@dataclass(frozen=True)
class Time:
    """The seconds of one call on one device, by what they are spent on. All are predicted."""

    compute: float
    """In kernels that arithmetic bounds."""
    memory: float
    """In kernels that memory traffic bounds."""
    communication: float
    """In waiting for the collectives that no kernel hides."""
    is_exact: bool
    """False if a branch, or a loop of unknown length, was counted once."""

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> Time:
        """Reads an entry of the compiler's report."""
        return cls(**{field.name: entry[field.name] for field in fields(cls)})
