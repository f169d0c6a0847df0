"""Splits a kernel over a mesh: by batch, by heads and by queries.

A sharding rule tells the partitioner which dims go together. Once it has chosen, the layout of the
query decides that of every other array. Each device then has all keys of its heads, so the only
traffic within a call is the sum of the gradients of what several devices share.
"""

import contextlib
import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, ShapeDtypeStruct, lax
from jax.experimental.custom_partitioning import (
    ArrayMapping,
    CompoundFactor,
    SdyShardingRule,
    custom_partitioning,
)
from jax.sharding import AbstractMesh, AxisType, Mesh, NamedSharding, PartitionSpec

from dtensor.frontend.custom_partitioning import Hinted
from dtensor.importer.attention import BATCH_DIMS, CAUSAL_QUERIES, FLOPS
from dtensor.jax.attention.cudnn import fused_share
from dtensor.jax.attention.kernels import Kernel
from dtensor.jax.attention.problem import DIMS, Arrays, Rows, Settings, count_flops

AnyMesh = Mesh | AbstractMesh
Axes = tuple[str, ...]
Shapes = Mapping[str, Array | ShapeDtypeStruct]
Shardings = dict[str, NamedSharding]


def partitioned(kernel: Kernel, settings: Settings, arrays: Arrays) -> Arrays:
    """Calls a kernel on whole arrays, in a way that a partitioner can split."""
    mesh = jax.sharding.get_abstract_mesh()
    if mesh.manual_axes:
        # XLA cannot call back from a shard_map over only some axes. Along the others it can split
        # the plain loops by batch and by heads, but would repeat cuDNN's kernel on every device.
        if any(mesh.shape[axis] > 1 for axis in mesh.auto_axes):
            settings = replace(settings, implementation=settings.implementation or "xla")
        return _whole(kernel, settings, arrays)

    whole = jax.jit(functools.partial(_whole, kernel, settings), inline=True)
    call = custom_partitioning(whole)
    call.def_partition(
        Hinted(functools.partial(_partition, kernel, settings), _hints(settings, arrays)),
        decode_shardings=False,
        sharding_rule=_rule(arrays, jax.eval_shape(whole, arrays)),
    )
    results: Arrays = call(arrays)
    return results


def _hints(settings: Settings, arrays: Arrays) -> dict[str, float]:
    """Describes the work of a call, which dtensor weighs in choosing its split."""
    query, key = arrays["query"], arrays["key"]
    share = fused_share(settings, Rows(0, query.shape[-3]), arrays)
    hints = {FLOPS: (share or 1) * count_flops(arrays, key.shape[-3]), BATCH_DIMS: query.ndim - 3}
    if share and (settings.before, settings.after) == (None, 0):
        hints[CAUSAL_QUERIES] = sorted(arrays).index("query")
    return hints


def _whole(kernel: Kernel, settings: Settings, arrays: Arrays) -> Arrays:
    """Runs a kernel on all queries, and gives each gradient the type of its operand."""
    results = kernel(settings, Rows(0, arrays["query"].shape[-3]), arrays)
    return {name: x.astype(arrays.get(name, x).dtype) for name, x in results.items()}


def _dims(name: str, shape: tuple[int, ...]) -> list[str | None]:
    """Names each dim of an array, but for those of size 1, which may stand for any size."""
    batch = [f"batch{i}" for i in range(len(shape) - len(DIMS[name]))]
    dims = zip([*batch, *DIMS[name]], shape, strict=True)
    return [dim if size > 1 else None for dim, size in dims]


def _rule(arguments: Shapes, results: Shapes) -> SdyShardingRule:
    """Returns the factors of a call. The heads are the key heads, times the group of each."""
    key_heads = arguments["key"].shape[-2]
    group = arguments["query"].shape[-2] // key_heads
    heads = ["key_heads"] * (key_heads > 1) + ["group"] * (group > 1)

    def factors(name: str, shapes: Shapes) -> list[list[str]]:
        dims = enumerate(_dims(name, shapes[name].shape))
        return [heads if dim == "heads" else [dim or f"unit{i}"] for i, dim in dims]

    def mappings(shapes: Shapes) -> tuple[ArrayMapping, ...]:
        # A dict is flattened in the order of its keys.
        return tuple(ArrayMapping(*map(_compound, factors(n, shapes))) for n in sorted(shapes))

    # Shardy wants these in the order of first use. It lets no result have a reduction factor, so
    # the queries are not named as one, though the gradient of a key is a sum over them.
    used = (f for name in sorted(arguments) for dim in factors(name, arguments) for f in dim)
    whole = dict.fromkeys(f for f in used if f.startswith(("keys", "features", "unit")))
    sizes: dict[str, Any] = {"group": group} if len(heads) > 1 else {}
    return SdyShardingRule(
        mappings(arguments), mappings(results), need_replication_factors=tuple(whole), **sizes
    )


def _compound(factors: list[str]) -> Any:
    return factors[0] if len(factors) == 1 else CompoundFactor(*factors)


def _partition(
    kernel: Kernel,
    settings: Settings,
    mesh: AnyMesh,
    arguments: tuple[dict[str, ShapeDtypeStruct]],
    results: dict[str, ShapeDtypeStruct],
) -> tuple[AnyMesh, Callable[[Arrays], Arrays], Shardings, tuple[Shardings]]:
    """Returns the mesh, the function of one device, and the layouts that it gives and takes."""
    (shapes,) = arguments
    query, key = shapes["query"], shapes["key"]
    chosen = zip(_dims("query", query.shape), _axes(mesh, query), query.shape, strict=True)
    split = {
        dim: _dividing(mesh, axes, size)
        for dim, axes, size in chosen
        if dim not in (None, "features")
    }
    used = [axis for axes in split.values() for axis in axes]
    heads = split.get("heads", ())
    split["key_heads"] = _dividing(mesh, heads, key.shape[-2])
    sharing_keys = heads[len(split["key_heads"]) :]

    def layout(name: str, shapes: Shapes) -> list[Axes]:
        return [split.get(dim, ()) if dim else () for dim in _dims(name, shapes[name].shape)]

    sums = {name: _Sum(mesh, used, layout(name, results), results[name]) for name in results}

    @_with_auto_axes()
    def on_one_device(arrays: Arrays) -> Arrays:
        length = arrays["query"].shape[-3]
        first = lax.axis_index(split["queries"]) * length if length < query.shape[-3] else 0
        run = functools.partial(kernel, settings, Rows(first, query.shape[-3]))
        if sharing_keys:
            group = query.shape[-2] // key.shape[-2]
            parts = _on_own_key_heads(run, arrays, lax.axis_index(sharing_keys), group)
        else:
            parts = run(arrays)
        return {name: sums[name].of(part) for name, part in parts.items()}

    def sharding(layout: list[Axes]) -> NamedSharding:
        return NamedSharding(mesh, PartitionSpec(*layout))

    given = {name: sharding(sums[name].layout) for name in results}
    return mesh, on_one_device, given, ({name: sharding(layout(name, shapes)) for name in shapes},)


@contextlib.contextmanager
def _with_auto_axes() -> Iterator[None]:
    """Hides the caller's Explicit axes, under which JAX 0.11 cannot lower a scattered sum."""
    mesh = jax.sharding.get_abstract_mesh()
    auto = dict.fromkeys(mesh.explicit_axes, AxisType.Auto)
    with jax.sharding.use_abstract_mesh(mesh.update_axis_types(auto)):
        yield


def _on_own_key_heads(
    run: Callable[[Arrays], Arrays], arrays: Arrays, place: Array, group: int
) -> Arrays:
    """Runs a kernel on a device that holds more key heads than its queries use.

    For example, 8 heads in groups of 4 are split 4 ways. Each device holds both key heads. The one
    at `place` 2 has heads 4 and 5, so it reads key head 1, and adds to the gradient of no other.
    """
    heads = arrays["query"].shape[-2]
    own = (place * heads + jnp.arange(0, heads, math.gcd(heads, group), jnp.int32)) // group
    results = run(arrays | {name: arrays[name][..., own, :] for name in ("key", "value")})
    for name in sorted(results.keys() & {"key", "value"}):
        zeros = jnp.zeros_like(arrays[name], results[name].dtype)
        results[name] = zeros.at[..., own, :].add(results[name])
    return results


class _Sum:
    """The sum of a result over the axes that split the work and not the result.

    Where the partitioner wants the result split over such an axis, the sum is scattered.
    """

    def __init__(
        self, mesh: AnyMesh, used: list[str], parts: list[Axes], result: ShapeDtypeStruct
    ) -> None:
        summed = [axis for axis in used if not any(axis in axes for axes in parts)]
        self._dtype = result.dtype
        self._scattered: list[Axes] = []
        self.layout: list[Axes] = []
        for held, wanted, size in zip(parts, _axes(mesh, result), result.shape, strict=True):
            axes = _dividing(mesh, [*held, *(axis for axis in wanted if axis in summed)], size)
            self._scattered.append(axes[len(held) :])
            self.layout.append(axes)
        self._rest = tuple(axis for axis in summed if not any(axis in a for a in self._scattered))

    def of(self, part: Array) -> Array:
        """Returns this device's block of the sum, given its own term."""
        # As with any product, bfloat16 terms travel narrow. Those of float16 might overflow.
        if self._dtype == jnp.bfloat16:
            part = part.astype(self._dtype)
        for dim, axes in enumerate(self._scattered):
            if axes:
                part = lax.psum_scatter(part, axes, scatter_dimension=dim, tiled=True)
        part = lax.psum(part, self._rest)
        return part.astype(self._dtype)


def _axes(mesh: AnyMesh, array: ShapeDtypeStruct) -> list[Axes]:
    """Returns the axes that split each dim, major first."""
    if isinstance(array.sharding, NamedSharding):
        spec = [*array.sharding.spec, *[None] * array.ndim][: array.ndim]
        return [(axes,) if isinstance(axes, str) else tuple(axes or ()) for axes in spec]

    # XLA may split the key heads over part of an axis, which JAX fails to turn into a spec. So we
    # take its raw sharding, and see how far a block moves with one step along each axis.
    blocks = array.sharding.devices_indices_map((array.sharding.num_devices,) * array.ndim)
    steps = {
        axis: blocks[mesh.devices.take([1], i).flat[0]]
        for i, (axis, size) in enumerate(mesh.shape.items())
        if size > 1
    }
    strides = [{a: b[d].start for a, b in steps.items() if b[d].start} for d in range(array.ndim)]
    return [tuple(sorted(each, key=each.__getitem__, reverse=True)) for each in strides]


def _dividing(mesh: AnyMesh, axes: Iterable[str], size: int) -> Axes:
    """Returns as many of the axes, from the first, as split a dim of this size evenly."""
    kept = []
    for axis in axes:
        size, remainder = divmod(size, mesh.shape[axis])
        if remainder:
            break
        kept.append(axis)
    return tuple(kept)
