"""What `dtensor.jax.jit` adds to the time that `jax.jit` takes to start a step.

The step adds one to each leaf of a dict of small sharded arrays. A call is timed until it returns;
the wait for its results and their release are not timed. The two sides take turns call by call, and
the one that goes first changes with the round. The overhead is the difference of a round's medians.
"""

import statistics
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from dtensor.jax import jit

from .ratios import pooled
from .running import DEVICES
from .table import print_table
from .targets import verdict

LEAVES = 100
ROUNDS = 5
CALLS_PER_ROUND = 500
MOST_OVERHEAD = 50e-6
"""The target, in seconds."""


def run(rounds: int = ROUNDS) -> None:
    """Measures both sides, and prints the table."""
    ours, theirs = _measure((jit(_add_one), jax.jit(_add_one)), rounds)
    median = statistics.median
    extra = [median(a) - median(b) for a, b in zip(ours, theirs, strict=True)]
    row = {
        "leaves": str(LEAVES),
        "dtensor.jax.jit": f"{1e6 * median(pooled(ours)):.1f}",
        "jax.jit": f"{1e6 * median(pooled(theirs)):.1f}",
        "overhead": f"{1e6 * median(extra):.1f} ({1e6 * min(extra):.1f} to {1e6 * max(extra):.1f})",
        "target": verdict({f"{1e6 * MOST_OVERHEAD:.0f} µs": median(extra) <= MOST_OVERHEAD}),
    }
    print_table(
        f"µs until a call on {DEVICES} devices returns: median (range of {rounds} rounds)", [row]
    )


def _add_one(tree: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf + 1, tree)


def _measure(steps: tuple[Callable[..., Any], ...], rounds: int) -> list[list[list[float]]]:
    """Returns the seconds of each step's calls, by round."""
    sharding = NamedSharding(Mesh(np.array(jax.devices()[:DEVICES]), "x"), P("x"))
    tree = jax.device_put({f"w{i}": np.zeros(8, np.float32) for i in range(LEAVES)}, sharding)
    times: list[list[list[float]]] = [[[] for _ in range(rounds)] for _ in steps]
    sides = list(zip(steps, times, strict=True))
    for step in steps:
        _time_call(step, tree)  # It compiles.
    for index in range(rounds):
        for step, own in sides * CALLS_PER_ROUND:
            own[index].append(_time_call(step, tree))
        sides.reverse()
    return times


def _time_call(step: Callable[..., Any], tree: Any) -> float:
    start = time.perf_counter()
    result = step(tree)
    seconds = time.perf_counter() - start
    jax.block_until_ready(result)
    return seconds
