"""Finds what a function, its arguments and its shardings already say of the mesh."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax
from jax.extend.core import Jaxpr, jaxprs_in_params
from jax.sharding import AbstractMesh, Mesh, NamedSharding, PartitionSpec
from jax.stages import Traced

from dtensor.errors import Error
from dtensor.frontend.jax_internals import missing_axis
from dtensor.layout import axes_of
from dtensor.searching.shapes import ANY_AXES, Axes

NO_MESH = AbstractMesh((), ())


def given_axes(mesh: Any) -> Axes:
    """Reads the setting `mesh`."""
    if isinstance(mesh, Mesh | AbstractMesh):
        mesh = mesh.shape
    elif isinstance(mesh, Sequence) and not isinstance(mesh, str):
        mesh = dict.fromkeys(mesh) if len(set(mesh)) == len(mesh) else None
    if not isinstance(mesh, Mapping) or not mesh:
        raise Error("mesh: expected distinct names of axes, or a dict from each to a size or None")
    for name, size in mesh.items():
        if not isinstance(name, str) or not (size is None or (type(size) is int and size > 0)):
            raise Error(
                f"mesh: expected a name and a positive size or None, got {name!r}: {size!r}"
            )
    return Axes(dict(mesh))


def implied_axes(trace: Callable[[], Traced], shardings: Any, devices: int) -> Axes:
    """Returns the axes that a pytree of `shardings` names, and those that a function does.

    `trace` traces the function with no shardings, under whatever mesh is set.
    """
    leaves = jax.tree.leaves(shardings)
    for mesh in (each.mesh for each in leaves if isinstance(each, NamedSharding)):
        return Axes.like(mesh.shape, devices)
    if not (ambient := jax.sharding.get_abstract_mesh()).empty:
        return Axes.like(ambient.shape, devices)

    specs = (each for each in leaves if isinstance(each, PartitionSpec))
    names = dict.fromkeys(axis for spec in specs for dim in spec for axis in axes_of(dim) or ())
    while (name := _first_unknown(trace, list(names))) and name not in names:
        names[name] = None
    return Axes(names, spare=int(len(names) < ANY_AXES.spare)) if names else ANY_AXES


def mesh_inside(trace: Callable[[], Traced]) -> Mesh | AbstractMesh | None:
    """Returns the mesh that a function brings with it, in a sharding or a `shard_map`."""

    def meshes_in(jaxpr: Jaxpr) -> Iterator[Mesh | AbstractMesh]:
        for equation in jaxpr.eqns:
            for value in jax.tree.leaves(equation.params):
                mesh = value.mesh if isinstance(value, NamedSharding) else value
                if isinstance(mesh, Mesh | AbstractMesh) and not mesh.empty:
                    yield mesh
            for inner in jaxprs_in_params(equation.params):
                yield from meshes_in(inner)

    try:
        with jax.sharding.use_abstract_mesh(NO_MESH):
            jaxpr = trace().jaxpr.jaxpr
    except Exception:  # It may need a mesh. Any other fault comes again when it is traced with one.
        return None
    return next(meshes_in(jaxpr), None)


def _first_unknown(trace: Callable[[], Traced], names: Sequence[str]) -> str | None:
    """Returns an axis that the function uses and `names` lack."""
    names = names or ["_"]
    try:
        with jax.sharding.use_abstract_mesh(AbstractMesh((1,) * len(names), tuple(names))):
            trace()
    except Exception as error:
        return missing_axis(error)
    return None
