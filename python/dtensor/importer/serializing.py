"""Hands a global program from jaxlib's MLIR to the compiler's, which is another release."""

import io

import jaxlib.version
from jaxlib.mlir import ir

from dtensor.errors import Error
from dtensor.importer.loading import make_context
from dtensor.importer.locations import located_errors

# MLIR keeps its bytecode readable by later releases only. Up to this jaxlib, the compiler is known
# to read it rightly or not at all. It gets text from the others.
_NEWEST_WITH_BYTECODE = (0, 10, 2)
# Like text, this version holds properties as named attributes, and keeps no order of uses.
_BYTECODE_VERSION = 2


def serialize(module: ir.Operation) -> str | bytes:
    """Returns a module in the quickest form that the compiler may read.

    Whoever reads bytecode verifies it, so only a module that is to be printed is verified here.
    """
    if jaxlib.version.__version_info__ > _NEWEST_WITH_BYTECODE:
        module.verify()
        return _print(module)
    buffer = io.BytesIO()
    module.write_bytecode(buffer, _BYTECODE_VERSION)
    return buffer.getvalue()


def as_text(code: str | bytes) -> str:
    """Returns the text of what `serialize` gave."""
    if isinstance(code, str):
        return code
    with make_context(), located_errors("<program>"):
        return _print(ir.Module.parse(code).operation)


def is_unreadable_bytecode(error: Error) -> bool:
    """Tells whether the compiler met a code that is newer than its MLIR, as that of `f8E5M2` is."""
    return f"note: in bytecode version {_BYTECODE_VERSION} produced by" in str(error)


def _print(module: ir.Operation) -> str:
    return str(module.get_asm(enable_debug_info=True, assume_verified=True))
