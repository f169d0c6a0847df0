"""Inlines calls, which jaxlib's `inline` pass leaves alone.

Inlining shows loops their counters, clears reducers of calls, and gives each op of a library
function the line of the user's source that called it.
"""

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _jax_mlir_ext

from dtensor.importer.locations import error_at
from dtensor.importer.rewriting import Values, apply_rewrites, body_of


def inline_calls(module: ir.Operation, entry: ir.Operation) -> None:
    """Inlines every call that `entry` reaches, and erases all other functions."""
    symbols = ir.SymbolTable(module)
    started: set[str] = set()
    finished: set[str] = set()

    def inline(call: ir.Operation) -> Values:
        name = ir.FlatSymbolRefAttr(call.attributes["callee"]).value
        callee = symbols[name].operation
        if name not in finished:
            if name in started:
                raise error_at(call, f"cannot import the recursive function @{name}")
            if len(callee.regions[0].blocks) != 1:
                raise error_at(
                    call, f"cannot import a call of @{name}, whose body is not one block"
                )
            started.add(name)
            apply_rewrites(callee, {"func.call": inline})
            finished.add(name)
        return _jax_mlir_ext.inlined_func_call(callee, list(call.operands), call.location)

    apply_rewrites(entry, {"func.call": inline})
    for view in list(body_of(module).operations):
        if view.operation.name == "func.func" and view.operation != entry:
            view.erase()
