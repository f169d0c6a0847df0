"""Makes text, as editors save it, fit for MLIR's parser."""

import codecs
import re
from contextlib import suppress

from dtensor.compiler import limits
from dtensor.errors import Error

_STRING_OR_COMMENT = r'("[^"\\\n]*(?:\\.[^"\\\n]*)*")|//[^\n\r]*'
_BRACKET = re.compile(rf"{_STRING_OR_COMMENT}|->|(?P<open>[(\[{{<])|(?P<close>[)\]}}>])")


def decode(source: bytes, filename: str) -> str:
    """Reads UTF-8, or UTF-16 that has a byte-order mark. Comments may be in a legacy encoding."""
    is_wide = source.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    with suppress(UnicodeDecodeError):
        return source.decode("utf-16" if is_wide else "utf-8-sig")
    with suppress(UnicodeDecodeError):
        return re.sub(_STRING_OR_COMMENT.encode(), rb"\1", source).decode("utf-8-sig")
    raise Error(f"{filename}: error: neither UTF-8 text nor MLIR bytecode")


def check_nesting(text: str, filename: str) -> None:
    """Refuses the first bracket that is nested too deep."""
    depth = 0
    for match in _BRACKET.finditer(text):
        if match.lastgroup == "close":
            depth = max(depth - 1, 0)
        elif match.lastgroup == "open" and (depth := depth + 1) > limits().nesting:
            at = match.start()
            line, column = text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at)
            message = f"brackets nest more than {limits().nesting} deep"
            raise Error(f"{filename}:{line}:{column}: error: {message}")


def printable(filename: str) -> str:
    """Escapes the bytes of a file's name that are not UTF-8, which MLIR's bindings refuse."""
    return filename.encode(errors="surrogateescape").decode(errors="backslashreplace")
