"""Writes a program of `lmhlo` ops, and follows it in NumPy as it goes."""

import functools
import zlib
from dataclasses import dataclass

import numpy as np

from .case import Case, Expected
from .elements import NAMES, any_bits, load, small_numbers, spell, store


@dataclass
class Buffer:
    name: str
    type: str
    value: np.ndarray
    """What each device holds, along the first dim. A view shares it with its source."""


def _table(rows) -> str:
    if not rows:
        return "dense<> : tensor<0x0xi64>"
    return f"dense<{rows}> : tensor<{len(rows)}x{len(rows[0])}xi64>"


def _tensor(value) -> str:
    return f"tensor<{spell(value.shape[1:], value.dtype)}>"


class Program:
    """A collective takes a list of inputs, and overwrites `outputs`. With none, it gets fresh
    ones, which become results. With no `groups`, its table has one row of all devices."""

    def __init__(self, name, devices):
        self.devices = devices
        self.random = np.random.default_rng(zlib.crc32(name.encode()))
        self._name = name
        self._everyone = [list(range(devices))]
        self._inputs, self._lines, self._results, self._expected = [], [], [], []

    def bits(self, element, *shape) -> Buffer:
        return self.buffer(any_bits(self.random, (self.devices, *shape), element))

    def numbers(self, element, *shape) -> Buffer:
        """All devices but four hold units, which keeps the product over all of them exact."""
        blocks = [
            small_numbers(self.random, shape, element, largest=3 if device < 4 else 1)
            for device in range(self.devices)
        ]
        return self.buffer(np.stack(blocks))

    def buffer(self, value) -> Buffer:
        """A buffer that starts as a copy of a new argument."""
        buffer = self._allocate(value.copy())
        self._lines.append(
            f"bufferization.materialize_in_destination %arg{len(self._inputs)} in writable "
            f"{buffer.name} : ({_tensor(value)}, {buffer.type}) -> ()"
        )
        self._inputs.append(value)
        return buffer

    def view(self, source, *slices) -> Buffer:
        """A slice, along each dim, of a whole buffer."""
        value = source.value[:, *slices]
        starts, _, steps = zip(*map(slice.indices, slices, source.value.shape[1:]), strict=True)
        strides = [stride // value.itemsize for stride in value.strides[1:]]
        offset = np.dot(starts, source.value.strides[1:]) // value.itemsize
        shape = value.shape[1:]
        kind = f"memref<{spell(shape, value.dtype)}, strided<{strides}, offset: {offset}>>"
        place = f"{list(starts)} {list(shape)} {list(steps)}"
        name = self._define(f"memref.subview {source.name}{place} : {source.type} to {kind}")
        return Buffer(name, kind, value)

    def outer(self, column, row) -> Buffer:
        """The outer product of two vectors of integers."""
        value = column.value[:, :, None] * row.value[:, None, :]
        return self._contract((column, "i"), (row, "j"), (value, "i, j"))

    def matvec(self, matrix, vector) -> Buffer:
        """The product of a matrix and a vector of integers, which wraps."""
        value = np.einsum("dij,dj->di", matrix.value, vector.value)
        return self._contract((matrix, "i, j"), (vector, "j"), (value, "i"))

    def expect(self, buffer, label, **how):
        """Returns from the program a whole buffer, which is not written again."""
        types = f"{buffer.type} to {_tensor(buffer.value)}"
        self._results.append(
            self._define(f"bufferization.to_tensor {buffer.name} restrict writable : {types}")
        )
        self._expected.append(Expected(label, buffer.value, **how))

    def all_reduce(self, reducer, inputs, groups=None, outputs=None, tolerance=0):
        def compute(blocks):
            return [self._reduce(reducer, blocks)] * len(blocks)

        self._collective("all_reduce", compute, inputs, groups, outputs, "", reducer, tolerance)

    def reduce_scatter(self, reducer, inputs, dim=0, groups=None, outputs=None):
        def compute(blocks):
            return np.split(self._reduce(reducer, blocks), len(blocks), dim)

        attribute = f", scatter_dimension = {dim}"
        self._collective("reduce_scatter", compute, inputs, groups, outputs, attribute, reducer)

    def all_gather(self, inputs, dim=0, groups=None, outputs=None):
        def compute(blocks):
            return [np.concatenate(blocks, dim)] * len(blocks)

        attribute = f", all_gather_dimension = {dim}"
        self._collective("all_gather", compute, inputs, groups, outputs, attribute)

    def all_to_all(self, inputs, dim=0, groups=None, outputs=None):
        def compute(blocks):
            pieces = [np.split(block, len(blocks), dim) for block in blocks]
            return [np.concatenate(received, dim) for received in zip(*pieces, strict=True)]

        attribute = f", split_dimension = {dim}"
        self._collective("all_to_all", compute, inputs, groups, outputs, attribute)

    def broadcast(self, inputs, groups=None, outputs=None):
        def compute(blocks):
            return [blocks[0]] * len(blocks)

        self._collective("collective_broadcast", compute, inputs, groups, outputs, "")

    def all_to_all_of_buffers(self, inputs, groups, outputs=None):
        """Input k goes to member k, and output k comes from it."""
        values = [np.empty_like(buffer.value) for buffer in inputs]
        for group in groups or self._everyone:
            for value, sender in zip(values, group, strict=True):
                value[group] = [buffer.value[sender] for buffer in inputs]
        self._emit("all_to_all", inputs, outputs, values, f"replica_groups = {_table(groups)}")

    def permute(self, source, pairs, output=None):
        value = np.zeros_like(source.value)
        for sender, receiver in pairs:
            value[receiver] = source.value[sender]
        attribute = f"source_target_pairs = {_table(pairs)}"
        self._emit("collective_permute", [source], output and [output], [value], attribute)

    def send_and_recv(self, source, target, pairs):
        """A send blocks, so the pairs must have no cycle."""
        attribute = f"source_target_pairs = {_table(pairs)}"
        self._emit("send", [source], [], [], attribute)
        value = target.value.copy()
        for sender, receiver in pairs:
            value[receiver] = source.value[sender]
        self._emit("recv", [], [target], [value], attribute)

    def finish(self) -> Case:
        arguments = ", ".join(f"%arg{i}: {_tensor(x)}" for i, x in enumerate(self._inputs))
        types = ", ".join(_tensor(expected.value) for expected in self._expected)
        mesh = f"#dtensor.mesh<x = {self.devices}>"
        header = (
            f"func.func @main({arguments}) -> ({types})\n"
            f"    attributes {{dtensor.mesh = {mesh}, dtensor.per_device}} {{"
        )
        lines = [header, *self._lines, f"return {', '.join(self._results)} : {types}"]
        text = "\n  ".join(lines) + "\n}\n"
        return Case(self._name, text, self._inputs, self._expected, self.devices)

    def _define(self, op) -> str:
        name = f"%v{len(self._lines)}"
        self._lines.append(f"{name} = {op}")
        return name

    def _allocate(self, value) -> Buffer:
        kind = f"memref<{spell(value.shape[1:], value.dtype)}>"
        return Buffer(self._define(f"memref.alloc() : {kind}"), kind, value)

    def _contract(self, *operands) -> Buffer:
        """The operands are two buffers and the value of their product, each with its indices."""
        (left, right, value), indices = zip(*operands, strict=True)
        result, element = self._allocate(value), NAMES[value.dtype]
        zero = self._define(f"arith.constant 0 : {element}")
        maps = ", ".join(f"affine_map<(i, j) -> ({each})>" for each in indices)
        loops = '"parallel", ' + ('"parallel"' if "j" in indices[-1] else '"reduction"')
        output = f"outs({result.name} : {result.type})"
        self._lines += [
            f"linalg.fill ins({zero} : {element}) {output}",
            f"""linalg.generic {{indexing_maps = [{maps}], iterator_types = [{loops}]}}
                ins({left.name}, {right.name} : {left.type}, {right.type}) {output} {{
              ^bb0(%a: {element}, %b: {element}, %sum: {element}):
                %product = arith.muli %a, %b : {element}
                %next = arith.addi %sum, %product : {element}
                linalg.yield %next : {element}
            }}""",
        ]
        return result

    @staticmethod
    def _reduce(reducer, blocks):
        with np.errstate(all="ignore"):
            return store(functools.reduce(reducer.combine, map(load, blocks)), blocks[0].dtype)

    def _collective(self, op, compute, inputs, groups, outputs, more, reducer=None, tolerance=0):
        """`compute` maps the blocks of a group's members to their results."""
        groups = self._everyone if groups is None else groups
        values = []
        for buffer in inputs:
            blocks = {}
            for row in groups or self._everyone:
                members = [device for device in row if device >= 0]
                results = compute([buffer.value[device, ...] for device in members])
                blocks.update(zip(members, results, strict=True))
            values.append(np.stack([blocks[device] for device in range(self.devices)]))
        attributes = f"replica_groups = {_table(groups)}{more}"
        self._emit(op, inputs, outputs, values, attributes, reducer, tolerance)

    def _emit(self, op, inputs, outputs, values, attributes, reducer=None, tolerance=0):
        fresh = list(map(self._allocate, values)) if outputs is None else []
        for output, value in zip(outputs or fresh, values, strict=True):
            output.value[...] = value
        operands = [*inputs, *(outputs or fresh)]
        region = ""
        if reducer:
            region = f"({{ {reducer.region.replace('{T}', NAMES[values[0].dtype])} }}) "
        self._lines.append(
            f'"lmhlo.{op}"({", ".join(buffer.name for buffer in operands)}) {region}'
            f"{{{attributes}}} : ({', '.join(buffer.type for buffer in operands)}) -> ()"
        )
        what = f"{op} by {reducer.name}" if reducer else op
        for buffer in fresh:
            label = f"{what} into {buffer.type}, {attributes}"
            self.expect(buffer, label, computed=bool(reducer), tolerance=tolerance)
