"""Spells Python options the way the partitioning pipeline reads them."""

import re
from collections.abc import Mapping
from typing import TypeAlias

from dtensor.errors import Error

Options: TypeAlias = Mapping[str, bool | int | str]

_NAME = re.compile(r"[a-z][a-z0-9_-]*")
_WORD = re.compile(r"""[^\s"'{}]+""")


def options_text(options: Options | None) -> str:
    """Returns `name=value` pairs. It is the pipeline that knows which names there are."""
    if options is None:
        return ""
    if not isinstance(options, Mapping):
        raise Error(f"options: expected a dict, got {type(options).__name__}")
    return " ".join(_option_text(name, value) for name, value in options.items())


def _option_text(name: str, value: bool | int | str) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise Error(f"options: {name!r} is not the name of an option")
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if not isinstance(value, int | str) or not _WORD.fullmatch(text):
        raise Error(f"options[{name!r}]: expected a bool, an int or one word, got {value!r}")
    return f"{name.replace('_', '-')}={text}"
