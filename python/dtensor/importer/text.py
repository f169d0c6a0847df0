"""Makes text, as editors save it, fit for MLIR's parser."""

import json
import re
from itertools import islice

import numpy as np

from dtensor.compiler import limits
from dtensor.errors import Error

_STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
_COMMENT = r"//[^\n\r]*"
_NOT_CODE = re.compile(f"{_STRING}|{_COMMENT}|->")
_OPENING, _CLOSING = b"([{<", b")]}>"
_NOT_BRACKETS = bytes(set(range(256)) - set(_OPENING + _CLOSING))


def decode(source: bytes) -> str:
    """Reads any form of Unicode.

    A byte of a legacy encoding becomes an escape that MLIR lacks. So it is harmless in a comment,
    and anywhere else the parser refuses it at its line.
    """
    return source.decode(json.detect_encoding(source), errors="backslashreplace")


def check_nesting(text: str, filename: str) -> None:
    """Refuses the first bracket that is nested too deep."""
    brackets = _NOT_CODE.sub("", text).encode(errors="replace").translate(None, _NOT_BRACKETS)
    opens = np.isin(np.frombuffer(brackets, np.uint8), list(_OPENING))
    depths = np.where(opens, 1, -1).cumsum()
    depths -= np.minimum.accumulate(depths.clip(max=0))  # A bracket may close nothing.
    for number in np.flatnonzero(depths > limits().nesting)[:1]:
        code = _NOT_CODE.sub(lambda match: " " * len(match[0]), text)
        at = next(islice(re.finditer(r"[][(){}<>]", code), number, None)).start()
        line, column = text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at)
        message = f"brackets nest more than {limits().nesting} deep"
        raise Error(f"{filename}:{line}:{column}: error: {message}")


def printable(filename: str) -> str:
    """Escapes the bytes of a file's name that are not UTF-8, which MLIR's bindings refuse."""
    return filename.encode(errors="surrogateescape").decode(errors="backslashreplace")
