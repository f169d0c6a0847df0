"""Prints the median milliseconds of a step of gpt_tp under JAX, and the kind of its devices."""

import argparse
import statistics
import time

import jax

from workloads import build

WARM_UP_STEPS = 3
STEPS = 20


def main() -> None:
    """Times each step from its call until its results are ready, as dtensor's `--bench` does."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size")
    parser.add_argument("devices", type=int)
    parser.add_argument("precision", help="of matrix products: highest or tensorfloat32")
    options = parser.parse_args()

    jax.config.update("jax_default_matmul_precision", options.precision)
    w = build("gpt_tp", options.size, mesh_shape=(options.devices,))
    step = w.lower().compile()
    state, tokens = jax.device_put(w.make_args(0), w.shardings(w.in_specs))
    times = []
    for _ in range(WARM_UP_STEPS + STEPS):
        start = time.perf_counter()
        state, _ = jax.block_until_ready(step(state, tokens))
        times.append(time.perf_counter() - start)
    print(1e3 * statistics.median(times[WARM_UP_STEPS:]), jax.devices()[0].device_kind)


if __name__ == "__main__":
    main()
