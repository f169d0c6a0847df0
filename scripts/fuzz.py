"""Runs libFuzzer on the parsers, from a few valid inputs. A finding is saved and named."""

import argparse
import io
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from checkout import BUILD

_MESH = "#dtensor.mesh<x = 4, y = 2>"
_TENSORFLOW = (
    "|x=2,y=2|*GPU",
    "host|x=2|0,1|0,1|/job:localhost/task:0/device:CPU:0,/job:localhost/task:0/device:CPU:1",
    "sharding_specs:x,unsharded,any, mesh:|x=2,y=2|*TPU",
    "empty_layout",
)
_ATTRIBUTES = (
    'mesh<"host", x = 2, "a b" = 1, devices = [9, 8], kind = cpu>',
    f"layout<{_MESH}, [(x, y), _, ?]>",
    f"layout<{_MESH}, [match, x], partial = sum[y]>",
    f"layout<{_MESH}, [x:(1)2, x:(2)2]>",
    f"mesh<{_TENSORFLOW[0]}>",
    f'layout<"{_TENSORFLOW[2]}">',
)


def _saved(save: Callable[..., None], *arrays: Any) -> bytes:
    stream = io.BytesIO()
    save(stream, *arrays)
    return stream.getvalue()


def seeds() -> dict[str, list[bytes]]:
    """Returns the inputs that each fuzzer starts from."""
    grid = np.arange(6).reshape(2, 3)
    arrays = (grid.astype("<f4"), grid.T.astype(">i2"), grid > 2, np.complex64(1))
    return {
        "Arrays": [_saved(np.save, array) for array in arrays]
        + [_saved(save, *arrays[:2]) for save in (np.savez, np.savez_compressed)],
        "Attribute": [text.encode() for text in _ATTRIBUTES],
        "TensorFlow": [text.encode() for text in _TENSORFLOW],
    }


def survives(name: str, inputs: list[bytes], flags: list[str]) -> bool:
    """Runs one fuzzer, and shows its last words if it fails."""
    with tempfile.TemporaryDirectory() as corpus:
        for index, data in enumerate(inputs):
            Path(corpus, str(index)).write_bytes(data)
        command = [BUILD / "bin" / f"{name}Fuzzer", f"-artifact_prefix={BUILD}/{name}-", *flags]
        done = subprocess.run([*map(str, command), corpus], capture_output=True, check=False)
    lines = done.stderr.decode(errors="replace").splitlines()
    print(f"== {name}", *lines[-60 if done.returncode else -2 :], sep="\n", flush=True)
    return done.returncode == 0


def main() -> int:
    """Runs the fuzzers named on the command line, or all of them."""
    inputs = seeds()
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="FUZZER", help=", ".join(inputs))
    parser.add_argument("--seconds", type=int, default=60, help="for each fuzzer (default: 60)")
    parser.add_argument("--runs", type=int, help="try this many inputs, from a fixed seed")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in inputs]:
        parser.error(f"unknown fuzzer '{unknown[0]}'; choose from {', '.join(inputs)}")

    flags = ["-max_len=1024", "-timeout=20"]
    if options.runs is None:
        flags.append(f"-max_total_time={options.seconds}")
    else:
        flags += ["-seed=1", f"-runs={options.runs}"]
    outcomes = [survives(name, inputs[name], flags) for name in options.names or inputs]
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
