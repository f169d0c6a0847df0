"""The communication ops of a plan, and why each is there."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

from dtensor.report.names import read_scope


@dataclass(frozen=True)
class Part:
    """One of the tensors that a collective moves. A batched collective has several."""

    type: str
    """The MLIR type of a device's block."""
    bytes: int
    """Its share of what one device sends in one execution."""
    location: str
    """The source line that it comes from."""
    reason: str
    """Why it has to move."""
    before: str | None
    """The layout that it has, such as `[x, _]`. None if the op does not change a layout."""
    after: str | None
    """The layout that it is on its way to, which may take further collectives."""
    file: str | None = None
    """The file of `location`, if that is known."""
    line: int | None = None
    """Its line, likewise."""
    path: str | None = None
    """The argument that it is, or is a slice or a cast of, such as `params['w']`."""
    scope: str = ""
    """The named scopes and modules round its op, such as `Block_0/Dense_1`."""
    is_gradient: bool = False
    """Whether the backward pass makes it, other than by recomputing the forward pass."""

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> Part:
        """Reads an entry of the compiler's report."""
        path, scope = entry.get("path"), read_scope(entry.get("scope"))
        derived = {key: entry[key] and entry[key]["text"] for key in ("before", "after")}
        derived |= {"path": path, "scope": scope.path}
        derived["is_gradient"] = scope.is_gradient and path is None
        values = entry | derived
        return cls(**{field.name: values[field.name] for field in fields(cls)})

    @property
    def name(self) -> str:
        """What a report calls it, from its path or else its scope. It may be empty."""
        if self.path is not None:
            return self.path
        if self.is_gradient:
            return f"gradient of {self.scope}" if self.scope else "a gradient"
        return self.scope and f"value in {self.scope}"


@dataclass(frozen=True)
class Collective:
    """One communication op of the per-device program."""

    kind: str
    """The op, such as `all_reduce`."""
    reduction: str
    """`sum`, `max` and so on, or empty for an op that only moves data."""
    axes: str
    """The mesh axes that it runs along, such as `[y]`."""
    group_size: int
    """The number of devices in each group."""
    type: str
    """The MLIR type of what it moves."""
    bytes: int
    """What one device sends in one execution."""
    times: int
    """Its executions in one call: the product of the trip counts of the loops around it."""
    times_known: bool
    """Whether all those trip counts are known before the run."""
    times_bounded: bool
    """Whether `times` is an upper bound. If it is neither, an unknown loop was counted once."""
    location: str
    """The source line that it comes from."""
    parts: tuple[Part, ...]
    """The tensors that it moves."""
    file: str | None = None
    """The file of `location`, if that is known."""
    line: int | None = None
    """Its line, likewise."""

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> Collective:
        """Reads an entry of the compiler's report."""
        parts: dict[str, Any] = {"parts": tuple(map(Part.from_json, entry["parts"]))}
        return cls(**{field.name: entry[field.name] for field in fields(cls)} | parts)

    @property
    def bytes_sent(self) -> int:
        """What one device sends for this op in one call."""
        return self.bytes * self.times

    @property
    def reason(self) -> str:
        """Why it is there: the distinct reasons of its parts."""
        return "; ".join(dict.fromkeys(part.reason for part in self.parts))

    @property
    def before(self) -> str | None:
        """The layout that its parts have, if they have one in common."""
        return _common(part.before for part in self.parts)

    @property
    def after(self) -> str | None:
        """The layout that its parts are on their way to, if they have one in common."""
        return _common(part.after for part in self.parts)


def _common(layouts: Iterable[str | None]) -> str | None:
    distinct = set(layouts)
    return distinct.pop() if len(distinct) == 1 else None
