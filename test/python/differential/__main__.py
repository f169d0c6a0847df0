"""Compares random programs with JAX and with mlir-runner, and saves the least failure of a kind."""

import argparse
import sys
import time
from pathlib import Path

import jax

from .sweep import GENERATORS, Sweep, batches


def _at_least(least):
    def whole_number(text):
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return int(text)

    return whole_number


def _options():
    parser = argparse.ArgumentParser(
        prog="./dev fuzz programs",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--count", type=_at_least(1), default=1000, help="programs, shared among the generators")
    add("--first-seed", type=_at_least(0), default=0, help="where each generator starts")
    add("--jobs", type=_at_least(1), default=1, help="batches to check at once")
    add("--only", choices=GENERATORS, help="the one generator to run")
    add("--xla-share", type=float, default=0.2, help="of JAX batches that also run on XLA")
    add("--reduce", type=_at_least(0), default=50, help="the most failures to reduce and save")
    add("--folder", type=Path, default=Path("build/failing-programs"), help="where to save them")
    return parser.parse_args()


def main():
    options, start = _options(), time.monotonic()
    jax.config.update("jax_platforms", "cpu")
    sweep = Sweep(options.folder, options.reduce)
    generators = [options.only] if options.only else list(GENERATORS)
    for index, generator in enumerate(generators):
        programs = len(range(index, options.count, len(generators)))
        work = batches(generator, options.first_seed, programs, options.xla_share)
        sweep.run(generator, work, options.jobs)
    print(sweep.summary())
    print(f"{time.monotonic() - start:.0f} s")
    return 0 if sweep.has_passed else 1


if __name__ == "__main__":
    sys.exit(main())
