"""Counts the kernels of XLA's final HLO for a GPU, and the bytes that they access.

A kernel is an instruction outside any fusion that does work on the device: a fusion, a library
call, a copy, a sort. It counts as one, though a library may launch several. Collectives are left
out, and so is what only names values or steers. An instruction in a loop counts once for each trip
(for each allowed trip, if the loop may end early), and every branch of a conditional counts.

A kernel reads each distinct operand once and writes each result once, so caches and repeated reads
of a tile are ignored. If it only slices or gathers from a value, it reads as much as those parts
need, taken to be disjoint. If it updates one in place, it writes only the update. A library's
scratch space is left out.
"""

from collections.abc import Sequence
from typing import NamedTuple

from workloads.accounting import COLLECTIVES
from workloads.hlo import ArrayType, Instruction, Module

_NO_WORK = {
    *("parameter", "constant", "tuple", "get-tuple-element", "bitcast"),
    *("partition-id", "replica-id", "after-all", "add-dependency", "opt-barrier"),
    *("while", "conditional", "call", "copy-done"),
}
_READS_A_PART = ("slice", "dynamic-slice", "gather")
_UPDATE_OPERAND = {"dynamic-update-slice": 1, "scatter": 2}
"""The ops that can update their first operand in place, and where their update is."""


class Work(NamedTuple):
    """What one device does in a call, other than communicate."""

    kernels: int
    bytes_accessed: int


def count(module: Module) -> Work:
    """Returns the work of a module. Raises `ValueError` if a loop has no visible bound."""
    kernels, accessed = 0, 0.0
    for op, times in module.executions(into_fusions=False):
        if op.opcode in _NO_WORK or op.opcode.startswith(COLLECTIVES):
            continue
        if times is None:
            raise ValueError(f"{op.name} is inside a loop with no visible bound")
        read = sum(share * _size(value.results) for value, share in _reads(module, op).items())
        kernels += times
        accessed += times * (read + _written(module, op))
    return Work(kernels, round(accessed))


def _reads(module: Module, op: Instruction, wanted: float = 1) -> dict[Instruction, float]:
    """Returns the share of each operand that `op` reads, to give that share of its results."""
    if op.opcode == "fusion":
        by_position = _parameter_shares(module, op, wanted)
    else:
        by_position = [_share(op, position, wanted) for position in range(len(op.operands))]
    shares: dict[Instruction, float] = {}
    for operand, share in zip(op.operands, by_position, strict=True):
        shares[operand] = min(1, max(shares.get(operand, 0), share))
    return shares


def _parameter_shares(module: Module, fusion: Instruction, wanted: float) -> list[float]:
    """Follows what is wanted of a fusion back from its root, which is its last instruction."""
    body = module.computations[fusion.attribute("calls")]
    shares = dict.fromkeys(body, 0.0) | {body[-1]: wanted}
    for op in reversed(body):
        for operand, share in _reads(module, op, shares[op]).items():
            shares[operand] = min(1, shares[operand] + share)
    parameters = {int(op.argument_text): shares[op] for op in body if op.opcode == "parameter"}
    return [share for _, share in sorted(parameters.items())]


def _share(op: Instruction, position: int, wanted: float) -> float:
    """Returns the share of one operand that gives the share `wanted` of the results of `op`."""
    growth = _elements(op) / max(1, _elements(op.operands[position]))
    if position == 0 and op.opcode in _READS_A_PART:
        return wanted * growth
    if position == 0 and _updates_in_place(op):
        return 0
    # Any element of a broadcast may come from an element of its own.
    return wanted * max(1, growth)


def _written(module: Module, op: Instruction) -> float:
    if op.opcode == "fusion":
        return _written(module, module.computations[op.attribute("calls")][-1])
    if op.opcode in ("tuple", "bitcast"):
        return sum(_written(module, operand) for operand in op.operands)
    if _updates_in_place(op):
        return _size(op.operands[_UPDATE_OPERAND[op.opcode]].results)
    if op.attribute("custom_call_target").startswith(('"__cublas', '"__cudnn')):
        return _size(op.results[:-1] or op.results)  # The last of several is the scratch space.
    return _size(op.results)


def _updates_in_place(op: Instruction) -> bool:
    return op.opcode in _UPDATE_OPERAND and len(op.results) == 1 and _is_a_result(op)


def _is_a_result(op: Instruction) -> bool:
    """Whether nothing in the computation of `op` computes with it."""
    return all(user.opcode in ("tuple", "bitcast") and _is_a_result(user) for user in op.users)


def _size(types: Sequence[ArrayType]) -> float:
    return sum(t.elements * t.element_bytes for t in types)


def _elements(op: Instruction) -> int:
    return sum(t.elements for t in op.results)
