"""What the compiler knows, as data. Its native module is loaded on first use."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from dtensor.errors import Error
from dtensor.interrupts import interruptibly

if TYPE_CHECKING:
    from dtensor import _native


Json: TypeAlias = dict[str, Any]
"""An object in the compiler's JSON."""


class Limits(NamedTuple):
    """The most that a program may have."""

    rank: int
    tensor_bytes: int
    loop_depth: int
    inlined_ops: int
    devices: int
    nesting: int
    """Of the brackets in a program's text."""


def partition(mlir: str | bytes, options: str, name: str = "<program>") -> _native.Program:
    """Parses and partitions a global program, whose file diagnostics and locations call `name`."""
    with loading():
        from dtensor import _native
    return interruptibly(lambda: _native.Program(mlir, options, name))


@lru_cache(maxsize=4096)
def describe(attribute: str) -> dict[str, Any]:
    """Returns the `mesh` and the `layout` in the text of a mesh or layout attribute.

    They have the form that they have in a report. Callers share the result, so must not change it.

    Raises:
        Error: If the attribute is not valid.
    """
    with loading():
        from dtensor import _native
    return dict(json.loads(_native.describe(attribute)))


@cache
def limits() -> Limits:
    """Returns the compiler's limits."""
    with loading():
        from dtensor import _native
    values = json.loads(_native.limits())
    return Limits(*(values[name] for name in Limits._fields))


@cache
def machine_presets() -> dict[str, list[tuple[str, float, str]]]:
    """Returns the key, the value and the source of each setting, by the name of the preset."""
    with loading():
        from dtensor import _native
    return {
        preset["name"]: [(fact["key"], fact["value"], fact["source"]) for fact in preset["facts"]]
        for preset in json.loads(_native.machine_presets())
    }


def check_machine(settings: Sequence[str]) -> None:
    """Raises an `Error` unless these entries of the option `machine` describe one."""
    try:
        partition("", f"machine={','.join(settings)}")
    except Error as error:
        reason = str(error).partition("error: ")[2].splitlines()[0]
        raise Error(f"Machine: {reason}") from None


@contextmanager
def loading() -> Iterator[None]:
    """Guards an import of the native module."""
    try:
        yield
    except ImportError as error:
        raise Error(f"cannot load dtensor's native module (run `./dev build`): {error}") from error
