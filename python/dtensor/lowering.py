"""Traces a JAX function to StableHLO, and says where in the user's source that failed."""

import functools
import inspect
import os
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
from jax.extend import core, source_info_util
from jax.sharding import AbstractMesh
from jaxlib.mlir import ir

from dtensor.copying import emitting_copies
from dtensor.errors import Error
from dtensor.importer.text import printable
from dtensor.mesh import Mesh

# Lowering for CUDA needs no GPU, and unlike that for the CPU keeps random numbers free of loops.
_LOWERING_PLATFORMS = ("cuda",)
_CALLBACKS = frozenset({"debug_callback", "debug_print", "io_callback", "pure_callback"})
_OWN_FOLDER = Path(__file__).parent
_LIBRARY_FOLDERS = (Path(jax.__file__).parent, _OWN_FOLDER)

# Keeps this package's frames out of the locations of ops, as JAX does its own.
source_info_util.register_exclusion(f"{_OWN_FOLDER}{os.sep}")


def lower(jitted: Any, args: Sequence[Any], mesh: Mesh | None) -> tuple[ir.Module, Any]:
    """Returns a `jax.jit` function as StableHLO, and the pytree of its abstract results.

    Args:
        jitted: The function.
        args: Its arguments: abstract values, apart from the static ones.
        mesh: The mesh that `PartitionSpec`s inside the function refer to.
    """
    abstract_mesh = AbstractMesh((), ()) if mesh is None else mesh.abstract
    with jax.set_mesh(None), jax.sharding.use_abstract_mesh(abstract_mesh):
        try:
            traced = jitted.trace(*args)
        except Exception as error:
            raise _located(error) from error
        try:
            with emitting_copies():
                lowered = traced.lower(lowering_platforms=_LOWERING_PLATFORMS)
        except Exception as error:
            raise next(_refused_callbacks(traced.jaxpr.jaxpr), _located(error)) from error
    # `lowered.out_info` forgets weak types, so a counter that is fed back would compile twice.
    results = jax.tree.unflatten(lowered.out_tree, traced.jaxpr.out_avals)
    return lowered.compiler_ir("stablehlo"), results


def locate_at_definition(module: ir.Module, fn: Callable[..., Any]) -> None:
    """Makes errors about the whole program name the line where `fn` is defined, if it has one."""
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


def _refused_callbacks(jaxpr: core.Jaxpr) -> Iterator[Error]:
    """Yields an error for each call back into Python. JAX fails on those with no word of them."""
    for equation in jaxpr.eqns:
        if (name := equation.primitive.name) in _CALLBACKS:
            stack = equation.source_info.traceback
            frames: Sequence[Any] = stack.frames if stack else ()
            line = _user_line((frame.file_name, frame.line_num) for frame in frames)
            yield Error(f"{line}cannot import '{name}': a program cannot call back into Python")
        for inner in core.jaxprs_in_params(equation.params):
            yield from _refused_callbacks(inner)


def _user_line(frames: Iterable[tuple[str, int | None]]) -> str:
    """Returns `file:line: ` for the first frame that is the user's, if there is one."""
    for file, line in frames:
        if not any(map(Path(file).is_relative_to, _LIBRARY_FOLDERS)):
            return f"{file}:{line}: "
    return ""
