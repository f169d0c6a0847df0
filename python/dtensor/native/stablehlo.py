"""`dtensor.from_stablehlo`: partitions a program that some front end has already exported."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.export import Exported

from dtensor.diagnostics import issue_warnings
from dtensor.errors import Error
from dtensor.frontend.donation import replacements
from dtensor.frontend.options import Options, PipelineOptions
from dtensor.frontend.progress import Progress
from dtensor.frontend.shardings import layout_texts, layouts_for
from dtensor.frontend.values import Signature, Slot, ValueType, leaf_names, slots_of
from dtensor.importer.pipeline import PendingImport
from dtensor.machine import Machine
from dtensor.mesh import MeshLike, as_mesh
from dtensor.native.arguments import as_argnums, positions, types_of
from dtensor.native.backend import Target, Transport, choose_backend
from dtensor.native.program import Program
from dtensor.native.step import Call, Step
from dtensor.report.plan import Plan


def from_stablehlo(
    source: str | bytes | Exported,
    *,
    mesh: MeshLike | None = None,
    in_shardings: Any = None,
    out_shardings: Any = None,
    donate_argnums: int | Sequence[int] = (),
    memory_limit: float | None = None,
    max_bytes: float | None = None,
    machine: Machine | None = None,
    options: Options | None = None,
    transport: Transport | None = None,
    target: Target | None = None,
    filename: str = "<stablehlo>",
) -> Step:
    """Returns a step that runs `@main` of a StableHLO module, and gives its results as a tuple.

    Args:
        source: The module, as text or bytecode. For a result of `jax.export`, the step has the
            function's own positional arguments and results, which the other settings refer to.
        mesh: As in `jit`. A module that declares its own needs none.
        in_shardings: One sharding for all of `@main`'s arguments, or a sequence with one for
            each. None keeps the module's annotation, or lets the partitioner choose.
        out_shardings: The same for the results.
        donate_argnums: The arguments of `@main` whose memory a call may reuse.
        memory_limit: As in `jit`.
        max_bytes: As in `jit`.
        machine: As in `jit`.
        options: As in `jit`.
        transport: As in `jit`.
        target: As in `jit`.
        filename: What errors call the module.

    Raises:
        Error: If the module cannot be imported or partitioned, or a setting does not fit it.
    """
    if not isinstance(source, str | bytes | Exported):
        raise Error(
            f"from_stablehlo: expected text or bytecode, got {type(source).__name__} "
            "(a result of jax.export serves too)"
        )
    checked_mesh = None if mesh is None else as_mesh(mesh)
    mesh_text = None if checked_mesh is None else checked_mesh.text
    pipeline_options = PipelineOptions(options, memory_limit, max_bytes, machine)
    backend = choose_backend(transport, target)
    progress = Progress()

    with progress.stage("importing"):
        pending = PendingImport(source, mesh=mesh_text, filename=filename)
        args, outs = _signature_of(source if isinstance(source, Exported) else pending)
        arguments, results = slots_of(args, "args"), slots_of(outs, "result")
        arg_layouts = layouts_for(in_shardings, "in_shardings", args, arguments, checked_mesh)
        result_layouts = layouts_for(out_shardings, "out_shardings", outs, results, checked_mesh)
        argnums = positions(
            as_argnums(donate_argnums, "donate_argnums"), len(args), "donate_argnums"
        )
        owners = [position for position, arg in enumerate(args) for _ in jax.tree.leaves(arg)]
        donated = [leaf for leaf, owner in enumerate(owners) if owner in argnums]
        trees = jax.tree.structure((args, {})), jax.tree.structure(outs)
        signature = Signature(arguments, results, *trees)
        # Only an export has pytrees, whose paths say which result replaces which argument.
        replaces = replacements(signature, donated) if isinstance(source, Exported) else None
        layouts = layout_texts(arg_layouts, arguments), layout_texts(result_layouts, results)
        imported = pending.finish(*layouts, donated, replaces)
    del pending  # Frees its module before the compiler makes its own.
    # The module's own annotations may donate any argument.
    may_donate = range(len(arguments))
    program = Program(
        imported, lambda: source, signature, may_donate, pipeline_options, backend, progress
    )
    issue_warnings(program.diagnostics)
    return _ImportedStep(program, arguments)


class _ImportedStep(Step):
    def __init__(self, program: Program, arguments: list[Slot]) -> None:
        self._program = program
        self._types = [slot.type for slot in arguments]

    def plan(self, /, *args: Any, **kwargs: Any) -> Plan:
        """Returns the plan. The module fixes the argument types, so `args` may be left out."""
        return super().plan(*args, **kwargs) if args or kwargs else self._program.plan

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        if kwargs:
            raise Error(f"@main takes no keywords, but was given {min(kwargs)!r}")
        leaves, tree = jax.tree.flatten((args, kwargs))
        if len(leaves) != len(self._types):
            raise Error(f"@main takes {len(self._types)} arguments, but was given {len(leaves)}")
        for index, given in enumerate(types_of(leaves, args, kwargs)):
            wanted = self._types[index]
            if not _fits(leaves[index], given, wanted):
                name = leaf_names(args, "args")[index]
                raise Error(f"{name}: argument {index} of @main is {wanted}, but was given {given}")
        return Call(self._program, leaves, tree)


def _fits(value: Any, given: ValueType, wanted: ValueType) -> bool:
    """Says whether a value has the wanted type, either as it is or as JAX would narrow it."""
    if given.shape != wanted.shape:
        return False
    if given.dtype == wanted.dtype:
        return True
    own_dtype = value.dtype if hasattr(value, "dtype") else np.asarray(value).dtype
    return bool(own_dtype in (wanted.dtype, np.dtype(wanted.dtype).newbyteorder()))


def _signature_of(program: Exported | PendingImport) -> tuple[tuple[Any, ...], Any]:
    """Returns the arguments and the results, as pytrees whose leaves have a shape and a dtype."""
    if not isinstance(program, Exported):
        return program.arg_types, program.result_types
    args, keywords = jax.tree.unflatten(program.in_tree, program.in_avals)
    if keywords:
        raise Error(
            f"'{program.fun_name}' was exported with keyword arguments; pass them by position"
        )
    return args, jax.tree.unflatten(program.out_tree, program.out_avals)
