"""`dtensor.from_stablehlo`: partitions a program that some front end has already exported."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from dtensor.arguments import as_argnums, positions, types_of
from dtensor.backend import Target, Transport, choose_backend
from dtensor.errors import Error
from dtensor.importer import TensorType, import_stablehlo
from dtensor.mesh import MeshLike, as_mesh
from dtensor.options import Options, options_text
from dtensor.plan import Plan
from dtensor.program import Program
from dtensor.shardings import layouts_for
from dtensor.step import Call, Step
from dtensor.values import Slot, ValueType, leaf_names


def from_stablehlo(
    source: str | bytes,
    *,
    mesh: MeshLike | None = None,
    in_shardings: Any = None,
    out_shardings: Any = None,
    donate_argnums: int | Sequence[int] = (),
    options: Options | None = None,
    transport: Transport | None = None,
    target: Target | None = None,
    filename: str = "<stablehlo>",
) -> Step:
    """Returns a step that runs `@main` of a StableHLO module, and gives its results as a tuple.

    Args:
        source: The module, as text or bytecode.
        mesh: As in `jit`. A module that declares its own needs none.
        in_shardings: One sharding for all of `@main`'s arguments, or a sequence with one for
            each. None keeps the module's annotation, or lets the partitioner choose.
        out_shardings: The same for the results.
        donate_argnums: The arguments of `@main` whose memory a call may reuse.
        options: As in `jit`.
        transport: As in `jit`.
        target: As in `jit`.
        filename: What errors call the module.

    Raises:
        Error: If the module cannot be imported or partitioned, or a setting does not fit it.
    """
    if not isinstance(source, str | bytes):
        raise Error(f"from_stablehlo: expected text or bytecode, got {type(source).__name__}")
    checked_mesh = None if mesh is None else as_mesh(mesh)
    mesh_text = None if checked_mesh is None else checked_mesh.text
    pipeline_options = options_text(options)
    backend = choose_backend(transport, target)

    # Layouts depend on the ranks in the signature, which it takes a first import to learn.
    imported = import_stablehlo(source, mesh=mesh_text, filename=filename)
    arguments = _slots(imported.arg_types, "args")
    results = _slots(imported.result_types, "result")

    def layouts(shardings: Any, option: str, slots: list[Slot]) -> list[str | None]:
        return layouts_for(shardings, option, tuple(range(len(slots))), slots, checked_mesh)

    arg_layouts = layouts(in_shardings, "in_shardings", arguments)
    result_layouts = layouts(out_shardings, "out_shardings", results)
    argnums = as_argnums(donate_argnums, "donate_argnums")
    donated = sorted(positions(argnums, len(arguments), "donate_argnums"))
    if any(arg_layouts) or any(result_layouts) or donated:
        imported = import_stablehlo(
            source,
            mesh=mesh_text,
            arg_layouts=arg_layouts,
            result_layouts=result_layouts,
            donated=donated,
            filename=filename,
        )
    # The module's own annotations may donate any argument.
    may_donate = range(len(arguments))
    program = Program(imported, arguments, results, may_donate, pipeline_options, backend)
    return _ImportedStep(program, arguments, len(results))


class _ImportedStep(Step):
    def __init__(self, program: Program, arguments: list[Slot], num_results: int) -> None:
        self._program = program
        self._types = [slot.type for slot in arguments]
        self._result_tree = jax.tree.structure(tuple(range(num_results)))

    def plan(self, *args: Any) -> Plan:
        """Returns the plan. The module fixes the argument types, so `args` may be left out."""
        return super().plan(*args) if args else self._program.plan

    def _bind(self, args: tuple[Any, ...]) -> Call:
        leaves, tree = jax.tree.flatten(args)
        if len(leaves) != len(self._types):
            raise Error(f"@main takes {len(self._types)} arguments, but was given {len(leaves)}")
        for index, given in enumerate(types_of(leaves, args)):
            wanted = self._types[index]
            if not _fits(leaves[index], given, wanted):
                name = leaf_names(args, "args")[index]
                raise Error(f"{name}: argument {index} of @main is {wanted}, but was given {given}")
        return Call(self._program, leaves, tree, self._result_tree)


def _fits(value: Any, given: ValueType, wanted: ValueType) -> bool:
    """Says whether a value has the wanted type, either as it is or as JAX would narrow it."""
    if given.shape != wanted.shape:
        return False
    if given.dtype == wanted.dtype:
        return True
    own_dtype = value.dtype if hasattr(value, "dtype") else np.asarray(value).dtype
    return bool(own_dtype == wanted.dtype)


def _slots(types: Sequence[TensorType], root: str) -> list[Slot]:
    return [
        Slot(f"{root}[{index}]", ValueType(tuple(tensor.shape), np.dtype(tensor.dtype)))
        for index, tensor in enumerate(types)
    ]
