"""Seeded random copies between meshes, and random programs that span meshes.

DTENSOR_MESH_SEEDS=N runs N copies and N/4 programs. A failure prints its program.
"""

import json
import os
import random
from collections import Counter
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import pytest

from dtensor import _native

from .several_meshes import Layout, random_layout, random_meshes, random_program
from .tools import run

SEEDS = int(os.environ.get("DTENSOR_MESH_SEEDS", "72"))
SIZES = [0, *[1, 2, 3, 4, 5, 6, 7, 8, 12] * 2]
TYPES = {
    "i1": np.bool_,
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "index": np.int64,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
    "complex<f32>": np.complex64,
    "complex<f64>": np.complex128,
}


def random_bits(seed: int, shape: tuple[int, ...], element: str) -> np.ndarray:
    """Any bits. Half of the floats are -0.0, or a quiet or signalling NaN with a payload."""
    rng, dtype = np.random.default_rng(seed), np.dtype(TYPES[element])
    if element == "i1":
        return np.asarray(rng.random(shape) < 0.5)
    words = np.frombuffer(bytearray(rng.bytes(dtype.itemsize * int(np.prod(shape)))), np.uint8)
    if not element.startswith("i"):
        real = np.zeros(1, dtype).real.dtype
        words = words.view(f"u{real.itemsize}")
        negative_zero, infinity = np.array([-0.0, np.inf], real).view(words.dtype)
        choice = rng.integers(4, size=words.size)
        words[choice == 0] = negative_zero
        words[choice == 1] |= infinity | 1
    return words.view(dtype).reshape(shape)


@dataclass(frozen=True)
class Copy:
    source: Layout
    target: Layout
    element: str
    value: np.ndarray

    @staticmethod
    def random(seed: int) -> "Copy":
        rng = random.Random(seed)
        shape = tuple(rng.choices(SIZES, k=rng.choice([0, 1, 1, 2, 2, 2, 3, 3])))
        source, target = (random_layout(rng, mesh, len(shape)) for mesh in random_meshes(rng, 2))
        element = list(TYPES)[seed % len(TYPES)]
        return Copy(source, target, element, random_bits(seed, shape, element))

    def __str__(self) -> str:
        tensor = f"tensor<{'x'.join([*map(str, self.value.shape), self.element])}>"
        return f"""
func.func @main(%in: {tensor} {{dtensor.layout = #dtensor.layout{self.source}}}) -> {tensor} {{
  %out = dtensor.copy_to_mesh %in to {self.target} : {tensor}
  return %out : {tensor}
}}"""


def block_of(array: _native.Array, position: int, dtype: np.dtype) -> np.ndarray:
    block = np.empty(array.shard_shape, dtype)
    array.shard(position, block.reshape(-1).view(np.uint8))
    return block


def by_device(copy: Copy, stats: list[_native.RankStats]) -> tuple[Counter, Counter]:
    """The bytes that each device sent and received."""
    owners = sorted({*copy.source.mesh.devices, *copy.target.mesh.devices})
    sent, received = Counter(), Counter()
    for device, rank in zip(owners, stats, strict=True):
        sent[device] += rank.bytes_sent
        received[device] += rank.bytes_received
    return sent, received


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_copy_is_exact_and_moves_only_what_is_needed(seed):
    copy = Copy.random(seed)
    print(copy)
    value, source, target = copy.value, copy.source, copy.target
    program = _native.Program(str(copy))
    executable = program.compile()
    (result,) = executable.run([executable.place(0, value.reshape(-1).view(np.uint8))])

    assert result.num_shards == len(target.mesh.ids)
    for position in range(result.num_shards):
        expected = value[target.box(value.shape, position)]
        block = block_of(result, position, value.dtype)
        assert block[tuple(map(slice, expected.shape))].tobytes() == expected.tobytes(), position

    report = json.loads(program.report())
    kinds = {op["kind"] for op in report["collectives"]}
    assert kinds <= {"send", "broadcast"}
    sent, received = by_device(copy, executable.stats())
    assert report["bytes_sent"] == max(sent.values())

    # A device receives the part of its shard that it lacks, unless a broadcast brings it.
    for device, count in received.items():
        lacking = target.holds(value.shape, device) & ~source.holds(value.shape, device)
        needed = int(lacking.sum()) * value.itemsize
        assert count in ({needed, 0} if "broadcast" in kinds else {needed}), device
    if "broadcast" in kinds:
        assert received.total() <= value.nbytes


@pytest.mark.parametrize("seed", range(SEEDS // 4))
def test_a_program_agrees_with_one_device(seed):
    program = random_program(seed)
    print(program)
    done = run(program, "--check", "--seed", str(seed))
    assert done.returncode == 0, done.stderr
    # Only gathers are warned of: the checker proves whatever the splitter builds.
    warnings = [line for line in done.stderr.splitlines() if "warning:" in line]
    assert [line for line in warnings if "'tensor.extract' cannot keep" not in line] == []
    assert "check passed" in done.stdout
