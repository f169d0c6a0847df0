"""Reduces locations to the user's source line, and makes errors that name it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import cast

from jaxlib.mlir import ir

from dtensor.errors import Error
from dtensor.importer.rewriting import blocks_of

# What MLIR's parser calls the text that it was handed.
_PARSED_TEXT = "-"


def shorten_locations(root: ir.Operation, filename: str) -> None:
    """Cuts each location under `root` down to its innermost frame, and the names around that.

    JAX has already left its own frames out. The names are those of the op's scopes and of the
    frame's function, which a profiler shows. An op with no frame takes its parent's. The arguments
    of functions keep their locations, which hold their Python names.
    """

    @cache
    def shortened(location: ir.Location, inherited: ir.Location) -> ir.Location:
        while isinstance(location, ir.CallSiteLoc):
            has_frame = _innermost_frame(location.callee, filename) is not None
            location = location.callee if has_frame else location.caller
        if isinstance(location, ir.NameLoc):
            return ir.Location.name(location.name_str, shortened(location.child_loc, inherited))
        return _innermost_frame(location, filename) or inherited

    def shorten(op: ir.Operation, inherited: ir.Location) -> None:
        op.location = shortened(op.location, inherited)
        if not op.regions:
            return
        frame = _innermost_frame(op.location, filename) or inherited
        for block in blocks_of(op):
            for argument in block.arguments:
                if op.name != "func.func" or not isinstance(argument.location, ir.NameLoc):
                    argument.set_location(frame)
            for view in block.operations:
                shorten(view.operation, frame)

    shorten(root, ir.Location.file(filename, 1, 1))


class _LocatedError(Exception):
    """A refusal on its way to `located_errors`, which knows the name of the source."""

    def __init__(self, location: ir.Location, message: str) -> None:
        super().__init__(message)
        self.location = location


def error_at(op: ir.Operation, message: str) -> Exception:
    """Returns an exception that `located_errors` reports at the source line of `op`."""
    return _LocatedError(op.location, message)


@contextmanager
def located_errors(filename: str) -> Iterator[None]:
    """Turns a refusal, or a failure of MLIR's parser, verifier or passes, into an `Error`."""
    try:
        yield
    except _LocatedError as error:
        raise Error(f"{_describe(error.location, filename)}: error: {error}") from None
    except RecursionError:
        raise Error(f"{filename}: error: regions, calls or tuples nest too deep") from None
    except ir.MLIRError as error:
        if not error.error_diagnostics:
            raise Error(f"{filename}: error: {error.message}") from None
        first = error.error_diagnostics[0]
        location = ir.Location.from_attr(first.location.attr)  # Recovers its subclass.
        raise Error(f"{_describe(location, filename)}: error: {first.message}") from None


def _describe(location: ir.Location, filename: str) -> str:
    frame = _innermost_frame(location, filename)
    if frame is None or frame.start_line == 0:
        return filename
    return f"{frame.filename}:{frame.start_line}:{frame.start_col}"


def _innermost_frame(location: ir.Location, filename: str) -> ir.FileLineColLoc | None:
    while isinstance(location, ir.NameLoc):
        location = location.child_loc
    if isinstance(location, ir.CallSiteLoc):
        callee = _innermost_frame(location.callee, filename)
        return callee or _innermost_frame(location.caller, filename)
    if isinstance(location, ir.FileLineColLoc):
        file = filename if location.filename == _PARSED_TEXT else location.filename
        return ir.FileLineColLoc.get(file, location.start_line, location.start_col)
    if isinstance(location, ir.FusedLoc):
        frames = (
            _innermost_frame(part, filename) for part in cast(list[ir.Location], location.locations)
        )
        return next(filter(None, frames), None)
    return None
