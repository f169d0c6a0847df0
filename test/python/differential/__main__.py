"""Compares random programs with JAX and with mlir-runner, and saves the least failure of a kind."""

import argparse
import sys
import time
from pathlib import Path

import jax

from .sweep import Sweep, batches


def _at_least(least):
    def whole_number(text):
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return int(text)

    return whole_number


def _share(text):
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError("must be from 0 to 1")
    return float(text)


def _options():
    parser = argparse.ArgumentParser(
        prog="./dev fuzz programs",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--count", type=_at_least(1), default=1000, help="programs in all")
    add("--first-seed", type=_at_least(0), default=0, help="where each generator starts")
    add("--jobs", type=_at_least(1), default=1, help="batches to check at once")
    add("--jax-share", type=_share, default=0.4, help="of programs that are JAX and not linalg")
    add("--xla-share", type=_share, default=0.2, help="of JAX batches that also run on XLA")
    add("--reduce", type=_at_least(0), default=50, help="the most failures to reduce and save")
    add("--folder", type=Path, default=Path("build/failing-programs"), help="where to save them")
    return parser.parse_args()


def main():
    options, start = _options(), time.monotonic()
    jax.config.update("jax_platforms", "cpu")
    sweep = Sweep(options.folder, options.reduce)
    from_jax = round(options.count * options.jax_share)
    for generator, programs in {"jax": from_jax, "linalg": options.count - from_jax}.items():
        work = batches(generator, options.first_seed, programs, options.xla_share)
        sweep.run(generator, work, options.jobs)
    print(sweep.summary())
    print(f"{time.monotonic() - start:.0f} s")
    return 0 if sweep.has_passed else 1


if __name__ == "__main__":
    sys.exit(main())
