"""Hands the compiler's warnings to Python's `warnings` module."""

import re
import warnings
from collections.abc import Iterable

UNNAMED = "<program>"
"""What the compiler calls the text that it is given."""

# The first line of a diagnostic. Those after it quote the source.
_WARNING = re.compile(r"(?:(?P<file>.*?):(?P<line>\d+)(?::\d+)?: )?warning: (?P<text>.*)")


class CompileWarning(UserWarning):
    """A program compiles, but may not run as its author expects. The message names the line."""


class GatherWarning(CompileWarning):
    """An op cannot work on a split operand, so the devices gather that operand first."""


def naming_file(text: str, filename: str) -> str:
    """Makes the locations in the compiler's own input name the file that it was read from."""
    return text.replace(f"{UNNAMED}:", f"{filename}:")


def warnings_among(diagnostics: Iterable[str]) -> list[CompileWarning]:
    """Returns each distinct warning among the compiler's diagnostics."""
    matches = filter(None, map(_WARNING.match, diagnostics))
    messages = dict.fromkeys(match[0] for match in matches)
    return [
        (GatherWarning if " gathers it " in each else CompileWarning)(each) for each in messages
    ]


def issue_warnings(diagnostics: Iterable[str]) -> None:
    """Issues the warnings among the compiler's diagnostics, each from the line that it is about."""
    for warning in warnings_among(diagnostics):
        match = _WARNING.match(str(warning))
        assert match is not None
        warnings.warn_explicit(warning, None, match["file"] or "<unknown>", int(match["line"] or 0))
