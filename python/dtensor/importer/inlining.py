"""Inlines calls, which jaxlib's `inline` pass leaves alone.

Inlining shows loops their counters, clears reducers of calls, and gives each op of a library
function the line of the user's source that called it.
"""

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _jax_mlir_ext

from dtensor.importer.locations import error_at
from dtensor.importer.rewriting import Values, apply_rewrites, body_of, find_ops

_MAX_INLINED_OPS = 20_000_000
"""As in `--dtensor-inline-calls`. Nested calls can double a program at each level."""


def inline_calls(module: ir.Operation, entry: ir.Operation) -> None:
    """Inlines every call that `entry` reaches, and erases all other functions."""
    symbols = ir.SymbolTable(module)

    def inline(call: ir.Operation) -> Values:
        callee = symbols[_callee_of(call)].operation
        return _jax_mlir_ext.inlined_func_call(callee, list(call.operands), call.location)

    for function in _callees_first(entry, symbols):
        apply_rewrites(function, {"func.call": inline})
    for view in list(body_of(module).operations):
        if view.operation.name == "func.func" and view.operation != entry:
            view.erase()


def _callees_first(entry: ir.Operation, symbols: ir.SymbolTable) -> list[ir.Operation]:
    """Orders the functions that `entry` reaches, and refuses calls that cannot be inlined."""
    sizes: dict[ir.Operation, int] = {}
    total = 0
    # The chain of callers, each with the calls that it has yet to follow.
    callers = {entry: iter(find_ops(entry, {"func.call"}))}
    while callers:
        function, calls = next(reversed(callers.items()))
        if (call := next(calls, None)) is None:
            del callers[function]
            *ops, _return, _function = find_ops(function)
            sizes[function] = sum(
                sizes[symbols[_callee_of(op)].operation] if op.name == "func.call" else 1
                for op in ops
            )
            if (total := total + sizes[function]) > _MAX_INLINED_OPS:
                message = f"program has more than {_MAX_INLINED_OPS} ops once its calls are inlined"
                raise error_at(function, message)
            continue
        name = _callee_of(call)
        callee = symbols[name].operation
        if callee in callers:
            raise error_at(call, f"cannot import the recursive function @{name}")
        if len(callee.regions[0].blocks) != 1:
            raise error_at(call, f"cannot import a call of @{name}, whose body is not one block")
        if callee not in sizes:
            callers[callee] = iter(find_ops(callee, {"func.call"}))
    return list(sizes)


def _callee_of(call: ir.Operation) -> str:
    return ir.FlatSymbolRefAttr(call.attributes["callee"]).value
