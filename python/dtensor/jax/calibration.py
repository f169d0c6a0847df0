"""Measures JAX's devices with microbenchmarks, for `Machine.measure`."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental import multihost_utils
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from dtensor.errors import Error

_AXIS = "devices"
_ROUNDS = 7
_ENOUGH_SECONDS = 0.05
"""A benchmark grows until one call takes this long, so that starting it hardly counts."""
_MOST_ELEMENTS = 1 << 26
"""Of one array on one device."""
_FRESH_ELEMENTS = 1 << 24
"""So many that `malloc` maps new pages for them."""
_TYPES = {"f32": jnp.float32, "bf16": jnp.bfloat16, "f16": jnp.float16}
_TRIPS = 32
"""How often a call uses its buffers, so that allocating them hardly counts."""
_CONVOLUTIONS = 8
"""The same, but unrolled, as XLA's CPU runs a convolution far more slowly in a loop."""
_CHAIN = 32
"""The ops in a row, where one op is too short to time."""


def measure(devices: Sequence[Any] | None) -> dict[str, Any]:
    """Returns the fields of a `Machine`. They are rates reached, so it needs no efficiencies.

    All the devices work at once, as they do in a step. On a CPU they share its cores.
    """
    devices = list(jax.devices() if devices is None else devices)
    if not devices or not all(isinstance(each, jax.Device) for each in devices):
        raise Error("Machine.measure: devices must be a list of JAX's devices")
    bench = _Bench(devices)
    is_cpu = devices[0].platform == "cpu"
    rates = {name: bench.product_rate(dtype) for name, dtype in _TYPES.items()}
    peak = max(rates.values())
    figures: dict[str, Any] = {
        "flops": rates["f32"],
        "flops_by_type": rates,
        "convolution_efficiency": min(bench.convolution_rate() / rates["f32"], 1.0),
        "vector_flops": min(bench.vector_rate(), peak),
        "memory_bandwidth": bench.memory_rate(),
        "kernel_latency": bench.kernel_latency(),
        # XLA runs a CPU's collectives on the threads that would compute.
        "overlap": 0 if is_cpu else None,
    }
    if is_cpu:  # An accelerator's allocator keeps its memory between calls.
        figures["allocation_bandwidth"] = bench.allocation_rate()
    figures |= _measure_links(devices) or {"bandwidth": figures["memory_bandwidth"]}
    sources = dict.fromkeys(figures, f"measured on {len(devices)} of {devices[0].device_kind}")
    if limit := (jax.local_devices(backend=devices[0].client)[0].memory_stats() or {}).get(
        "bytes_limit"
    ):
        figures["memory"], sources["memory"] = limit, "the limit of JAX's allocator"
    return figures | {"name": devices[0].device_kind, "sources": sources}


def _measure_links(devices: Sequence[Any]) -> dict[str, Any]:
    """Takes the devices of a process for a host."""
    hosts = len({each.process_index for each in devices})
    figures: dict[str, Any] = {}
    if len(devices) > hosts:
        figures["bandwidth"], figures["latency"] = _Bench(devices, hosts).link()
    if hosts > 1 and devices[0].platform == "tpu":
        figures["bandwidth"], figures["latency"] = _Bench(devices).link()  # Its torus spans hosts.
    elif hosts > 1:
        bandwidth, latency = _Bench(devices, hosts, across=True).link()
        figures = {"bandwidth": bandwidth} | figures
        figures["devices_per_host"] = len(devices) // hosts
        figures |= {"network_bandwidth": bandwidth, "network_latency": latency / (hosts - 1)}
    return figures


class _Bench:
    """Times functions that every device runs on a block of its own."""

    def __init__(self, devices: Sequence[Any], hosts: int = 1, *, across: bool = False) -> None:
        """Collectives run inside each of `hosts`, or else `across` them."""
        if len(devices) % hosts:
            raise Error("Machine.measure: every process must have the same number of devices")
        grid = np.array(sorted(devices, key=lambda each: each.process_index)).reshape(hosts, -1)
        names = (_AXIS, "others") if across else ("others", _AXIS)
        self._mesh = Mesh(grid, names, axis_types=(AxisType.Auto,) * 2)

    def product_rate(self, dtype: Any) -> float:
        def multiply(x: Array, w: Array) -> Any:
            return lax.fori_loop(0, _TRIPS, lambda _, y: y @ w, x)

        def case(scale: int) -> tuple[float, float]:
            size = 16 * round(math.sqrt(scale) / 16)
            return _TRIPS * 2 * size**3, self._time(multiply, [(size, size)] * 2, dtype)

        return _rate(case, 1 << 14)

    def convolution_rate(self) -> float:
        side, channels = 32, 64

        def convolve(_: Array, both: tuple[Array, Array]) -> Any:
            def apply(lhs: Array, rhs: Array) -> Array:
                return lax.conv_general_dilated(
                    lhs, rhs, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
                )

            output, pull_back = jax.vjp(apply, *both)
            return pull_back(output)

        def repeat(*both: Array) -> Any:
            return lax.fori_loop(0, _CONVOLUTIONS, convolve, both, unroll=True)

        def case(scale: int) -> tuple[float, float]:
            shapes = [(scale // (side * side * channels), side, side, channels)]
            shapes.append((3, 3, channels, channels))
            return _CONVOLUTIONS * 3 * 2 * 9 * channels * scale, self._time(repeat, shapes)

        return _rate(case, side * side * channels)

    def vector_rate(self) -> float:
        def polynomial(x: Array) -> Array:
            y = x
            for degree in range(_CHAIN):
                y = y * x + 1 / (degree + 2)
            return y

        return _rate(lambda scale: (2 * _CHAIN * scale, self._time(polynomial, [(scale,)])))

    def memory_rate(self) -> float:
        def accumulate(x: Array, y: Array) -> Any:
            return lax.fori_loop(0, _TRIPS, lambda _, total: total + y, x)

        return _rate(lambda scale: (_TRIPS * 3 * 4 * scale, self._time(accumulate, [(scale,)] * 2)))

    def allocation_rate(self) -> float:
        def fill(x: Array) -> Array:
            return jnp.broadcast_to(x, _FRESH_ELEMENTS)

        return 4 * _FRESH_ELEMENTS / self._time(fill, [(1,)])

    def kernel_latency(self) -> float:
        return self._time_of_one(lambda x: x @ x / len(x), (16, 16))

    def link(self) -> tuple[float, float]:
        """Returns the bandwidth and the latency of an all-reduce."""
        size = self._mesh.shape[_AXIS]

        def reduce(x: Array) -> Any:
            return x + lax.psum(x, _AXIS)

        def reduce_often(x: Array) -> Any:
            return lax.fori_loop(0, _TRIPS, lambda _, part: lax.psum(part, _AXIS), x)

        def case(scale: int) -> tuple[float, float]:
            seconds = self._time(reduce_often, [(scale,)])
            return _TRIPS * 2 * (size - 1) / size * 4 * scale, seconds

        return _rate(case), self._time_of_one(reduce, (size,))

    def _time_of_one(self, function: Callable[[Array], Array], shape: tuple[int, ...]) -> float:
        """Returns what each further call adds to a chain of calls."""

        def chain(count: int) -> float:
            def run(x: Array) -> Array:
                for _ in range(count):
                    x = lax.optimization_barrier(function(x))
                return x

            return self._time(run, [shape])

        return max(chain(1 + 4 * _CHAIN) - chain(1), 0) / (4 * _CHAIN)

    def _time(
        self,
        function: Callable[..., Any],
        shapes: Sequence[tuple[int, ...]],
        dtype: Any = jnp.float32,
    ) -> float:
        """Returns the median time of a call, on which all processes agree."""
        spec, count = PartitionSpec(self._mesh.axis_names), self._mesh.size
        mapped = jax.shard_map(
            function, mesh=self._mesh, in_specs=spec, out_specs=spec, check_vma=False
        )
        sharding = NamedSharding(self._mesh, spec)
        arguments = [
            jnp.full((count * first, *rest), 0.5, dtype, device=sharding) for first, *rest in shapes
        ]
        run, seconds = jax.jit(mapped), []
        jax.block_until_ready(run(*arguments))
        for _ in range(_ROUNDS):
            start = time.perf_counter()
            jax.block_until_ready(run(*arguments))
            seconds.append(time.perf_counter() - start)
        return float(multihost_utils.broadcast_one_to_all(statistics.median(seconds)))


def _rate(case: Callable[[int], tuple[float, float]], scale: int = 1 << 16) -> float:
    """Returns work over time, given both for a number of elements, which grows from `scale`."""
    work, seconds = case(scale)
    while seconds < _ENOUGH_SECONDS and scale < _MOST_ELEMENTS:
        scale *= 4
        work, seconds = case(scale)
    return work / seconds
