"""Keeps a result that has no sharding on the Explicit axes of its type."""

import math
from typing import Any

from jax.sharding import PartitionSpec

from dtensor.frontend.splits import spec_of
from dtensor.layout import axes_of


def explicit_spec(aval: Any, chosen: PartitionSpec | None = None) -> PartitionSpec | None:
    """Returns the spec that a type demands, or None if that is left to the partitioner.

    On a mesh with Auto axes too, the demand is known only once the partitioner has `chosen` a
    spec. It is then the Explicit axes, with those Auto axes of `chosen` that fit below them.
    """
    mesh = aval.sharding.mesh
    if not mesh.explicit_axes or (chosen is None and not mesh.are_all_axes_explicit):
        return None
    dims = [axes_of(entry) or () for entry in aval.sharding.spec.update(reduced=frozenset())]
    for dim, entry in enumerate(chosen or ()):
        axes = (*dims[dim], *(axis for axis in axes_of(entry) or () if axis in mesh.auto_axes))
        if aval.shape[dim] % math.prod(mesh.shape[axis] for axis in axes) == 0:
            dims[dim] = axes
    return spec_of(dims)
