"""Chooses the layouts at the boundary of a step, and partitions it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, TypeAlias

from jax.interpreters import mlir
from jax.sharding import PartitionSpec
from jax.stages import Lowered

from dtensor.diagnostics import issue_warnings
from dtensor.errors import Error
from dtensor.frontend.custom_partitioning import CustomCalls
from dtensor.frontend.donation import replacements
from dtensor.frontend.jax_internals import devices_of
from dtensor.frontend.lowering import lower, module_of
from dtensor.frontend.options import PipelineOptions
from dtensor.frontend.progress import Progress
from dtensor.frontend.shardings import layout_texts
from dtensor.frontend.splits import splits_alike
from dtensor.frontend.values import Slot
from dtensor.importer import import_stablehlo
from dtensor.jax.boundary import Boundary
from dtensor.jax.explicit import explicit_spec
from dtensor.jax.function import Function
from dtensor.jax.meshes import check_meshes, choose_mesh, nameable_specs
from dtensor.layout import Layout
from dtensor.mesh import Mesh
from dtensor.report.plan import Plan

_Specs: TypeAlias = Sequence[PartitionSpec | None]
"""For each argument or result, its spec, or None where the partitioner is to choose."""


class Planned(NamedTuple):
    """A step that has been partitioned."""

    plan: Plan
    mesh: Mesh | None
    """The mesh, if it has several devices. It has the default ids, since XLA numbers devices by
    their positions in JAX's mesh."""
    lowered: Lowered
    """The function as it was imported."""


def make_plan(
    function: Function, boundary: Boundary, options: PipelineOptions, module: mlir.ModuleContext
) -> Planned:
    """Lowers, imports and partitions the step that `module` is the lowering of."""
    platforms = module.platforms
    progress, signature, calls = Progress(), function.signature, CustomCalls()

    def lower_function() -> Lowered:
        with progress.stage("tracing"):
            return lower(function.traced, function.definition, platforms, calls, devices_of(module))

    lowered = lower_function()
    mesh = choose_mesh(function, boundary, module_of(lowered))
    axes = mesh.axes if mesh else {}
    arguments: _Specs = [sharding and sharding.on(axes) for sharding in boundary.arguments]

    draft: Plan | None = None

    def plan_for(results: _Specs) -> Plan:
        with progress.stage("importing"):
            imported = import_stablehlo(
                module_of(lowered),
                mesh=None if mesh is None else mesh.text,
                arg_layouts=_texts(arguments, signature.arguments, mesh),
                result_layouts=_texts(results, signature.results, mesh),
                donated=boundary.donated,
                replaces=replacements(signature, boundary.donated),
                for_xla=len(platforms) == 1,
            )
        check_meshes(imported, mesh)
        text = options.text_for(imported)
        with progress.stage("partitioning"):
            plan = None
            if levers := draft and draft._lever_options():
                with suppress(Error):  # The real kernels may need more than the draft's levers.
                    plan = Plan(imported.partition(f"{text} {levers}"), signature, text)
            plan = plan or Plan(imported.partition(text), signature, text)
        plan._draft = draft
        return plan

    def demands(chosen: _Specs) -> _Specs:
        results = zip(boundary.results, function.traced.jaxpr.out_avals, chosen, strict=True)
        return [
            given.on(axes) if given else explicit_spec(aval, spec) for given, aval, spec in results
        ]

    given = demands([None] * len(boundary.results))
    plan = plan_for(given)
    if calls.are_pending:
        calls.resolve(plan, mesh)
        lowered, draft = lower_function(), plan
        plan = plan_for(given)
    # What Explicit axes demand beside Auto ones is known only once the partitioner has chosen.
    chosen = plan._checked_specs("result")
    pairs = zip(chosen, wanted := demands(chosen), strict=True)
    if not all(new is None or splits_alike(old, new, axes) for old, new in pairs):
        plan = plan_for(wanted)
    specs = arguments, wanted
    while (pinned := nameable_specs(function, boundary, plan, axes, specs)) != specs:
        arguments, wanted = specs = pinned
        plan = plan_for(wanted)
    if len(platforms) > 1 and (kernels := plan._report["opaque"]):
        raise Error(
            f"{kernels[0]['location']}: '{kernels[0]['callee']}' is a kernel of one platform; "
            "export for one at a time"
        )
    issue_warnings(plan._diagnostics)
    return Planned(plan, mesh if boundary.device_count > 1 else None, lowered)


def _texts(specs: _Specs, slots: Sequence[Slot], mesh: Mesh | None) -> list[str | None]:
    # A key has a layout even where its spec is open, to keep whole the dims that JAX hides.
    layouts = [
        Layout(mesh, spec) if mesh and (spec is not None or slot.type.is_key) else None
        for spec, slot in zip(specs, slots, strict=True)
    ]
    return layout_texts(layouts, slots)
