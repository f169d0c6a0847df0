"""Traces a JAX function to StableHLO, and says where in the user's source that failed."""

import functools
import inspect
import os
import traceback
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
from jax.extend import source_info_util
from jax.stages import Lowered, Traced
from jaxlib.mlir import ir

from dtensor.copying import emitting_copies
from dtensor.errors import Error
from dtensor.frontend.captures import declare, hoist
from dtensor.frontend.custom_partitioning import CustomCalls
from dtensor.frontend.deviceless import without_need_of_devices
from dtensor.frontend.jax_internals import import_rules, lower_as, with_jaxpr
from dtensor.frontend.values import Slot, slots_of
from dtensor.importer.text import printable

# What an export for several platforms is lowered for. It then keeps none of its kernels.
_ANY_PLATFORM = "cuda"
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


def lower(
    traced: Traced,
    fn: Callable[..., Any],
    targets: Collection[str],
    calls: CustomCalls,
    devices: Sequence[Any] | None = None,
    *,
    hoists: bool = True,
) -> Lowered:
    """Returns the trace of `fn` as the StableHLO to import.

    Args:
        traced: The trace.
        fn: The function, whose definition the errors about the whole program name.
        targets: The platforms that will run it. If there is one, it decides the kernels.
        calls: What lowers the calls of `custom_partitioning`.
        devices: Those that XLA will run it on, if they are known.
        hoists: Whether the large arrays that it closes over become hidden arguments.
    """
    platform = min(targets) if len(targets) == 1 else _ANY_PLATFORM
    jaxpr, captured = hoist(traced.jaxpr) if hoists else (traced.jaxpr, [])
    traced = with_jaxpr(traced, without_need_of_devices(jaxpr, devices))
    try:
        with emitting_copies():
            lowered = lower_as(traced, platform, targets, import_rules(calls.lower))
    except Exception as error:
        raise _located(error) from error
    _locate_at_definition(module_of(lowered), fn)
    declare(module_of(lowered), captured)
    return lowered


def module_of(lowered: Lowered) -> ir.Module:
    """Returns the StableHLO of a lowering."""
    module: ir.Module = lowered.compiler_ir("stablehlo")  # type: ignore[assignment]
    return module


def result_slots(traced: Traced) -> list[Slot]:
    """Returns the name and the type of each result."""
    # `traced.out_info` forgets weak types, so a counter that is fed back would compile twice.
    return slots_of(jax.tree.unflatten(traced.out_tree, traced.jaxpr.out_avals), "result")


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
