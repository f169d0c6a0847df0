"""The stages of an import, in order."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from jax.export import Exported
from jaxlib.mlir import ir

from dtensor import compiler
from dtensor.errors import Error
from dtensor.importer import (
    arithmetic,
    checks,
    control_flow,
    custom_calls,
    elementwise,
    exports,
    indexing,
    manual,
    ragged,
    scans,
    shardy,
    windows,
)
from dtensor.importer.annotations import Annotations, placements_in
from dtensor.importer.constants import erase_unused_expressions, fold_broadcast
from dtensor.importer.decompositions import decompose
from dtensor.importer.empty_tensors import remove_empty_computations
from dtensor.importer.hidden_arguments import add_hidden_arguments
from dtensor.importer.inlining import inline_calls
from dtensor.importer.kernels import wrap_kernels
from dtensor.importer.loading import find_entry, load_module, make_context
from dtensor.importer.locations import located_errors, shorten_locations
from dtensor.importer.rewriting import OpIndex
from dtensor.importer.scalar_regions import scalarize_regions
from dtensor.importer.serializing import as_text, is_unreadable_bytecode, serialize
from dtensor.importer.signature import annotate_entry, signature_of, strip_foreign_metadata
from dtensor.importer.signless import make_signless
from dtensor.importer.sorts import sort_from_the_end
from dtensor.importer.tensor_types import TensorType, is_unsigned
from dtensor.importer.text import printable
from dtensor.importer.tuples import flatten_tuples

if TYPE_CHECKING:
    from dtensor import _native

_OPS_WITH_SHAPE_OPERANDS = frozenset(
    f"stablehlo.dynamic_{name}"
    for name in ("broadcast_in_dim", "conv", "gather", "iota", "pad", "reshape")
) | {"stablehlo.real_dynamic_slice"}


@dataclass(frozen=True)
class ImportedProgram:
    """A global program, and the types of `@main` with their true signedness."""

    code: str | bytes
    """The program as `partition` first offers it to the compiler: jaxlib's bytecode, or text."""
    arg_types: tuple[TensorType, ...]
    result_types: tuple[TensorType, ...]
    placements: frozenset[str] = frozenset()
    """The text of each mesh and layout attribute in the program."""

    @cached_property
    def mlir(self) -> str:
        """The program as MLIR text."""
        return as_text(self.code)

    def partition(self, options: str) -> "_native.Program":
        """Partitions the program, with the options of `--dtensor-partition`."""
        try:
            return compiler.partition(self.code, options)
        except Error as error:
            if not is_unreadable_bytecode(error):
                raise
        return compiler.partition(self.mlir, options)


def import_stablehlo(
    source: str | bytes | ir.Module | Exported,
    *,
    mesh: str | None = None,
    arg_layouts: Sequence[str | None] | None = None,
    result_layouts: Sequence[str | None] | None = None,
    donated: Sequence[int] = (),
    replaces: Mapping[int, int] | None = None,
    filename: str = "<stablehlo>",
    for_xla: bool = False,
) -> ImportedProgram:
    """Translates a StableHLO module to a global program.

    Args:
        source: Text, bytecode, a portable artefact, a result of `jax.export`, or a module, which
            is left unchanged.
        mesh: The text of a mesh attribute, which replaces the module's own meshes.
        arg_layouts: For each argument, the text of a layout attribute, or `None` to keep the
            module's own annotation.
        result_layouts: The same for each result.
        donated: Positions of donated arguments, in addition to those that the module marks.
        replaces: For the position of a result, that of the donated argument of its type that it
            replaces, so that the two get one layout. It overrides `tf.aliasing_output`.
        filename: What locations and errors call the source.
        for_xla: Whether to keep factorisations and FFTs as opaque ops, which only XLA can run.

    Raises:
        Error: If the source is invalid, or holds something that cannot be imported.
    """
    pending = PendingImport(source, mesh=mesh, filename=filename, for_xla=for_xla)
    return pending.finish(arg_layouts, result_layouts, donated, replaces)


class PendingImport:
    """An import in two halves, for a caller whose layouts depend on the types of `@main`.

    The arguments are those of `import_stablehlo`.
    """

    def __init__(
        self,
        source: str | bytes | ir.Module | Exported,
        *,
        mesh: str | None,
        filename: str,
        for_xla: bool = False,
    ) -> None:
        """Reads the source, as far as `arg_types` and `result_types`."""
        self._context, self._mesh = make_context(), mesh
        self._filename = filename = printable(filename)
        with self._scope():
            code = exports.module_of(source, filename) if isinstance(source, Exported) else source
            self._ops = ops = OpIndex(load_module(code, filename))
            self._entry = entry = find_entry(ops.root, filename)
            _normalize(ops, entry, filename)
            checks.refuse_shape_assertions(ops)
            wrap_kernels(ops, entry, for_xla=for_xla, mesh=mesh)
            if isinstance(source, Exported):
                exports.restore_unused_arguments(entry, source)
            self._tensor_types = checks.checked_tensor_types(ops)
            self.arg_types, self.result_types = signature_of(entry)

    def finish(
        self,
        arg_layouts: Sequence[str | None] | None,
        result_layouts: Sequence[str | None] | None,
        donated: Sequence[int],
        replaces: Mapping[int, int] | None,
    ) -> ImportedProgram:
        """Translates what has been read, which can be done once."""
        ops, entry = self._ops, self._entry
        with self._scope():
            tensor_types = (
                checks.checked_tensor_types(ops) if decompose(ops) else self._tensor_types
            )
            annotations = Annotations(ops, entry, self._mesh)
            annotate_entry(entry, annotations, arg_layouts, result_layouts, donated, replaces or {})
            annotations.translate_constraints()
            strip_foreign_metadata(ops.root, entry)

            _lower(ops, tensor_types)
            checks.refuse_leftover_ops(ops)
            placements = placements_in(ops, entry)
            scalarize_regions(ops)
            return ImportedProgram(
                serialize(ops.root), self.arg_types, self.result_types, placements
            )

    @contextmanager
    def _scope(self) -> Iterator[None]:
        with self._context, ir.Location.file(self._filename, 1, 1), located_errors(self._filename):
            yield


def _normalize(ops: OpIndex, entry: ir.Operation, filename: str) -> None:
    """Leaves one function of plain StableHLO, with a line of the user's source on each op."""
    shardy.normalize(ops)
    if "stablehlo.composite" in ops.names():
        ops.run_passes("func.func(stablehlo-legalize-composite-to-call)")
    inline_calls(ops, entry)
    shorten_locations(ops, filename)
    flatten_tuples(ops, entry)
    exports.pick_first_platform(ops, entry)
    add_hidden_arguments(ops, entry)
    if ops.find(_OPS_WITH_SHAPE_OPERANDS):
        ops.run_passes("func.func(stablehlo-canonicalize-dynamism)")
    ops.rewrite({"chlo.scan": scans.restate_as_window, ragged.NAME: ragged.rewrite})
    ops.run_passes(
        "func.func(chlo-legalize-to-stablehlo)",
        "func.func(stablehlo-legalize-deprecated-ops{fail-on-unused=false})",
    )


def _lower(ops: OpIndex, tensor_types: set[ir.RankedTensorType]) -> None:
    """Replaces every StableHLO op, given the types that occur in the module."""
    if any(0 in tensor_type.shape for tensor_type in tensor_types):
        remove_empty_computations(ops)
    # Loops come first, so that their bodies see the constants that they were passed.
    ops.rewrite(control_flow.REWRITES)
    ops.rewrite({"stablehlo.sort": sort_from_the_end})
    # These rewrites emit StableHLO too, so the corrections to arithmetic come after them.
    ops.rewrite(custom_calls.REWRITES | indexing.REWRITES | shardy.REWRITES | windows.REWRITES)
    # JAX repeats a constant and its broadcast for each use, which can be half of all the ops.
    ops.run_passes("cse")
    ops.rewrite({"stablehlo.broadcast_in_dim": fold_broadcast})
    erase_unused_expressions(ops)
    arithmetic.correct(ops)
    elementwise.translate(ops)
    ops.run_passes("stablehlo-legalize-to-linalg{capture-scalar-inputs=false}")
    if any(is_unsigned(tensor_type.element_type) for tensor_type in tensor_types):
        make_signless(ops)
    ops.run_passes("cse")
    manual.finish(ops)
