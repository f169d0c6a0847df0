"""Inlines calls, which jaxlib's `inline` pass leaves alone.

Inlining shows loops their counters, clears reducers of calls, and gives each op of a library
function the line of the user's source that called it.
"""

from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _jax_mlir_ext

from dtensor.compiler import limits
from dtensor.importer.locations import error_at
from dtensor.importer.rewriting import OpIndex, Values, apply_rewrite, body_of, find_ops


class _Function(NamedTuple):
    calls: list[tuple[ir.Operation, ir.Operation]]
    """Each call in it, and its callee."""
    size: int
    depth: int
    """Of its regions, its own included."""


def inline_calls(ops: OpIndex, entry: ir.Operation) -> None:
    """Inlines every call that `entry` reaches, and erases all other functions."""
    module, symbols = ops.root, ir.SymbolTable(ops.root)

    def callee_of(call: ir.Operation) -> ir.Operation:
        name = ir.FlatSymbolRefAttr(call.attributes["callee"]).value
        if len(symbols[name].operation.regions[0].blocks) != 1:
            raise error_at(call, f"cannot import a call of @{name}, whose body is not one block")
        return symbols[name].operation

    def inline(call: ir.Operation) -> Values:
        return _jax_mlir_ext.inlined_func_call(callee_of(call), list(call.operands), call.location)

    functions: dict[ir.Operation, _Function] = {}
    reached = [entry]
    while reached:
        if (function := reached.pop()) not in functions:
            inside = find_ops(function)
            calls = [(op, callee_of(op)) for op in inside if op.name == "func.call"]
            depth = max(_depth_of(op) + 1 for op in inside if op.regions)
            functions[function] = _Function(calls, len(inside), depth)
            reached += (callee for _, callee in calls)
    for function in _callees_first(functions):
        for call, _ in functions[function].calls:
            apply_rewrite(call, inline)
    for view in list(body_of(module).operations):
        if view.operation.name == "func.func" and view.operation != entry:
            view.erase()
    ops.invalidate()


def _callees_first(functions: dict[ir.Operation, _Function]) -> list[ir.Operation]:
    """Orders a call graph, and refuses one that inlining would never finish or make too large."""
    callees = {
        function: [callee for _, callee in each.calls] for function, each in functions.items()
    }
    try:
        order = list(TopologicalSorter(callees).static_order())
    except CycleError as error:
        function = error.args[1][0]
        name = ir.StringAttr(function.attributes["sym_name"]).value
        raise error_at(function, f"cannot import the recursive function @{name}") from None
    sizes: dict[ir.Operation, int] = {}
    depths: dict[ir.Operation, int] = {}
    total, most, deepest = 0, limits().inlined_ops, limits().nesting
    for function in order:
        calls, size, depth = functions[function]
        sizes[function] = size + sum(sizes[callee] for _, callee in calls)
        depths[function] = max(
            [depth, *(_depth_of(call) + depths[callee] - 1 for call, callee in calls)]
        )
        if (total := total + sizes[function]) > most:
            raise error_at(function, f"program has more than {most} ops once its calls are inlined")
        if depths[function] > deepest:
            raise error_at(
                function, f"regions nest more than {deepest} deep once calls are inlined"
            )
    return order


def _depth_of(op: ir.Operation) -> int:
    """Counts the regions around `op`, up to that of its function."""
    depth = 0
    while op.name != "func.func" and op.parent is not None:
        op, depth = op.parent, depth + 1
    return depth
