"""How the time and the memory of a first call grow with the program and the mesh."""

import math
import resource
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import PartitionSpec as P

import dtensor
from workloads import build

from .isolation import isolated
from .table import print_table
from .targets import verdict

FACTOR, MOST_RATIO = 10, 13
"""The target: that many times the work takes at most that many times the time and the memory."""
MOST_DEVICES_TO_RUN = 8


class Program(NamedTuple):
    """A step, and the arguments of each of its first calls."""

    step: dtensor.Step
    calls: Sequence[Sequence[Any]]
    is_run: bool


def _split_rows(
    fn: Callable[..., Any], *calls: Sequence[tuple[int, ...]], devices: int = 2
) -> Program:
    """Splits all the arguments along their first dim. A call is given by their shapes."""
    return Program(
        dtensor.jit(fn, mesh={"x": devices}, in_shardings=P("x")),
        [[jax.ShapeDtypeStruct(shape, jnp.float32) for shape in shapes] for shapes in calls],
        is_run=devices <= MOST_DEVICES_TO_RUN,
    )


def _ops(count: int) -> Program:
    def chain(x: Array) -> Array:
        for _ in range(count // 2):
            x = jnp.sin(x) * x
        return x

    return _split_rows(chain, [(8, 8)])


def _updates(count: int) -> Program:
    def update(x: Array) -> Array:
        for i in range(count):
            x = x.at[i % 64].add(x[(7 * i + 1) % 64])
        return x

    return _split_rows(update, [(64, 8)])


def _negated(*xs: Array) -> tuple[Array, ...]:
    return tuple(map(lax.neg, xs))


def _constant(megabytes: int) -> Program:
    table = np.ones((1024, 256 * megabytes), np.float32)
    return _split_rows(lambda x: x @ table, [(2, 1024)])


def _carries(count: int) -> Program:
    def loop(*xs: Array) -> tuple[Array, ...]:
        return lax.fori_loop(0, 3, lambda _, carried: _negated(*carried), xs)

    return _split_rows(loop, [(8, 8)] * count)


def _on_devices(fn: Callable[[Array], Array], count: int) -> Program:
    return _split_rows(fn, [(1024 * count,)], devices=count)


def _axes(count: int) -> Program:
    """`gpt_2d`, with half of the mesh's axes in the place of each of its two."""
    w = build("gpt_2d", "paper")
    mesh = {f"{axis}{n}": 2 for axis in w.mesh_axes for n in range(count // 2)}

    def spread(spec: P) -> P:
        return P(*(axis and tuple(name for name in mesh if name.startswith(axis)) for axis in spec))

    ins, outs = jax.tree.map(spread, (w.in_specs, w.out_specs))
    step = dtensor.jit(w.unannotated(), mesh=mesh, in_shardings=ins, out_shardings=outs)
    return Program(step, [w.abstract_args], is_run=False)


def _signatures(count: int) -> Program:
    return _split_rows(jnp.sin, *([(6, 1 + size)] for size in range(count)), devices=6)


CASES: dict[str, tuple[int, int, Callable[[int], Program]]] = {
    "ops": (4000, 40_000, _ops),
    "`x.at[i].add(x[j])`": (100, 1000, _updates),
    "arguments": (500, 5000, lambda n: _split_rows(_negated, [(8, 8)] * n)),
    "parts of a `split`": (
        500,
        5000,
        lambda n: _split_rows(lambda x: jnp.split(x, n), [(2 * n, 8)]),
    ),
    "values that a loop carries": (500, 5000, _carries),
    "devices under a `roll`": (1638, 16_384, partial(_on_devices, lambda x: jnp.roll(x, 3))),
    "devices under a `concatenate`": (
        1638,
        16_384,
        partial(_on_devices, lambda x: jnp.concatenate([x, x])),
    ),
    "MB of a captured constant": (100, 1000, _constant),
    "mesh axes": (2, 6, _axes),
    "signatures of one step": (10, 100, _signatures),
}
"""What grows, its two sizes, and the program of a size."""


def run(names: Sequence[str] = tuple(CASES)) -> None:
    """Measures each case at its two sizes, each in a new process, and prints the table."""
    rows = []
    for name in names:
        print(f"growing {name}", file=sys.stderr, flush=True)
        few, many, _ = CASES[name]
        figures = []
        for count in (few, many):
            with isolated("spawn", _measure, name, count) as result:
                figures.append(result())
        small, large = figures
        ratios = {key: large[key] / small[key] for key in small}
        cells = {key: f"{large[key]:,.1f} ({ratio:.1f})" for key, ratio in ratios.items()}
        most = MOST_RATIO ** math.log(many / few, FACTOR)
        met = verdict({key.split()[0]: ratio <= most for key, ratio in ratios.items()})
        row = {
            "grows": name,
            "from": f"{few:,}",
            "to": f"{many:,}",
            "plan s": "",
            "run s": "not run",
        }
        rows.append(row | cells | {"targets": met})
    print_table("First calls of `dtensor.jit` at the larger size, and ratios to the smaller", rows)


def _measure(name: str, count: int) -> Iterator[dict[str, float]]:
    """Planning holds tracing and finding the peak. The rest is of the whole process."""
    step, calls, is_run = CASES[name][2](count)
    start = time.perf_counter()
    for args in calls:
        assert step.plan(*args).peak_memory
    planned = time.perf_counter()
    figures = {"plan s": planned - start}
    if is_run:
        for args in calls:
            step(*(np.zeros(each.shape, each.dtype) for each in args))
        figures["run s"] = time.perf_counter() - planned
    figures["memory MiB"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    yield figures | {"threads": len(list(Path("/proc/self/task").iterdir()))}
