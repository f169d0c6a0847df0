"""Every private name of JAX that the front end uses. Tested with 0.10.1, 0.10.2 and 0.12.2."""

import copy
import dataclasses
import functools
import re
import warnings
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import jax
from jax._src import (
    compilation_cache,
    config,
    core,
    custom_partitioning,
    dispatch,
    distributed,
    effects,
    sharding_impls,
)
from jax._src import custom_partitioning_sharding_rule as sharding_rules
from jax._src.interpreters import mlir as mlir_internals
from jax._src.lax.control_flow.conditionals import platform_index_p
from jax.extend.backend import get_backend
from jax.extend.core import ClosedJaxpr, Jaxpr, Primitive
from jax.extend.core.primitives import cond_p
from jax.interpreters import mlir, partial_eval
from jax.stages import Lowered, Traced
from jaxlib.mlir import ir

from dtensor.errors import Error

# Of the primitives that JAX lowers differently for some platform, these are ones that we partition,
# and the platform whose form we take on all. That of a GPU is a plain op where a CPU's has a loop.
_PORTABLE_FORMS = {
    "ragged_dot_general": "tpu",
    **dict.fromkeys(
        (
            "conv_general_dilated",
            "cumsum",
            "dot_general",
            "lu_pivots_to_permutation",
            "random_gamma",
            "select_and_gather_add",
            "select_and_scatter_add",
            "threefry2x32",
        ),
        "cuda",
    ),
}


def at_top_level() -> bool:
    """Says whether the caller is outside every `jit`, `grad`, `vmap` and other trace."""
    return core.trace_state_clean()


def trace_context() -> Hashable:
    """Returns the part of JAX's configuration on which JAX keys its own traces."""
    context: Hashable = config.trace_context()
    return context


def argument_names(traced: Traced) -> Sequence[str]:
    """Returns what JAX calls each leaf of the arguments, such as `params['w']`."""
    names: Sequence[str] = traced.jaxpr.jaxpr.debug_info.safe_arg_names(len(traced.jaxpr.in_avals))
    return names


def missing_axis(error: Exception) -> str | None:
    """Returns the axis that a `PartitionSpec` names and the mesh lacks, if that is the error."""
    found = re.search(r"Resource axis: (.+?) of P", str(error))
    return found[1] if found else None


def without_unused_arguments(traced: Traced) -> tuple[ClosedJaxpr, list[bool]]:
    """Returns the function as lowering will prune it, and which of its arguments remain."""
    closed = traced.lojax.jaxpr
    jaxpr, used = partial_eval.dce_jaxpr(closed.jaxpr, [True] * len(closed.out_avals))
    return ClosedJaxpr(jaxpr, closed.consts), used


def lower_for_any_devices(traced: Traced) -> Lowered:
    """Lowers for the platform of the devices, or for the default one if the mesh is abstract."""
    try:
        lowered: Lowered = traced.lower()
    except ValueError as error:
        if "lowering_platforms" not in str(error):
            raise
        lowered = traced.lower(lowering_platforms=(jax.export.default_export_platform(),))
    return lowered


def lower_as(
    traced: Traced,
    platform: str,
    targets: Collection[str],
    rules: Sequence[tuple[Primitive, Callable[..., Any]]] = (),
) -> Lowered:
    """Lowers by the rules of `platform`, but takes the `platform_dependent` branch of `targets`.

    The given `rules` replace JAX's. Arrays that the function closes over are always constants of
    the module.
    """
    branching = (
        (primitive, functools.partial(_lower_branching, primitive, key, platform, targets))
        for primitive, key in ((platform_index_p, "platforms"), (cond_p, "branches_platforms"))
    )
    every: Any = (*branching, *rules)
    parameters = mlir.LoweringParameters(every, hoist_constants_as_args=False)
    lowered: Lowered = traced.lower(lowering_platforms=(platform,), _private_parameters=parameters)
    return lowered


def import_rules(
    lower_custom_call: Callable[..., Any],
) -> list[tuple[Primitive, Callable[..., Any]]]:
    """Returns the rules for a module that we import, given that for `custom_partitioning`."""
    rules = [(custom_partitioning.custom_partitioning_p, lower_custom_call)]
    by_platform = mlir_internals._platform_specific_lowerings
    for primitive in {*by_platform["cpu"], *by_platform["cuda"]}:
        if platform := _PORTABLE_FORMS.get(primitive.name):
            entry = by_platform[platform].get(primitive) or mlir._lowerings[primitive]
            rules.append((primitive, entry.rule))
    return rules


def asks_for_devices(code: Jaxpr | Primitive) -> bool:
    """Says whether JAX lowers a primitive, or a function that has one, only for real devices."""
    if isinstance(code, Primitive):
        return code in dispatch.prim_requires_devices_during_lowering
    return bool(dispatch.jaxpr_has_prim_requiring_devices(code))


def with_jaxpr(traced: Traced, jaxpr: ClosedJaxpr) -> Traced:
    """Returns a trace that lowers an equal function in place of its own."""
    if jaxpr is traced.jaxpr:
        return traced
    changed = copy.copy(traced)
    changed._params, changed._lojax = traced._params | {"jaxpr": jaxpr}, None
    return changed


def devices_of(module: mlir.ModuleContext) -> Sequence[Any] | None:
    """Returns the devices that a module is being lowered for, if it asked for them."""
    return getattr(module.axis_context, "device_assignment", None)


def with_devices(
    context: mlir.LoweringRuleContext, devices: Sequence[Any]
) -> mlir.LoweringRuleContext:
    """Returns a context that lowers into the same module, and knows of these devices."""
    if is_manual(context):
        return context
    axes = sharding_impls.ShardingContext(len(devices), tuple(devices))
    module = context.module_context.replace(axis_context=axes)
    return dataclasses.replace(context, module_context=module)


def is_manual(context: mlir.LoweringRuleContext) -> bool:
    """Says whether what is being lowered is inside a `shard_map`."""
    return isinstance(context.module_context.axis_context, sharding_impls.SPMDAxisContext)


def sharding_rule_attribute(
    context: mlir.LoweringRuleContext, params: dict[str, Any]
) -> tuple[ir.Attribute, list[ir.Type]]:
    """Returns the rule of a `custom_partitioning` as Shardy states it, and the result types."""
    operands, results = (
        [mlir_internals.aval_to_ir_type(context.module_context, aval) for aval in avals]
        for avals in (context.avals_in, context.avals_out)
    )
    rule = params["sharding_rule"]
    if callable(rule):
        rule = rule(*params["static_args"], jax.sharding.get_abstract_mesh(), operands, results)
    rule, settings = rule if isinstance(rule, list | tuple) else (rule, {})
    if isinstance(rule, str):
        rule = sharding_rules.str_to_sdy_sharding_rule(rule, **settings)
    return sharding_rules.sdy_sharding_rule_to_mlir(rule, operands, results), results


def outward_effects(jaxpr: ClosedJaxpr) -> set[Any]:
    """Returns the effects that whoever calls a function must know of, such as its callbacks."""
    lowerable = effects.lowerable_effects.filter_in(jaxpr.effects)
    return {each for each in lowerable if not isinstance(each, core.InternalMutableArrayEffect)}


def adopt_callbacks(module: mlir.ModuleContext, lowered: Lowered) -> None:
    """Gives `module`, which has none yet, the Python callbacks that `lowered` calls by number."""
    arguments = lowered._lowering.compile_args
    module.host_callbacks.extend(arguments["host_callbacks"])
    module.keepalives.extend(arguments["keepalive"])


class PersistentCache:
    """JAX's persistent compilation cache, as a store of bytes. Its faults are treated as JAX's."""

    def __init__(self, cache: Any) -> None:
        self._cache = cache

    @staticmethod
    def of(module: mlir.ModuleContext) -> "PersistentCache | None":
        """Returns the cache in which the executable of `module` would be kept, if one is on."""
        if compilation_cache.is_persistent_cache_enabled():
            with _tolerating_faults("opening"):
                cache = compilation_cache._get_cache(module.backend or get_backend())
                return None if cache is None else PersistentCache(cache)
        return None

    def get(self, key: str) -> bytes | None:
        """Returns the value of `key`, if it has one that can be read."""
        with _tolerating_faults("reading a plan from"):
            if (entry := self._cache.get(key)) is not None:
                framed = compilation_cache.decompress_executable(entry)
                return compilation_cache.extract_executable_and_time(framed)[0]
        return None

    def put(self, key: str, value: bytes) -> None:
        """Gives `key` a value, unless it has one. As in JAX, only the first process writes."""
        if distributed.global_state.process_id == 0:
            with _tolerating_faults("writing a plan to"):
                framed = compilation_cache.combine_executable_and_time(value, 0)
                self._cache.put(key, compilation_cache.compress_executable(framed))


@contextmanager
def _tolerating_faults(action: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if config.raise_persistent_cache_errors.value:
            raise
        message = f"Error {action} the persistent cache: {type(error).__name__}: {error}"
        warnings.warn(message, stacklevel=1)


def _lower_branching(
    primitive: Primitive,
    key: str,
    platform: str,
    targets: Collection[str],
    context: mlir.LoweringRuleContext,
    *operands: Any,
    **params: Any,
) -> Any:
    """Applies JAX's own rule, with the branch of the targets relabelled as that of `platform`."""
    if (branches := params.get(key)) is not None:
        taken = {_branch_of(target, branches) for target in targets}
        if len(taken) > 1:
            raise Error(
                f"lax.platform_dependent takes different branches on {' and '.join(targets)}; "
                "export for one platform at a time"
            )
        params[key] = tuple((platform,) if i in taken else () for i in range(len(branches)))
    return mlir._lowerings[primitive].rule(context, *operands, **params)


def _branch_of(target: str, branches: Sequence[Sequence[str] | None]) -> int:
    for index, platforms in enumerate(branches):
        if platforms is None or target in platforms:
            return index
    raise Error(f"lax.platform_dependent has no branch for {target}, and no default")
