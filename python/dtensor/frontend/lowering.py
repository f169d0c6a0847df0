"""Traces a JAX function to StableHLO, and says where in the user's source that failed."""

import functools
import inspect
import os
import traceback
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
from jax.extend import core, source_info_util
from jax.stages import Traced
from jaxlib.mlir import ir

from dtensor.copying import emitting_copies
from dtensor.errors import Error
from dtensor.frontend.jax_internals import lower_as
from dtensor.frontend.values import Slot, slots_of
from dtensor.importer.text import printable

# Lowering for CUDA needs no GPU, and unlike that for the CPU keeps random numbers free of loops.
_LOWERING_PLATFORM = "cuda"
_CALLBACKS = frozenset({"debug_callback", "debug_print", "io_callback", "pure_callback"})
_OWN_FOLDER = Path(__file__).parents[1]
_LIBRARY_FOLDERS = (Path(jax.__file__).parent, _OWN_FOLDER)

# Keeps this package's frames out of the locations of ops, as JAX does its own.
source_info_util.register_exclusion(f"{_OWN_FOLDER}{os.sep}")


def trace(jitted: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Traced:
    """Traces a `jax.jit` function, and turns a failure into an `Error` at the user's line."""
    try:
        traced: Traced = jitted.trace(*args, **kwargs)
    except Exception as error:
        raise _located(error) from error
    return traced


def lower(traced: Traced, fn: Callable[..., Any], targets: Collection[str]) -> ir.Module:
    """Returns the trace of `fn` as the StableHLO to import.

    Args:
        traced: The trace.
        fn: The function, whose definition the errors about the whole program name.
        targets: The platforms that will run it, which decide `lax.platform_dependent`.
    """
    try:
        with emitting_copies():
            lowered = lower_as(traced, _LOWERING_PLATFORM, targets)
    except Exception as error:
        raise next(refused_callbacks(traced.jaxpr.jaxpr), _located(error)) from error
    module: ir.Module = lowered.compiler_ir("stablehlo")  # type: ignore[assignment]
    _locate_at_definition(module, fn)
    return module


def result_slots(traced: Traced) -> list[Slot]:
    """Returns the name and the type of each result."""
    # `traced.out_info` forgets weak types, so a counter that is fed back would compile twice.
    return slots_of(jax.tree.unflatten(traced.out_tree, traced.jaxpr.out_avals), "result")


def refused_callbacks(jaxpr: core.Jaxpr) -> Iterator[Error]:
    """Yields an error for each call back into Python. JAX fails on those with no word of them."""
    for equation in jaxpr.eqns:
        if (name := equation.primitive.name) in _CALLBACKS:
            stack = equation.source_info.traceback
            frames: Sequence[Any] = stack.frames if stack else ()
            line = _user_line((frame.file_name, frame.line_num) for frame in frames)
            yield Error(f"{line}cannot import '{name}': a program cannot call back into Python")
        for inner in core.jaxprs_in_params(equation.params):
            yield from refused_callbacks(inner)


def _locate_at_definition(module: ir.Module, fn: Callable[..., Any]) -> None:
    while isinstance(fn, functools.partial):
        fn = fn.func
    if (code := getattr(inspect.unwrap(fn), "__code__", None)) is not None:
        name = printable(code.co_filename)
        module.operation.location = ir.Location.file(name, code.co_firstlineno, 1, module.context)


def _located(error: Exception) -> Error:
    frames = reversed(traceback.extract_tb(error.__traceback__))
    line = _user_line((frame.filename, frame.lineno) for frame in frames)
    if isinstance(error, Error):
        return Error(f"{line}{error}")
    return Error(f"{line}cannot trace the function: {type(error).__name__}: {error}")


def _user_line(frames: Iterable[tuple[str, int | None]]) -> str:
    """Returns `file:line: ` for the first frame that is the user's, if there is one."""
    for file, line in frames:
        if not any(map(Path(file).is_relative_to, _LIBRARY_FOLDERS)):
            return f"{file}:{line}: "
    return ""
