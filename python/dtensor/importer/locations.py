"""Reduces locations to the user's source line, and makes errors that name it."""

import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import PurePath
from typing import cast

from jaxlib.mlir import ir

from dtensor.errors import Error
from dtensor.importer.rewriting import OpIndex, blocks_of, body_of

# What MLIR's parser calls the text that it was handed.
_PARSED_TEXT = "-"
# By name, since a saved program may have been traced in another environment.
_PACKAGE_FOLDERS = frozenset({"site-packages", "dist-packages"})


def shorten_locations(ops: OpIndex, filename: str) -> None:
    """Cuts each location down to one frame, and the names around that.

    The frame is the innermost that is the user's: in the traced function, and in no installed
    library. If there is none, it is the innermost of all. The names are those of the op's scopes
    and of the frame's function, which a profiler shows. An op with no frame takes its parent's. The
    arguments of functions keep their locations, which hold their Python names.
    """
    outside, start = _frames_outside(ops.root), ir.Location.file(filename, 1, 1)
    # Equal locations have different hashes, but their attributes do not.
    known: dict[ir.Attribute, ir.Location | None] = {}

    def shortened(location: ir.Location) -> ir.Location | None:
        """Returns None if there is no frame."""
        if isinstance(location, ir.FileLineColLoc):  # In plain text, no two are the same.
            return _start_of(location, filename)
        if (key := location.attr) not in known:
            known[key] = cut(location)
        return known[key]

    def cut(location: ir.Location) -> ir.Location | None:
        if isinstance(location, ir.NameLoc):
            child = shortened(location.child_loc)
            return child and ir.Location.name(location.name_str, child)
        chosen = None
        for names, frame in _frames(location):
            if not _is_installed(frame.filename) and frame.attr not in outside:
                chosen = names, frame
                break
            chosen = chosen or (names, frame)
        if chosen is None:
            return None
        result: ir.Location = _start_of(chosen[1], filename)
        for name in reversed(chosen[0]):
            result = ir.Location.name(name, result)
        return result

    def frame_of(op: ir.Operation | None) -> ir.Location:
        return start if op is None else _innermost_frame(op.location, filename) or start

    for op in reversed(ops.find()):  # Parents come first.
        location = op.location
        op.location = shortened(location) or _with_names_of(location, frame_of(op.parent))
        if op.regions:
            frame = frame_of(op)
            for argument in (each for block in blocks_of(op) for each in block.arguments):
                if op.name != "func.func" or not isinstance(argument.location, ir.NameLoc):
                    argument.set_location(frame)


def _with_names_of(location: ir.Location, frame: ir.Location) -> ir.Location:
    if isinstance(location, ir.NameLoc):
        return ir.Location.name(location.name_str, _with_names_of(location.child_loc, frame))
    return frame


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
    return next((_start_of(frame, filename) for _, frame in _frames(location)), None)


def _start_of(frame: ir.FileLineColLoc, filename: str) -> ir.FileLineColLoc:
    file = filename if frame.filename == _PARSED_TEXT else frame.filename
    return ir.FileLineColLoc.get(file, frame.start_line, frame.start_col)


def _frames(location: ir.Location) -> Iterator[tuple[tuple[str, ...], ir.FileLineColLoc]]:
    """Yields each frame, from the innermost, with the names around it."""
    pending: list[tuple[tuple[str, ...], ir.Location]] = [((), location)]
    while pending:
        names, location = pending.pop()
        if isinstance(location, ir.FileLineColLoc):
            yield names, location
        elif isinstance(location, ir.NameLoc):
            pending.append(((*names, location.name_str), location.child_loc))
        elif isinstance(location, ir.CallSiteLoc):
            pending += (names, location.caller), (names, location.callee)
        elif isinstance(location, ir.FusedLoc):
            parts = cast(list[ir.Location], location.locations)
            pending += ((names, part) for part in reversed(parts))


def _frames_outside(module: ir.Operation) -> set[ir.Attribute]:
    """Returns the frames that started the trace, which JAX gives to the function's `return`.

    Every op has them, so they tell no two apart.
    """
    ends = (
        block.operations[len(block.operations) - 1]
        for view in body_of(module).operations
        if view.operation.name == "func.func"
        for block in blocks_of(view.operation)
    )
    return {frame.attr for end in ends for _, frame in _frames(end.location)}


@lru_cache(maxsize=4096)
def _is_installed(file: str) -> bool:
    """Tells whether a file is in the standard library, or in a folder of installed packages."""
    path = PurePath(file)
    return (
        file.startswith("<frozen ")
        or not _PACKAGE_FOLDERS.isdisjoint(path.parts)
        or any(path.is_relative_to(sysconfig.get_path(key)) for key in ("stdlib", "purelib"))
    )
