"""Walks and rewrites IR through jaxlib's bindings."""

from collections.abc import Callable, Collection, Container, Iterator, Mapping, Sequence
from itertools import compress
from typing import Any

from jaxlib.mlir import ir
from jaxlib.mlir.passmanager import PassManager

Value = ir.Value[Any]
Values = Sequence[Value]

# Emits ops at the current insertion point and returns what replaces the results of its
# argument, or returns `None` to keep that op.
Rewrite = Callable[[ir.Operation], Values | None]


def run_passes(module: ir.Operation, *passes: str) -> None:
    """Runs jaxlib's passes. Nothing is verified: the IR is valid only after the last stage."""
    manager = PassManager.parse(f"builtin.module({','.join(passes)})")
    manager.enable_verifier(False)
    manager.run(module)


def find_ops(root: ir.Operation, names: Container[str] | None = None) -> list[ir.Operation]:
    """Returns the ops in `root`, inner before outer: those with one of `names`, or all."""
    found = []
    advance = ir.WalkResult.ADVANCE

    def visit(op: ir.Operation) -> ir.WalkResult:
        if names is None or op.name in names:
            found.append(op)
        return advance

    root.walk(visit)
    return found


class OpIndex:
    """Finds the ops in `root` by name, with one walk for as long as none is added or removed.

    A walk makes a Python object of every op, and most stages of an import have nothing to do. Code
    that adds, moves or erases ops other than by these methods must call `invalidate`.
    """

    def __init__(self, root: ir.Operation) -> None:
        self.root = root
        self.invalidate()

    def invalidate(self) -> None:
        """Forgets the ops, so that the next search walks `root` again."""
        self._ops: list[ir.Operation] = []
        self._names: list[str] = []

    def find(self, names: Container[str] | None = None) -> list[ir.Operation]:
        """Returns what `find_ops` would."""
        self._walk()
        if names is None:
            return list(self._ops)
        return list(compress(self._ops, map(names.__contains__, self._names)))

    def names(self) -> Collection[str]:
        """Returns the names that occur, in the order of their first ops."""
        self._walk()
        return dict.fromkeys(self._names)

    def rewrite(self, rewrites: Mapping[str, Rewrite]) -> None:
        """Does what `apply_rewrites` does."""
        for op in self.find(rewrites):
            self.apply(op, rewrites[op.name])

    def apply(self, op: ir.Operation, rewrite: Rewrite) -> None:
        """Rewrites one op. The new ops take its place and its location."""
        self.invalidate()  # A rewrite that keeps its op may still emit others.
        apply_rewrite(op, rewrite)

    def erase_unused(self, ops: Sequence[ir.Operation]) -> None:
        """Erases, last first, each of `ops` whose one result nothing reads."""
        for op in reversed(ops):
            if not is_used(op.result):
                self.invalidate()
                op.erase()

    def run_passes(self, *passes: str) -> None:
        """Runs jaxlib's passes on `root`, which is a module."""
        self.invalidate()
        run_passes(self.root, *passes)

    def _walk(self) -> None:
        if not self._ops:
            self._ops = find_ops(self.root)
            self._names = [op.name for op in self._ops]


def apply_rewrites(root: ir.Operation, rewrites: Mapping[str, Rewrite]) -> None:
    """Rewrites each op by the entry for its name. Ops that a rewrite emits are not revisited."""
    OpIndex(root).rewrite(rewrites)


def apply_rewrite(op: ir.Operation, rewrite: Rewrite) -> None:
    """Rewrites one op. The new ops take its place and its location."""
    with ir.InsertionPoint(op), op.location:
        replacements = rewrite(op)
    if replacements is not None:
        replace_uses(list(op.results), replacements)
        op.erase()


def replace_uses(values: Values, replacements: Values) -> None:
    """Makes the users of each value use the matching replacement."""
    for value, replacement in zip(values, replacements, strict=True):
        value.replace_all_uses_with(replacement)


def forward_operands(op: ir.Operation) -> Values:
    """The rewrite of an op that returns its operands."""
    return list(op.operands)


def inline_block(block: ir.Block, arguments: Values) -> Values:
    """Moves the ops of `block` to the current insertion point, and returns what it yields."""
    replace_uses(list(block.arguments), arguments)
    *ops, terminator = block.operations
    insertion_point = ir.InsertionPoint.current
    for op in ops:
        insertion_point.insert(op.detach_from_parent())
    return list(terminator.operands)


def body_of(op: ir.Operation, region: int = 0) -> ir.Block:
    """Returns the entry block of a region of `op`."""
    block: ir.Block = op.regions[region].blocks[0]
    return block


def blocks_of(op: ir.Operation) -> Iterator[ir.Block]:
    """Yields the blocks of all the regions of `op`."""
    for region in op.regions:
        yield from region.blocks


def yielded_by(block: ir.Block) -> list[Value]:
    """Returns the operands of the terminator of `block`."""
    return list(block.operations[len(block.operations) - 1].operands)


def is_used(value: Value) -> bool:
    """Tells whether any op reads `value`."""
    return next(value.uses, None) is not None


def producer(value: Value, name: str) -> ir.Operation | None:
    """Returns the op that defines `value`, if it has this name."""
    owner = value.owner
    if isinstance(owner, ir.Block) or owner.operation.name != name:
        return None
    return owner.operation


def integer_attribute(op: ir.Operation, name: str) -> int:
    """Returns the value of an integer attribute."""
    return ir.IntegerAttr(op.attributes[name]).value


def integers_attribute(op: ir.Operation, name: str) -> list[int]:
    """Returns the values of an `array<i64>` attribute."""
    return list(ir.DenseI64ArrayAttr(op.attributes[name]))


def is_set(attributes: ir.OpAttributeMap | ir.DictAttr, name: str) -> bool:
    """Tells whether a boolean attribute is there and true."""
    return name in attributes and ir.BoolAttr(attributes[name]).value
