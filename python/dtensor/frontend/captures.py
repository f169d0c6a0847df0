"""Makes the large arrays that a function closes over into hidden arguments of its program.

JAX would copy each into the module, and the importer, the compiler and the back end would copy it
again. So an equation stands in for the array, wherever it is nested. That lowers to a custom call,
which the importer replaces by an argument of `@main`, after the function's own.
"""

import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Literal, Primitive
from jax.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from dtensor.frontend.values import Signature, Slot, ValueType
from dtensor.importer import build, hidden_arguments
from dtensor.importer.constants import MOST_ELEMENTS

_FEWEST_BYTES = 1 << 20
# The bodies of these are inlined where they can read an argument of `@main`. That of a `shard_map`
# cannot, but JAX passes it what it closes over.
_TRANSPARENT = frozenset(
    {"checkpoint", "closed_call", "cond", "custom_jvp_call", "custom_vjp_call", "jit", "remat2"}
    | {"scan", "while"}
)

_captured_p = Primitive("captured")


class Captured(NamedTuple):
    """An array that a function closes over."""

    value: Any
    type: ValueType


def hoist(closed: ClosedJaxpr) -> tuple[ClosedJaxpr, list[Captured]]:
    """Returns the function with stand-ins, and the array of each, in an order that repeats."""
    captured: list[Captured] = []
    positions: dict[int, int] = {}

    def stand_in(value: Any, aval: Any) -> JaxprEqn:
        if positions.setdefault(id(value), len(captured)) == len(captured):
            captured.append(Captured(value, ValueType(aval.shape, aval.dtype)))
        bind = functools.partial(_captured_p.bind, position=positions[id(value)], aval=aval)
        equation: JaxprEqn = jax.make_jaxpr(bind)().eqns[0]
        return equation

    def rewrite_jaxpr(jaxpr: Jaxpr) -> Jaxpr:
        equations: list[JaxprEqn] = []

        # With `jax_use_simplified_jaxpr_constants`, arrays are literals.
        def read(atom: Any) -> Any:
            if not isinstance(atom, Literal) or not _is_large(atom.val, atom.aval):
                return atom
            equations.append(stand_in(atom.val, atom.aval))
            return equations[-1].outvars[0]

        for old in jaxpr.eqns:
            inputs, params = list(map(read, old.invars)), old.params
            if old.primitive.name in _TRANSPARENT:
                params = {name: rewrite(value) for name, value in params.items()}
            is_same = _are_same([*inputs, *params.values()], [*old.invars, *old.params.values()])
            equations.append(old if is_same else old.replace(invars=inputs, params=params))
        outputs = list(map(read, jaxpr.outvars))
        if _are_same(equations, jaxpr.eqns):
            return jaxpr
        rewritten: Jaxpr = jaxpr.replace(eqns=equations, outvars=outputs)
        return rewritten

    @functools.cache
    def rewrite_closed(closed: ClosedJaxpr) -> ClosedJaxpr:
        stand_ins, kept = [], {}
        for variable, value in zip(closed.jaxpr.constvars, closed.consts, strict=True):
            if _is_large(value, variable.aval):
                stand_ins.append(stand_in(value, variable.aval).replace(outvars=[variable]))
            else:
                kept[variable] = value
        jaxpr = rewrite_jaxpr(closed.jaxpr)
        if stand_ins:
            jaxpr = jaxpr.replace(constvars=list(kept), eqns=[*stand_ins, *jaxpr.eqns])
        return closed if jaxpr is closed.jaxpr else ClosedJaxpr(jaxpr, list(kept.values()))

    def rewrite(value: Any) -> Any:
        if isinstance(value, ClosedJaxpr):
            return rewrite_closed(value)
        if isinstance(value, Jaxpr):
            return rewrite_jaxpr(value)
        if type(value) is tuple and not _are_same(items := tuple(map(rewrite, value)), value):
            return items
        return value

    return rewrite_closed(closed), captured


def declare(module: ir.Module, captured: Sequence[Captured]) -> None:
    """Tells the importer the types of the hidden arguments of a lowering."""
    if not captured:
        return
    with module.context, module.operation.location:
        types = [ir.TypeAttr.get(_tensor_type(each.type)) for each in captured]
        module.operation.attributes[hidden_arguments.TYPES] = ir.ArrayAttr.get(types)


def with_hidden_arguments(signature: Signature, captured: Sequence[Captured]) -> Signature:
    """Adds a slot for each array. Their leaves vanish when the arguments are unflattened."""
    if not captured:
        return signature
    slots = [Slot(hidden_arguments.name_of(i), each.type) for i, each in enumerate(captured)]
    tree = signature.argument_tree
    hiding = _Hiding(tree.unflatten(range(tree.num_leaves)), [0] * len(slots))
    return signature._replace(
        arguments=[*signature.arguments, *slots], argument_tree=jax.tree.structure(hiding)
    )


class _Hiding(NamedTuple):
    shown: Any
    hidden: list[int]


jax.tree_util.register_pytree_node(_Hiding, lambda pair: (pair, None), lambda _, pair: pair[0])


def _is_large(value: Any, aval: Any) -> bool:
    is_array = isinstance(value, jax.Array) or hasattr(value, "strides")
    if not is_array or isinstance(value, jax.core.Tracer) or not isinstance(aval.dtype, np.dtype):
        return False
    if 0 in getattr(value, "strides", ()):  # JAX keeps only the part that a broadcast repeats.
        return False
    if aval.dtype.kind in "iu":  # Indices may turn out to be a slice.
        return bool(aval.size > MOST_ELEMENTS)
    return bool(aval.size * aval.dtype.itemsize >= _FEWEST_BYTES)


def _are_same(new: Sequence[Any], old: Sequence[Any]) -> bool:
    return len(new) == len(old) and all(map(operator.is_, new, old))


def _tensor_type(value: Any) -> ir.Type:
    return build.tensor_type(value.shape, mlir.dtype_to_ir_type(value.dtype))


def _lower(context: mlir.LoweringRuleContext, *, position: int, aval: Any) -> Sequence[Any]:
    target = ir.StringAttr.get(hidden_arguments.TARGET)
    config = ir.StringAttr.get(str(position))
    call = stablehlo.CustomCallOp([_tensor_type(aval)], [], target, backend_config=config)
    return list(call.results)


_captured_p.def_abstract_eval(lambda *, position, aval: aval)
mlir.register_lowering(_captured_p, _lower)
