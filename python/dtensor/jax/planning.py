"""Chooses the mesh of a step and the layouts at its boundary, and partitions it."""

from collections.abc import Collection, Sequence
from typing import TypeAlias

from jax.sharding import PartitionSpec
from jaxlib.mlir import ir

from dtensor.compiler import partition
from dtensor.diagnostics import issue_warnings
from dtensor.errors import Error
from dtensor.frontend.donation import replacements
from dtensor.frontend.lowering import lower
from dtensor.frontend.options import PipelineOptions
from dtensor.frontend.progress import Progress
from dtensor.frontend.shardings import layout_texts
from dtensor.frontend.splits import meshes_of, splits_alike
from dtensor.frontend.values import Slot
from dtensor.importer import ImportedProgram, import_stablehlo
from dtensor.importer.attributes import mesh_axes
from dtensor.importer.shardy import named_meshes
from dtensor.jax.boundary import Boundary
from dtensor.jax.explicit import explicit_spec
from dtensor.jax.function import Function
from dtensor.layout import Layout
from dtensor.mesh import Mesh
from dtensor.report.plan import Plan

_Specs: TypeAlias = Sequence[PartitionSpec | None]
"""For each argument or result, its spec, or None where the partitioner is to choose."""


def make_plan(
    function: Function, boundary: Boundary, options: PipelineOptions, platforms: Collection[str]
) -> tuple[Plan, Mesh | None]:
    """Returns the plan of a step, and its mesh if it has several devices.

    The mesh has the default ids, since XLA numbers devices by their positions in JAX's mesh.
    """
    progress, signature = Progress(), function.signature
    with progress.stage("tracing"):
        module = lower(function.traced, function.definition, platforms)
    mesh = _choose_mesh(function, boundary, module)
    axes = mesh.axes if mesh else {}
    arguments = [sharding and sharding.on(axes) for sharding in boundary.arguments]

    def plan_for(results: _Specs) -> Plan:
        with progress.stage("importing"):
            imported = import_stablehlo(
                module,
                mesh=None if mesh is None else mesh.text,
                arg_layouts=_texts(arguments, signature.arguments, mesh),
                result_layouts=_texts(results, signature.results, mesh),
                donated=boundary.donated,
                replaces=replacements(signature, boundary.donated),
            )
        _check_meshes(imported, mesh)
        with progress.stage("partitioning"):
            return Plan(partition(imported.mlir, options.text_for(imported)), signature)

    def demands(chosen: _Specs) -> _Specs:
        results = zip(boundary.results, function.traced.jaxpr.out_avals, chosen, strict=True)
        return [
            given.on(axes) if given else explicit_spec(aval, spec) for given, aval, spec in results
        ]

    plan = plan_for(demands([None] * len(boundary.results)))
    # What Explicit axes demand beside Auto ones is known only once the partitioner has chosen.
    chosen = plan._checked_specs("result")
    pairs = zip(chosen, wanted := demands(chosen), strict=True)
    if not all(new is None or splits_alike(old, new, axes) for old, new in pairs):
        plan = plan_for(wanted)
    issue_warnings(plan._diagnostics)
    return plan, mesh if boundary.device_count > 1 else None


def _choose_mesh(function: Function, boundary: Boundary, module: ir.Module) -> Mesh | None:
    """Returns the first mesh that the step names on which all its shardings can be stated."""
    signature = function.signature
    slots = (*signature.arguments, *signature.results)
    shardings = zip(slots, (*boundary.arguments, *boundary.results), strict=True)
    given = [(slot, sharding) for slot, sharding in shardings if sharding]

    candidates = _meshes_inside(function, module)
    if len(candidates) > 1:
        listed = " and ".join(str(mesh.axes) for mesh in candidates)
        raise Error(f"a step has one mesh, but the shardings inside the function are on {listed}")
    if candidates and candidates[0].size != boundary.device_count:
        raise Error(
            f"the shardings inside the function are on the mesh {candidates[0].axes}, but the step "
            f"has {boundary.device_count} device(s); shard an argument, or use `jax.set_mesh`"
        )
    if not candidates:
        if boundary.device_count == 1:
            return None
        named = [function.context_mesh.shape, *(sharding.axes for _, sharding in given)]
        named.append({"devices": boundary.device_count})
        meshes = map(Mesh, map(dict, dict.fromkeys(tuple(axes.items()) for axes in named if axes)))
        candidates = [mesh for mesh in meshes if mesh.size == boundary.device_count]

    def misfits(mesh: Mesh) -> list[str]:
        return [f"{slot.name} is {each}" for slot, each in given if each.on(mesh.axes) is None]

    for mesh in candidates:
        if not misfits(mesh):
            return mesh
    raise Error(
        f"{misfits(candidates[0])[0]}, which no PartitionSpec on the step's mesh "
        f"{candidates[0].axes} describes; move it to that mesh with `jax.device_put`"
    )


def _meshes_inside(function: Function, module: ir.Module) -> list[Mesh]:
    """Returns the meshes whose axes the function's constraints and types refer to by name."""
    declared = (Mesh(mesh_axes(text)) for text in named_meshes(module.operation).values() if text)
    typed = dict.fromkeys(aval.sharding.mesh for aval in function.traced.jaxpr.out_avals)
    return list(dict.fromkeys([*declared, *(Mesh(mesh) for mesh in typed if mesh.explicit_axes)]))


def _check_meshes(program: ImportedProgram, mesh: Mesh | None) -> None:
    """Refuses a global program that `copy_to_mesh` takes off the step's mesh."""
    if others := [other.text for other in meshes_of(program) if other != mesh]:
        raise Error(
            f"copy_to_mesh names {min(others)}, but XLA runs a step on one mesh, which is "
            f"{mesh.axes if mesh else 'one device'}; `dtensor.jit` runs a step on several"
        )


def _texts(specs: _Specs, slots: Sequence[Slot], mesh: Mesh | None) -> list[str | None]:
    # A key has a layout even where its spec is open, to keep whole the dims that JAX hides.
    layouts = [
        Layout(mesh, spec) if mesh and (spec is not None or slot.type.is_key) else None
        for spec, slot in zip(specs, slots, strict=True)
    ]
    return layout_texts(layouts, slots)
