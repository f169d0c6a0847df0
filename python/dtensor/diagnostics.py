"""Our warnings, and how the compiler's diagnostics reach Python's `warnings` module."""

from __future__ import annotations

import inspect
import json
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from dtensor import _native


class CompileWarning(UserWarning):
    """A program compiles, but may not run as its author expects. The message names the line."""


class GatherWarning(CompileWarning):
    """An op cannot work on a split operand, so the devices gather that operand first."""


class PlacementWarning(UserWarning):
    """A `dtensor.Array` is not where a step needs it, so it goes there by way of the host."""


class Diagnostic(NamedTuple):
    """A warning or a remark of the compiler."""

    severity: Literal["warning", "remark"]
    category: Literal["gather", ""]
    file: str | None
    line: int | None
    summary: str
    """The first line of `text`."""
    text: str
    """All of it, with its notes and the source that it quotes."""

    def as_warning(self) -> CompileWarning:
        """Returns the summary in the class of its category."""
        return (GatherWarning if self.category == "gather" else CompileWarning)(self.summary)


def diagnostics_of(program: _native.Program) -> list[Diagnostic]:
    """Returns what the compiler has said of `program` so far."""
    entries = json.loads(program.diagnostics())
    return [Diagnostic(*(entry[name] for name in Diagnostic._fields)) for entry in entries]


def warnings_among(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Returns each distinct warning among the compiler's diagnostics."""
    return list({each.summary: each for each in diagnostics if each.severity == "warning"}.values())


def issue_warnings(diagnostics: Iterable[Diagnostic]) -> None:
    """Issues the warnings among the compiler's diagnostics, each from the line that it is about."""
    for each in warnings_among(diagnostics):
        warnings.warn_explicit(each.as_warning(), None, each.file or "<unknown>", each.line or 0)


def warn_caller(warning: Warning) -> None:
    """Issues a warning from the line that called into this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("dtensor."):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)
