"""Translates loops and branches to `scf`."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from dtensor.importer import attention, build
from dtensor.importer.constants import evaluate_integer
from dtensor.importer.opaque import has_effect
from dtensor.importer.rewriting import (
    Rewrite,
    Value,
    Values,
    body_of,
    find_ops,
    inline_block,
    is_used,
    producer,
    yielded_by,
)
from dtensor.importer.tensor_types import (
    dtype_of,
    element_of,
    integer_limits,
    integer_type,
    is_integer,
)


@dataclass(frozen=True)
class _Counter:
    """A carried value that rises by `step` on each trip, while it is less than `bound`."""

    position: int
    bound: Value
    step: int


def _rewrite_while(op: ir.Operation) -> Values:
    carried = bypass_unchanged_values(op)
    _hoist_from_condition(op)
    counter = _find_counter(op, carried)
    results = _emit_for(op, carried, counter) if counter else _emit_while(op, carried)
    return _substituted(op, results)


def bypass_unchanged_values(op: ir.Operation) -> list[int]:
    """Makes the loop read unchanged values from above. Returns the positions of the others."""
    condition, body = body_of(op, 0), body_of(op, 1)
    carried = []
    for position, yielded in enumerate(yielded_by(body)):
        initial = op.operands[position]
        if yielded in (body.arguments[position], initial):
            condition.arguments[position].replace_all_uses_with(initial)
            body.arguments[position].replace_all_uses_with(initial)
        else:
            carried.append(position)
    return carried


def _hoist_from_condition(op: ir.Operation) -> None:
    """Moves what is the same on every trip out of the condition, which runs at least once."""
    condition = body_of(op, 0)
    varying: set[Value] = set(condition.arguments)
    for inner in list(condition.operations)[:-1]:
        if inner.regions or has_effect(inner.operation) or not varying.isdisjoint(inner.operands):
            varying.update(inner.results)
        else:
            inner.move_before(op)


def _find_counter(op: ir.Operation, carried: list[int]) -> _Counter | None:
    condition, body = body_of(op, 0), body_of(op, 1)
    comparison = _as_less_than(yielded_by(condition)[0])
    if comparison is None or any(map(has_effect, _ops_in(condition))):
        return None
    count, bound = comparison
    position = next((each for each in carried if condition.arguments[each] == count), None)
    if position is None or not is_integer(element_of(count)) or _block_of(bound) == condition:
        return None
    step = _increment(yielded_by(body)[position], body.arguments[position])
    if step is None or step <= 0 or not _counts_like_an_index(bound, step):
        return None
    return _Counter(position, bound, step)


def _ops_in(block: ir.Block) -> Iterator[ir.Operation]:
    for op in block.operations:
        yield from find_ops(op.operation)


def _as_less_than(predicate: Value) -> tuple[Value, Value] | None:
    """Returns `(a, b)` if `predicate` is `a < b`."""
    compare = producer(predicate, "stablehlo.compare")
    if compare is None:
        return None
    lhs, rhs = compare.operands
    direction = stablehlo.ComparisonDirectionAttr(compare.attributes["comparison_direction"])
    return {"LT": (lhs, rhs), "GT": (rhs, lhs)}.get(direction.value)


def _increment(after: Value, before: Value) -> int | None:
    """Returns `c` if `after` is `before + c`."""
    add = producer(after, "stablehlo.add")
    if add is None:
        return None
    lhs, rhs = add.operands
    if before not in (lhs, rhs):
        return None
    return evaluate_integer(rhs if lhs == before else lhs)


def _counts_like_an_index(bound: Value, step: int) -> bool:
    """Tells whether a counter fits an `index` and stops at `bound` without wrapping around."""
    dtype = dtype_of(element_of(bound))
    if dtype == np.uint64:
        return False
    limit = evaluate_integer(bound)
    return step == 1 or (limit is not None and limit - 1 + step <= integer_limits(dtype).max)


def _block_of(value: Value) -> ir.Block:
    owner = value.owner
    return owner if isinstance(owner, ir.Block) else owner.operation.block


def _emit_for(op: ir.Operation, carried: list[int], counter: _Counter) -> dict[int, Value]:
    """Emits an `scf.for`. Returns its results by their positions in `op`."""
    if not is_used(op.results[counter.position]):
        carried = [position for position in carried if position != counter.position]
    start = op.operands[counter.position]
    limits = [_as_index(start), _as_index(counter.bound), build.index_constant(counter.step)]
    initial = [op.operands[position] for position in carried]
    types = [value.type for value in initial]
    marks = attention.attributes_for(op, attention.SHARE, "dtensor.attention")
    loop = build.create("scf.for", limits + initial, types, 1, **marks)

    block = build.add_block(loop.regions[0], [ir.IndexType.get(), *types])
    with ir.InsertionPoint(block):
        index, *iterated = block.arguments
        current: dict[int, Value] = dict(zip(carried, iterated, strict=True))
        current[counter.position] = _from_index(index, element_of(start))
        yielded = inline_block(body_of(op, 1), _substituted(op, current))
        build.create("scf.yield", [yielded[position] for position in carried])
    return dict(zip(carried, loop.results, strict=True))


def _emit_while(op: ir.Operation, carried: list[int]) -> dict[int, Value]:
    """Emits an `scf.while`. Returns its results by their positions in `op`."""
    initial = [op.operands[position] for position in carried]
    types = [value.type for value in initial]
    loop = build.create("scf.while", initial, types, 2)
    before, after = (build.add_block(region, types) for region in loop.regions)

    def inline(region: int, block: ir.Block) -> Values:
        current: dict[int, Value] = dict(zip(carried, block.arguments, strict=True))
        return inline_block(body_of(op, region), _substituted(op, current))

    with ir.InsertionPoint(before):
        (predicate,) = inline(0, before)
        build.create("scf.condition", [build.extract(predicate), *before.arguments])
    with ir.InsertionPoint(after):
        yielded = inline(1, after)
        build.create("scf.yield", [yielded[position] for position in carried])
    return dict(zip(carried, loop.results, strict=True))


def _substituted(op: ir.Operation, values: dict[int, Value]) -> Values:
    """Returns the operands of `op`, with `values` in place of those at their positions."""
    return [values.get(position, operand) for position, operand in enumerate(op.operands)]


def _as_index(tensor: Value) -> Value:
    number = evaluate_integer(tensor)
    if number is not None:
        return build.index_constant(number)
    scalar = build.extract(build.convert(tensor, integer_type(64)))
    return build.value("arith.index_cast", [scalar], ir.IndexType.get())


def _from_index(index: Value, element_type: ir.Type) -> Value:
    signless = integer_type(ir.IntegerType(element_type).width)
    scalar = build.value("arith.index_cast", [index], signless)
    return build.convert(build.wrap(scalar), element_type)


def _rewrite_if(op: ir.Operation) -> Values:
    return _emit_branches(op, "scf.if", build.extract(op.operands[0]), [0, 1])


def _rewrite_case(op: ir.Operation) -> Values:
    """An index that is out of range, on either side, takes the last branch."""
    index = op.operands[0]
    last = len(op.regions) - 1
    if last == 0:
        return inline_block(body_of(op), [])
    if last == 1:
        takes_last = build.compare("NE", index, build.constant(0, element_of(index)))
        return _emit_branches(op, "scf.if", build.extract(takes_last), [1, 0])
    cases = range(last)
    return _emit_branches(
        op, "scf.index_switch", _as_index(index), [last, *cases], cases=build.i64_array(cases)
    )


def _emit_branches(
    op: ir.Operation, name: str, selector: Value, order: list[int], **attributes: ir.Attribute
) -> Values:
    """Emits an op whose regions are those of `op` in the given order."""
    branch = build.create(name, [selector], op.results.types, len(order), **attributes)
    for region, source in zip(branch.regions, order, strict=True):
        with ir.InsertionPoint(build.add_block(region, [])):
            build.create("scf.yield", inline_block(body_of(op, source), []))
    return list(branch.results)


def _rewrite_barrier(op: ir.Operation) -> Values:
    """Hides the operands that other ops read too, as only those ops could be merged with."""

    def hide(operand: Value) -> Value:
        if len(list(islice(operand.uses, 2))) == 1 or producer(operand, "stablehlo.constant"):
            return operand
        return build.value("dtensor.barrier", [operand], operand.type)

    return list(map(hide, op.operands))


REWRITES: dict[str, Rewrite] = {
    "stablehlo.case": _rewrite_case,
    "stablehlo.if": _rewrite_if,
    "stablehlo.optimization_barrier": _rewrite_barrier,
    "stablehlo.while": _rewrite_while,
}
