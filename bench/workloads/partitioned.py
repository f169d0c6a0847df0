"""Hands a workload to dtensor."""

from functools import partial

import dtensor
import dtensor.jax

from .workload import AnyMesh, Workload


def partitioned(w: Workload, **options: bool | int | str) -> dtensor.Step:
    """The workload's step, with its own mesh and shardings and the given pipeline options."""
    return dtensor.jit(
        w.fn,
        mesh=dict(zip(w.mesh_axes, w.mesh_shape, strict=True)),
        in_shardings=w.in_specs,
        out_shardings=w.out_specs,
        donate_argnums=w.donate_argnums,
        options=options,
    )


def through_xla(
    w: Workload, mesh: AnyMesh | None = None, **options: bool | int | str
) -> dtensor.jax.Step:
    """The workload's `dtensor.jax.jit` step on a JAX mesh, which by default is `w.mesh()`."""
    return w.jitted(mesh, partial(dtensor.jax.jit, options=options))
