"""`dtensor.copy_to_mesh`, and the JAX primitive behind it.

The transpose of a copy is a copy back, but only the compiler knows which mesh a value is on. So
the primitive has a second operand, `origin`, whose data is never read: it is the value that the
user copied, and its tangents and cotangents keep it. A forward copy goes to `layout`, a backward
one goes to wherever `origin` is, and each is the transpose of the other.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import jax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jax.sharding import PartitionSpec
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from dtensor.errors import Error
from dtensor.frontend.shardings import spread
from dtensor.frontend.values import ValueType, leaf_names
from dtensor.layout import Layout
from dtensor.native.array import Array

_copy_p = Primitive("copy_to_mesh")
# JAX's caches are keyed on this, so a function can be lowered both ways in one process.
_emits_copies = jax.make_user_context(default_value=False)


def copy_to_mesh(x: Any, layout: Any) -> Any:
    """Returns `x` in a layout that may be on another mesh. Cotangents travel the other way.

    Outside our two `jit`s there are no meshes, and this is the identity.

    Args:
        x: A pytree of arrays.
        layout: A `Layout`, or a pytree prefix of `x` whose leaves are `Layout`s.

    Raises:
        Error: If a layout does not fit its array.
    """
    leaves, tree = jax.tree.flatten(x)
    layouts = spread(layout, x, "copy_to_mesh: layout")
    copies = []
    for name, leaf, target in zip(leaf_names(x, "x"), leaves, layouts, strict=True):
        try:
            _check(leaf, target)
        except (Error, TypeError, OverflowError) as error:
            raise Error(f"copy_to_mesh of {name}: {error}") from None
        copies.append(_copy_p.bind(leaf, leaf, layout=target, backward=False))
    return jax.tree.unflatten(tree, copies)


def emitting_copies() -> AbstractContextManager[None]:
    """Returns a context in which copies are lowered to the custom calls that the importer reads."""
    context: AbstractContextManager[None] = _emits_copies(True)
    return context


def _check(value: Any, layout: Any) -> None:
    if not isinstance(layout, Layout):
        raise Error(f"expected a dtensor.Layout, got {layout!r}")
    if isinstance(value, Array):
        raise Error("a dtensor.Array can be copied only inside `dtensor.jit`, as an argument")
    layout.entries(_type_of(jax.typeof(value)))


def _type_of(abstract: Any) -> ValueType:
    return ValueType(abstract.shape, abstract.dtype)


def _identity(x: Any, origin: Any, **params: Any) -> Any:
    return x


def _jvp(tangent: Any, x: Any, origin: Any, **params: Any) -> Any:
    return _copy_p.bind(tangent, origin, **params)


def _transpose(cotangent: Any, x: Any, origin: Any, *, layout: Layout, backward: bool) -> list[Any]:
    # A copy that the user applied to a linear value has no origin that outlives transposition.
    if isinstance(cotangent, ad.Zero) or ad.is_undefined_primal(origin):
        return [cotangent, None]
    return [_copy_p.bind(cotangent, origin, layout=layout, backward=not backward), None]


def _batch(
    operands: Sequence[Any],
    dims: Sequence[int | None],
    *,
    layout: Layout,
    backward: bool,
) -> tuple[Any, int | None]:
    """Leaves the layout of the new dim to the partitioner."""
    (x, origin), dim = operands, dims[0]
    if dim is not None:
        element = jax.typeof(x)
        shape = element.shape[:dim] + element.shape[dim + 1 :]
        entries = layout.entries(ValueType(shape, element.dtype))
        spec = PartitionSpec(*entries[:dim], PartitionSpec.UNCONSTRAINED, *entries[dim:])
        layout = Layout(layout.mesh, spec)
    return _copy_p.bind(x, origin, layout=layout, backward=backward), dim


def _lower(
    context: mlir.LoweringRuleContext,
    x: Any,
    origin: Any,
    *,
    layout: Layout,
    backward: bool,
) -> list[Any]:
    if not _emits_copies.value:
        return [x]
    if backward:
        return [stablehlo.custom_call([x.type], [x, origin], "dtensor.copy_like")]
    config = ir.StringAttr.get(layout.text(_type_of(context.avals_in[0])))
    return [stablehlo.custom_call([x.type], [x], "dtensor.copy_to_mesh", backend_config=config)]


_copy_p.def_impl(_identity)
_copy_p.def_abstract_eval(_identity)
ad.defjvp(_copy_p, _jvp, None)
ad.primitive_transposes[_copy_p] = _transpose
batching.primitive_batchers[_copy_p] = _batch
mlir.register_lowering(_copy_p, _lower)
