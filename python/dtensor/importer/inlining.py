"""Inlines calls, which jaxlib's `inline` pass leaves alone.

Inlining shows loops their counters, clears reducers of calls, and gives each op of a library
function the line of the user's source that called it.
"""

from graphlib import CycleError, TopologicalSorter

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _jax_mlir_ext

from dtensor.compiler import limits
from dtensor.importer.locations import error_at
from dtensor.importer.rewriting import Values, apply_rewrites, body_of, find_ops


def inline_calls(module: ir.Operation, entry: ir.Operation) -> None:
    """Inlines every call that `entry` reaches, and erases all other functions."""
    symbols = ir.SymbolTable(module)

    def callee_of(call: ir.Operation) -> ir.Operation:
        name = ir.FlatSymbolRefAttr(call.attributes["callee"]).value
        if len(symbols[name].operation.regions[0].blocks) != 1:
            raise error_at(call, f"cannot import a call of @{name}, whose body is not one block")
        return symbols[name].operation

    def inline(call: ir.Operation) -> Values:
        return _jax_mlir_ext.inlined_func_call(callee_of(call), list(call.operands), call.location)

    callees: dict[ir.Operation, list[ir.Operation]] = {}
    reached = [entry]
    while reached:
        if (function := reached.pop()) not in callees:
            callees[function] = list(map(callee_of, find_ops(function, {"func.call"})))
            reached += callees[function]
    for function in _callees_first(callees):
        apply_rewrites(function, {"func.call": inline})
    for view in list(body_of(module).operations):
        if view.operation.name == "func.func" and view.operation != entry:
            view.erase()


def _callees_first(callees: dict[ir.Operation, list[ir.Operation]]) -> list[ir.Operation]:
    """Orders a call graph, and refuses one that inlining would never finish or make too large."""
    try:
        order = list(TopologicalSorter(callees).static_order())
    except CycleError as error:
        function = error.args[1][0]
        name = ir.StringAttr(function.attributes["sym_name"]).value
        raise error_at(function, f"cannot import the recursive function @{name}") from None
    sizes: dict[ir.Operation, int] = {}
    total, most = 0, limits().inlined_ops
    for function in order:
        sizes[function] = len(find_ops(function)) + sum(sizes[each] for each in callees[function])
        if (total := total + sizes[function]) > most:
            raise error_at(function, f"program has more than {most} ops once its calls are inlined")
    return order
