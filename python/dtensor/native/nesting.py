"""What a `dtensor.jit` step is under `grad`, `vmap` or another `jit`: a part of that trace."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import jax

from dtensor.frontend.values import slots_of
from dtensor.layout import Layout
from dtensor.mesh import Mesh
from dtensor.native.parameters import Arguments, StaticKey
from dtensor.native.placement import Shardings


def inlined(fn: Callable[..., Any], shardings: Shardings) -> Callable[[Arguments], Any]:
    """Returns `fn` for JAX to trace, with its shardings on the outer mesh as constraints."""

    def constrained(static: StaticKey, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        given = Arguments(args, kwargs, {place: value for place, _, value in static})
        outer = jax.sharding.get_abstract_mesh()
        mesh = shardings.mesh or (None if outer.empty else Mesh(outer))
        if outer.empty:
            # The constraints inside the function still need a mesh to refer to.
            with jax.sharding.use_abstract_mesh(mesh.abstract) if mesh else nullcontext():
                all_args, all_kwargs = given.with_leaves(given.leaves())
                return fn(*all_args, **all_kwargs)

        def constrain(value: Any, layout: Layout | None) -> Any:
            if layout is None or not outer.are_all_axes_auto:
                return value
            if layout.mesh.abstract.shape_tuple != outer.shape_tuple:
                return value
            return jax.lax.with_sharding_constraint(value, layout.spec)

        layouts = shardings.argument_layouts(given.dynamic()[0], given.slots(), mesh)
        all_args, all_kwargs = given.with_leaves(map(constrain, given.leaves(), layouts))
        output = fn(*all_args, **all_kwargs)
        slots = slots_of(jax.tree.map(jax.typeof, output), "result")
        results, tree = jax.tree.flatten(output)
        layouts = shardings.result_layouts(output, slots, mesh)
        return jax.tree.unflatten(tree, map(constrain, results, layouts))

    constrained.__name__ = getattr(fn, "__name__", constrained.__name__)
    jitted = jax.jit(constrained, static_argnums=0)
    return lambda given: jitted(given.static_key(), given.args, given.kwargs)
