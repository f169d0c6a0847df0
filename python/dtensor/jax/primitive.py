"""The primitive that stands for a whole step, and whose lowering partitions it.

A step is a `jax.jit` whose body is this one primitive. So JAX does all that it does for any
function: it resolves the shardings and the donations, caches, compiles and dispatches. By the
time that it lowers the primitive, what it has resolved is on the `@main` that it is building.
"""

import functools
import warnings
import weakref
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from types import SimpleNamespace
from typing import Any, cast

import jax
from jax.extend.core import ClosedJaxpr, Primitive, jaxpr_as_fun
from jax.interpreters import mlir
from jax.stages import Lowered
from jaxlib.mlir import ir

from dtensor.diagnostics import CompileWarning
from dtensor.errors import Error
from dtensor.frontend.deviceless import names_a_device, without_need_of_devices
from dtensor.frontend.jax_internals import (
    adopt_callbacks,
    at_top_level,
    outward_effects,
    without_unused_arguments,
)
from dtensor.frontend.options import PipelineOptions
from dtensor.importer.rewriting import Value
from dtensor.jax.boundary import Boundary, read_boundary
from dtensor.jax.caching import find_or_make_plan, is_stored
from dtensor.jax.embedding import embed
from dtensor.jax.function import Function, definition_of
from dtensor.jax.planning import make_plan
from dtensor.jax.sharing import Reference, shared_wrapper
from dtensor.report.plan import Plan

_TRACE_SETTINGS = ("static_argnums", "static_argnames", "keep_unused")

# JAX caches the modules that it lowers, so a plan lasts as long as it can be asked for.
_plans: weakref.WeakKeyDictionary[ir.Module, Callable[[], Plan]] = weakref.WeakKeyDictionary()


class _StepPrimitive(Primitive):
    multiple_results = True

    def stage(self, *operands: Any, **params: Any) -> Any:
        """Adds the primitive to the trace of a step's own `jax.jit`."""
        return super().bind(*operands, **params)  # type: ignore[no-untyped-call]

    def bind(self, *operands: Any, **params: Any) -> Any:
        """Inlines the function wherever that trace is replayed, as for the VJP of an export."""
        return params["run"](*operands[: len(params["jaxpr"].in_avals)])


_step_p = _StepPrimitive("dtensor")


def partitioned(
    fn: Callable[..., Any], jit_settings: dict[str, Any], options: PipelineOptions
) -> Callable[..., Any]:
    """Returns what to give to `jax.jit`, with these settings, so that dtensor partitions `fn`.

    The caller must keep `fn` alive.
    """
    settings = {name: jit_settings.get(name) for name in _TRACE_SETTINGS}
    wrap = functools.partial(_staging, jit_settings=settings, options=options)
    return shared_wrapper(fn, (settings, vars(options)), wrap)


def _staging(
    reference: Reference, jit_settings: dict[str, Any], options: PipelineOptions
) -> Callable[..., Any]:
    def step(*args: Any, **kwargs: Any) -> Any:
        fn = reference()
        if at_top_level():  # JAX runs the function eagerly under `disable_jit`, and to find a NaN.
            return fn(*args, **kwargs)
        leaves = [x for x in jax.tree.leaves((args, kwargs)) if isinstance(x, jax.core.Tracer)]
        with _explicit_mesh_of(leaves):
            traced = jax.jit(fn, **jit_settings).trace(*args, **kwargs)
        _refuse_refs(traced.jaxpr)
        jaxpr, used = traced.jaxpr, [True] * len(leaves)
        if not jit_settings["keep_unused"]:
            jaxpr, used = without_unused_arguments(traced)
        function = Function(definition_of(fn), traced, used, jax.sharding.get_abstract_mesh())
        operands = [leaf for leaf, is_used in zip(leaves, used, strict=True) if is_used]
        operands += (each.value for each in function.captured)
        # JAX reads the shardings in `jaxpr`, but must not find that it needs devices.
        shown = without_need_of_devices(jaxpr, keep=names_a_device)
        run = jaxpr_as_fun(jaxpr)
        results = _step_p.stage(*operands, jaxpr=shown, run=run, function=function, options=options)
        return traced.out_tree.unflatten(results)

    return step


def plan_of(lowered: Lowered) -> Plan:
    """Returns the plan that a lowering of a step holds."""
    get_plan = _plans.get(lowered.compiler_ir("stablehlo"))  # type: ignore[arg-type]
    if get_plan is None:
        raise Error("the function returns no arrays, so there is nothing to plan")
    return get_plan()


def _explicit_mesh_of(leaves: Sequence[Any]) -> AbstractContextManager[Any]:
    """Names the mesh in the arguments' types, as JAX cannot lower them without its size."""
    meshes = (jax.typeof(leaf).sharding.mesh for leaf in leaves)
    mesh = next((mesh for mesh in meshes if mesh.explicit_axes), None)
    if mesh is None or not jax.sharding.get_abstract_mesh().empty:
        return nullcontext()
    return jax.sharding.use_abstract_mesh(mesh)


def _refuse_refs(jaxpr: ClosedJaxpr) -> None:
    """JAX would have to know of the writes to a reference, which the primitive hides."""
    inputs = (*jaxpr.jaxpr.constvars, *jaxpr.jaxpr.invars)
    if any(isinstance(variable.aval, jax.ref.AbstractRef) for variable in inputs):
        raise Error("a step cannot take or close over a jax.Ref; return the new value instead")


def _result_types(*operands: Any, jaxpr: ClosedJaxpr, **params: Any) -> Any:
    return jaxpr.out_avals, outward_effects(jaxpr)


def _lower(
    context: mlir.LoweringRuleContext,
    *operands: Any,
    function: Function,
    options: PipelineOptions,
    **params: Any,
) -> Sequence[Value]:
    module = context.module_context
    boundary = read_boundary(module, function)
    plan, mesh, lowered = find_or_make_plan(function, boundary, options, module)
    adopt_callbacks(module, lowered)
    _plans[module.module] = (
        _planner(function, boundary, options, module) if is_stored(plan) else lambda: plan
    )
    return embed(context, plan, mesh, operands)


def _planner(
    function: Function, boundary: Boundary, options: PipelineOptions, module: mlir.ModuleContext
) -> Callable[[], Plan]:
    """Returns what plans a step when first called. It must not keep the step's module alive."""
    target = SimpleNamespace(platforms=module.platforms, axis_context=module.axis_context)

    @functools.cache
    def get_plan() -> Plan:
        with warnings.catch_warnings(action="ignore", category=CompileWarning):  # Lowering warned.
            return make_plan(function, boundary, options, cast(Any, target)).plan

    return get_plan


_step_p.def_effectful_abstract_eval(_result_types)  # type: ignore[no-untyped-call]
mlir.register_lowering(_step_p, _lower, cacheable=False)
