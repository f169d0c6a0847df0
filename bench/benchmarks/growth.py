"""How the time and the memory of a first call grow with the program and the mesh."""

import resource
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import PartitionSpec as P

import dtensor

from .isolation import isolated
from .table import print_table
from .targets import verdict

FACTOR, MOST_RATIO = 10, 13
MOST_DEVICES_TO_RUN = 8


class Program(NamedTuple):
    """A function whose arguments are split along their first dim."""

    fn: Callable[..., Any]
    shapes: Sequence[tuple[int, ...]]
    devices: int = 2


def _ops(count: int) -> Program:
    def chain(x: Array) -> Array:
        for _ in range(count // 2):
            x = jnp.sin(x) * x
        return x

    return Program(chain, [(8, 8)])


def _updates(count: int) -> Program:
    def update(x: Array) -> Array:
        for i in range(count):
            x = x.at[i % 64].add(x[(7 * i + 1) % 64])
        return x

    return Program(update, [(64, 8)])


def _negated(*xs: Array) -> tuple[Array, ...]:
    return tuple(map(lax.neg, xs))


def _constant(megabytes: int) -> Program:
    table = np.ones((1024, 256 * megabytes), np.float32)
    return Program(lambda x: x @ table, [(2, 1024)])


CASES: dict[str, tuple[int, Callable[[int], Program]]] = {
    "ops": (4000, _ops),
    "`x.at[i].add(x[j])`": (100, _updates),
    "arguments": (500, lambda n: Program(_negated, [(8, 8)] * n)),
    "parts of a `split`": (500, lambda n: Program(lambda x: jnp.split(x, n), [(2 * n, 8)])),
    "values that a loop carries": (
        500,
        lambda n: Program(
            lambda *xs: lax.fori_loop(0, 3, lambda _, c: _negated(*c), xs), [(8, 8)] * n
        ),
    ),
    "devices under a `roll`": (1600, lambda n: Program(lambda x: jnp.roll(x, 3), [(1024 * n,)], n)),
    "devices under a `concatenate`": (
        1600,
        lambda n: Program(lambda x: jnp.concatenate([x, x]), [(1024 * n,)], n),
    ),
    "MB of a captured constant": (100, _constant),
}
"""What grows, its smaller size, and the program of a size."""


def run(names: Sequence[str] = tuple(CASES)) -> None:
    """Measures each case at two sizes, each in a new process, and prints the table."""
    rows = []
    for name in names:
        print(f"growing {name}", file=sys.stderr, flush=True)
        size, figures = CASES[name][0], []
        for count in (size, FACTOR * size):
            with isolated("spawn", _measure, name, count) as result:
                figures.append(result())
        small, large = figures
        ratios = {key: large[key] / small[key] for key in small}
        cells = {key: f"{large[key]:,.1f} ({ratio:.1f})" for key, ratio in ratios.items()}
        met = verdict({key.split()[0]: ratio <= MOST_RATIO for key, ratio in ratios.items()})
        row = {"grows": name, "to": f"{FACTOR * size:,}", "plan s": "", "run s": "not run"}
        rows.append(row | cells | {"targets": met})
    print_table(
        f"A first call of `dtensor.jit`, and its ratio to that at 1/{FACTOR} the size", rows
    )


def _measure(name: str, count: int) -> Iterator[dict[str, float]]:
    """Planning holds tracing and finding the peak. Memory is that of the whole process."""
    fn, shapes, devices = CASES[name][1](count)
    step = dtensor.jit(fn, mesh={"x": devices}, in_shardings=P("x"))
    start = time.perf_counter()
    assert step.plan(*(jax.ShapeDtypeStruct(each, jnp.float32) for each in shapes)).peak_memory
    planned = time.perf_counter()
    figures = {"plan s": planned - start}
    if devices <= MOST_DEVICES_TO_RUN:
        step(*(np.zeros(each, np.float32) for each in shapes))
        figures["run s"] = time.perf_counter() - planned
    yield figures | {"memory MiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}
