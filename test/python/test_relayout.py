"""Executes relayouts between the layouts of a rank-3 tensor.

A seeded sample of the pairs runs by default. DTENSOR_EXHAUSTIVE=1 runs every pair that has no
partial sum, 23,916 in all.
"""

import itertools
import math
import os
import random
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pytest

from .tools import run

EXHAUSTIVE = os.environ.get("DTENSOR_EXHAUSTIVE") == "1"
RANK = 3
BATCH = 60
"""The pairs that share one function, and so one run of the compiler."""

MESHES = {
    "2x2": {"x": 2, "y": 2},
    "2x3": {"x": 2, "y": 3},
    "2x2x2": {"x": 2, "y": 2, "z": 2},
}
# The uneven shapes have blocks that do not nest (5, 6, 7 and 9), and blocks that are all padding.
SHAPES = {
    "2x2": {"even": (4, 8, 12), "uneven": (6, 3, 5)},
    "2x3": {"even": (6, 12, 6), "uneven": (7, 4, 5)},
    "2x2x2": {"even": (8, 16, 8), "uneven": (6, 3, 9)},
}
CASES = [(mesh, kind) for mesh, shapes in SHAPES.items() for kind in shapes]


@dataclass(frozen=True)
class Layout:
    dims: tuple[tuple[str, ...], ...]
    partial: tuple[str, ...] = ()

    def __str__(self) -> str:
        dims = ", ".join(f"({', '.join(axes)})" if axes else "_" for axes in self.dims)
        partial = f", partial = sum[{', '.join(self.partial)}]" if self.partial else ""
        return f"<#mesh, [{dims}]{partial}>"


Pair = tuple[Layout, Layout]


def subsets(axes: list[str]) -> Iterator[tuple[str, ...]]:
    for count in range(len(axes) + 1):
        yield from itertools.combinations(axes, count)


def layouts(axes: list[str], partial: tuple[str, ...] = ()) -> Iterator[Layout]:
    """Every way to put some of `axes` on the dims, in every order."""
    for used in subsets([axis for axis in axes if axis not in partial]):
        for order in itertools.permutations(used):
            for cuts in itertools.combinations_with_replacement(range(len(used) + 1), RANK - 1):
                bounds = itertools.pairwise((0, *cuts, len(used)))
                yield Layout(tuple(order[start:end] for start, end in bounds), partial)


def split_pairs(mesh: str) -> list[Pair]:
    return list(itertools.product(layouts(list(MESHES[mesh])), repeat=2))


def partial_pairs(mesh: str) -> list[Pair]:
    """The pairs with a partial sum on either side."""
    axes = list(MESHES[mesh])
    every = [layout for partial in subsets(axes) for layout in layouts(axes, partial)]
    return [(a, b) for a, b in itertools.product(every, repeat=2) if a.partial or b.partial]


def program(mesh: str, shape: tuple[int, ...], pairs: list[Pair]) -> str:
    """A function that takes an argument and gives a result for each pair."""
    axes = ", ".join(f"{name} = {size}" for name, size in MESHES[mesh].items())
    tensor = f"tensor<{'x'.join(map(str, shape))}xi32>"
    arguments, results, body = [], [], []
    for i, (source, target) in enumerate(pairs):
        arguments.append(f"%in{i}: {tensor} {{dtensor.layout = #dtensor.layout{source}}}")
        results.append(f"{tensor} {{dtensor.layout = #dtensor.layout{target}}}")
        body.append(f"%out{i} = dtensor.relayout %in{i} to {target} : {tensor}")
    values = ", ".join(f"%out{i}" for i in range(len(pairs)))
    return "\n".join(
        [
            f"#mesh = #dtensor.mesh<{axes}>",
            f"func.func @main({', '.join(arguments)}) -> ({', '.join(results)}) {{",
            *body,
            f"return {values} : {', '.join([tensor] * len(pairs))}",
            "}",
        ]
    )


def check_batch(mesh: str, shape: tuple[int, ...], pairs: list[Pair], folder) -> None:
    # No two elements are equal, and none is zero or -1, which padding holds.
    values = np.arange(1, len(pairs) * math.prod(shape) + 1, dtype=np.int32).reshape(-1, *shape)
    inputs, outputs = folder / "in.npz", folder / "out.npz"
    np.savez(inputs, *values)
    # The saved results come from one copy of each block. `--check` also compares the copies.
    done = run(program(mesh, shape, pairs), "--inputs", inputs, "--outputs", outputs, "--check")
    legend = "\n".join(f"result {i}: {a} to {b}" for i, (a, b) in enumerate(pairs))
    assert done.returncode == 0, done.stderr + legend
    with np.load(outputs) as results:
        for value, result, (a, b) in zip(values, results.values(), pairs, strict=True):
            np.testing.assert_array_equal(result, value, err_msg=f"{a} to {b}", strict=True)


@pytest.mark.parametrize(("mesh", "count"), [("2x2", 19), ("2x3", 19), ("2x2x2", 106)])
def test_every_layout_is_listed_once(mesh, count):
    pairs = split_pairs(mesh)
    assert len(set(pairs)) == len(pairs) == count**2


@pytest.mark.parametrize(("mesh", "kind"), CASES)
def test_split_layouts(mesh, kind, tmp_path):
    pairs = split_pairs(mesh)
    if not EXHAUSTIVE:
        pairs = random.Random(mesh + kind).sample(pairs, 40)
    for start in range(0, len(pairs), BATCH):
        check_batch(mesh, SHAPES[mesh][kind], pairs[start : start + BATCH], tmp_path)


@pytest.mark.parametrize(("mesh", "kind"), CASES)
def test_a_sample_of_partial_layouts(mesh, kind, tmp_path):
    pairs = random.Random(mesh + kind).sample(partial_pairs(mesh), 15)
    check_batch(mesh, SHAPES[mesh][kind], pairs, tmp_path)
