"""Prints the median milliseconds of a step of gpt_tp under JAX, and the kind of its devices."""

import argparse

import jax

from benchmarks.running import SIDES, median_milliseconds
from workloads import build


def main() -> None:
    """Times each step from its call until its results are ready, as dtensor's `--bench` does."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size")
    parser.add_argument("devices", type=int)
    parser.add_argument("precision", help="of matrix products: highest or tensorfloat32")
    options = parser.parse_args()

    jax.config.update("jax_default_matmul_precision", options.precision)
    w = build("gpt_tp", options.size, mesh_shape=(options.devices,))
    print(median_milliseconds(SIDES["JAX"](w, w.make_args(0))), jax.devices()[0].device_kind)


if __name__ == "__main__":
    main()
