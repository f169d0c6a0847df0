"""Run by each of two ranks: makes two calls in the same order, and then in opposite orders.

Its argument names the pair of calls. The two send messages of the same lengths, so MPI itself
cannot tell them apart. Each value that a rank obtains is printed as right or wrong.
"""

import sys
from functools import partial

import numpy as np
from jax.sharding import PartitionSpec as P

import dtensor

X = np.arange(1, 5, dtype=np.float32)

jit = partial(dtensor.jit, mesh={"x": 2}, in_shardings=P("x"), transport="mpi")


def two_steps():
    total, squares = jit(lambda x: x.sum()), jit(lambda x: (x * x).sum())
    (x,) = total.place(X)
    return (partial(total, x), X.sum()), (partial(squares, x), (X * X).sum())


def one_step_on_two_arrays():
    total = jit(lambda x: x.sum())
    return [(partial(total, *total.place(x)), x.sum()) for x in (X, 10 * X)]


def gathers_of_two_results():
    first, second = jit(lambda x: (x + 1, 10 * x))(X)
    return (partial(np.asarray, first), X + 1), (partial(np.asarray, second), 10 * X)


def gathers_from_two_calls():
    step = jit(lambda x: x + 1)
    return [(partial(np.asarray, step(x)), x + 1) for x in (X, 10 * X)]


def report(phase, calls):
    for call, wanted in calls:
        verdict = "right" if np.array_equal(call(), wanted) else "wrong"
        sys.stdout.write(f"{phase}: {verdict}\n")
        sys.stdout.flush()


PAIRS = {
    pair.__name__: pair
    for pair in (two_steps, one_step_on_two_arrays, gathers_of_two_results, gathers_from_two_calls)
}
"""Each makes two calls, which come with the values that they must give."""

if __name__ == "__main__":
    calls = PAIRS[sys.argv[1]]()
    # This round also compiles the steps, so that the next starts no comparison of programs.
    report("in order", calls)
    report("out of order", calls[::-1] if dtensor.process_index("mpi") else calls)
