"""XLA's own GPU compiler, aimed at H100s that need not exist: it compiles, and runs nothing.

It needs the packages that `benchmarks.gpu_compiler` installs, and `JAX_PLATFORMS=cpu`. Nothing is
autotuned, so the collectives and the buffers are what a cluster would get, and the choice of
kernels is not.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax._src import xla_bridge  # The public `get_topology_desc` insists on a GPU being present.
from jax.sharding import AxisType, Mesh

from . import hlo, ring
from .workload import Workload

_TARGET = """
platform_name: "CUDA"
device_description_str: "NVIDIA H100 80GB HBM3"
dnn_version_info { major: 9 minor: 10 }
gpu_device_info {
  cuda_compute_capability { major: 9 }
  core_count: 132 fpus_per_core: 128 clock_rate_ghz: 1.98
  threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
  registers_per_block_limit: 65536 registers_per_core_limit: 65536
  shared_memory_per_block: 49152 shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472 l2_cache_size: 52428800
  device_memory_size: 84942979072 memory_bandwidth: 3352320000000
}
"""
_PER_HOST = 8


def mesh(shape: Sequence[int], axes: Sequence[str]) -> Mesh:
    """A mesh of H100s, eight to a host, to lower and compile for."""
    count = math.prod(shape)
    xla_bridge._discover_and_register_pjrt_plugins()
    hosts = math.ceil(count / _PER_HOST)
    topology = xla_bridge._topology_factories["cuda"](
        "", target_config=_TARGET, topology=f"{hosts}x1x{min(count, _PER_HOST)}"
    )
    devices = np.array(topology._make_compile_only_devices()[:count]).reshape(shape)
    return Mesh(devices, tuple(axes), axis_types=(AxisType.Auto,) * len(axes))


def _sent(kind: str, op: hlo.Instruction) -> float:
    size = sum(t.elements * t.element_bytes for operand in op.operands for t in operand.results)
    if kind == "collective-permute":
        return size
    n = hlo.group_size(op)
    return {
        "all-reduce": ring.all_reduce(size, n),
        "all-gather": ring.all_gather(size * n, n),
        "reduce-scatter": ring.reduce_scatter(size, n),
        "all-to-all": ring.all_to_all(size, n),
    }[kind]


def costs(compiled: jax.stages.Compiled) -> dict[str, Any]:
    """What one device sends and holds in a call, read from the compiler's final HLO."""
    kinds = ("all-reduce", "all-gather", "reduce-scatter", "all-to-all", "collective-permute")
    sent: Counter[str] = Counter()
    launches = 0
    for op, times in hlo.parse(compiled.as_text()).executions():
        kind = op.opcode.removesuffix("-start")
        if kind in ("async", "send", "ragged-all-to-all", "collective-broadcast"):
            raise ValueError(f"{op.name}: {op.opcode} is not accounted for")
        if kind in kinds:
            if times is None:
                raise ValueError(f"{op.name} is inside a loop with no visible bound")
            sent[kind] += round(times * _sent(kind, op))
            launches += times
    memory = compiled.memory_analysis()
    held = memory.argument_size_in_bytes + memory.output_size_in_bytes + memory.temp_size_in_bytes
    return {
        "h100_bytes": sum(sent.values()),
        "h100_collectives": launches,
        "h100_peak_bytes": held - memory.alias_size_in_bytes,
        "bytes_by_kind": dict(sent),
    }


def compiled(w: Workload) -> jax.stages.Compiled:
    """The workload as Shardy and XLA partition it."""
    return w.lower(mesh(w.mesh_shape, w.mesh_axes)).compile()


def traffic(w: Workload) -> dict[str, Any]:
    return costs(compiled(w))
