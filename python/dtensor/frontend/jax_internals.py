"""Every private name of JAX that the front end uses. Tested with 0.10.1, 0.10.2 and 0.12.2."""

import functools
from collections.abc import Collection, Hashable, Sequence
from typing import Any

import jax
from jax._src import config, core
from jax._src.lax.control_flow.conditionals import platform_index_p
from jax.extend.core import ClosedJaxpr, Primitive
from jax.extend.core.primitives import cond_p
from jax.interpreters import mlir, partial_eval
from jax.stages import Lowered, Traced

from dtensor.errors import Error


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


def lower_as(traced: Traced, platform: str, targets: Collection[str]) -> Lowered:
    """Lowers by the rules of `platform`, but takes the `platform_dependent` branch of `targets`.

    Arrays that the function closes over are always constants of the module.
    """
    rules: Any = tuple(
        (primitive, functools.partial(_lower_branching, primitive, key, platform, targets))
        for primitive, key in ((platform_index_p, "platforms"), (cond_p, "branches_platforms"))
    )
    parameters = mlir.LoweringParameters(rules, hoist_constants_as_args=False)
    lowered: Lowered = traced.lower(lowering_platforms=(platform,), _private_parameters=parameters)
    return lowered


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
