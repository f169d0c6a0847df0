"""Hands a workload to dtensor."""

import dtensor

from .workload import Workload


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
