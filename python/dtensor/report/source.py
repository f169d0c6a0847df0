"""The user's source lines, and text that is safe to print."""

import linecache
import os
from pathlib import Path

NO_LINE = "unknown"
_MAX_CHARACTERS = 96
_MAX_FILE_BYTES = 2**24


def source_line(file: str | None, line: int | None) -> str:
    """Returns `file:line` without the working directory, or `NO_LINE`."""
    return NO_LINE if file is None else f"{file}:{line}".removeprefix(f"{Path.cwd()}{os.sep}")


def source_text(file: str | None, line: int | None) -> str:
    """Returns the start of a line as the file has it now, or nothing if it cannot be read."""
    if file is None or line is None:
        return ""
    try:
        linecache.checkcache(file)
        # A notebook's cells are only in the cache. A pipe or a device might never end.
        is_file = Path(file).is_file() and Path(file).stat().st_size <= _MAX_FILE_BYTES
        text = linecache.getline(file, line).strip() if is_file or file in linecache.cache else ""
    except (OSError, ValueError):
        return ""
    return visible(text if len(text) <= _MAX_CHARACTERS else f"{text[:_MAX_CHARACTERS]} ...")


def visible(text: str) -> str:
    """Spells out the characters that a terminal would act on, or not show."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
