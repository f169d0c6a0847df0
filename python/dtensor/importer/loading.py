"""Reads the source into a context that the importer owns."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _jax_mlir_ext, _mlirHlo
from jaxlib.mlir.dialects import chlo, sdy, stablehlo

from dtensor.errors import Error
from dtensor.importer.dialects import register_stand_ins
from dtensor.importer.locations import error_at
from dtensor.importer.rewriting import run_passes
from dtensor.importer.text import check_nesting, decode

BYTECODE_MAGIC = b"ML\xefR"
# The name of the producer follows the magic number and a one-byte version.
_PRODUCER_OFFSET = len(BYTECODE_MAGIC) + 1

stablehlo.register_stablehlo_passes()
register_stand_ins()


def make_context() -> ir.Context:
    """Returns a context that has every dialect an import reads or writes, except our own."""
    registry = ir.DialectRegistry()
    _jax_mlir_ext.register_dialects(registry)
    context = ir.Context()
    context.enable_multithreading(False)
    context.allow_unregistered_dialects = True
    context.append_dialect_registry(registry)
    context.load_all_available_dialects()
    chlo.register_dialect(context)
    _mlirHlo.register_mhlo_dialect(context)  # The module `mhlo` is slow to import.
    sdy.register_dialect(context)
    stablehlo.register_dialect(context)
    # jaxlib has no call that loads linalg and tensor, but a pass loads the dialects it emits.
    with context, ir.Location.unknown():
        run_passes(ir.Module.create().operation, "stablehlo-legalize-to-linalg")
    return context


def load_module(source: str | bytes | ir.Module, filename: str) -> ir.Operation:
    """Returns a verified copy of `source` in the current context."""
    if isinstance(source, ir.Module):
        buffer = io.BytesIO()
        source.operation.write_bytecode(buffer)
        source = buffer.getvalue()
    if isinstance(source, str):
        return _parse_text(source.removeprefix("\ufeff"), filename)
    if not source.startswith(BYTECODE_MAGIC):
        return _parse_text(decode(source), filename)
    if source.startswith(b"StableHLO", _PRODUCER_OFFSET):
        return _load_portable_artefact(source, filename)
    return ir.Module.parse(source).operation


def find_entry(module: ir.Operation, filename: str) -> ir.Operation:
    """Returns `@main`."""
    symbols = ir.SymbolTable(module)
    entry = symbols["main"].operation if "main" in symbols else None
    if entry is None or entry.name != "func.func" or len(entry.regions[0].blocks) != 1:
        raise Error(f"{filename}: error: the module needs a function @main with one block")
    return entry


def parse_attribute(text: str, kind: str, user: ir.Operation) -> ir.Attribute:
    """Parses a `mesh` or `layout` attribute. Its contents are left to the dialect's verifier."""
    if text.startswith(f"#dtensor.{kind}<"):
        with suppress(ir.MLIRError):
            return ir.Attribute.parse(text)
    raise error_at(user, f"expected a #dtensor.{kind}<...> attribute, got '{text}'")


@contextmanager
def blaming(op: ir.Operation) -> Iterator[None]:
    """Reports an attribute that cannot be translated as an error at `op`."""
    try:
        yield
    except (Error, ValueError) as error:
        raise error_at(op, str(error)) from None


def _parse_text(text: str, filename: str) -> ir.Operation:
    check_nesting(text, filename)
    return ir.Module.parse(text).operation


def _load_portable_artefact(source: bytes, filename: str) -> ir.Operation:
    context = ir.Context.current
    assert context is not None
    reasons: list[str] = []

    def record(diagnostic: ir.Diagnostic) -> bool:
        reasons.append(diagnostic.message)
        return True

    with context.attach_diagnostic_handler(record):
        try:
            return stablehlo.deserialize_portable_artifact(context, source).operation
        except ValueError as error:
            reason = reasons[0] if reasons else error
            raise Error(f"{filename}: error: unreadable portable artefact: {reason}") from None
