"""The memory that a plan takes on our own runtime, read from its lowered program."""

import math
import re
import subprocess

import dtensor

from .scaling import OPT

_PASSES = (
    "--dtensor-to-lmhlo",
    "--convert-lmhlo-to-nccl",
    "--dtensor-unfold-windows",
    "--dtensor-pack-contractions",
    "--dtensor-plan-arena",
)


def arena_peak(plan: dtensor.Plan) -> int:
    """Returns the bytes of the arguments, the results and the arena of a plan of real numbers."""
    lowered = subprocess.check_output([OPT, *_PASSES], input=plan.local_mlir, text=True)
    signature = next(line for line in lowered.splitlines() if "func.func" in line)
    buffers = re.findall(r"memref<([\dx]*)[a-z]+(\d+)>", signature)
    return sum(
        math.prod(map(int, dims.split("x")[:-1])) * max(1, int(bits) // 8) for dims, bits in buffers
    )
