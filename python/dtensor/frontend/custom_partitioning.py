"""Lowers `jax.experimental.custom_partitioning` as XLA does: by its rule, then by its callback.

A first plan takes each such call as an opaque op with its `sharding_rule`. The call's `partition`
function is then shown the layouts of that plan, and gives the code of one device, which the
function is lowered with again, as a `shard_map`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
from jax.extend.core import ClosedJaxpr, jaxpr_as_fun
from jax.interpreters import mlir
from jax.sharding import AbstractMesh, NamedSharding, PartitionSpec
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from dtensor.errors import Error
from dtensor.frontend.jax_internals import is_manual, sharding_rule_attribute
from dtensor.frontend.shardings import spread
from dtensor.frontend.splits import spec_of
from dtensor.importer.attention import HINTS
from dtensor.importer.opaque import STAND_IN
from dtensor.mesh import Mesh
from dtensor.report.plan import Plan


@dataclass(frozen=True, eq=False)
class Hinted:
    """A `partition` callback, with frontend attributes for what stands in for its call."""

    partition: Callable[..., Any]
    hints: Mapping[str, float]

    def __call__(self, *args: Any) -> Any:
        """Calls back."""
        return self.partition(*args)


class CustomCalls:
    """The calls of one trace, through its two lowerings."""

    def __init__(self) -> None:
        self._names: dict[ClosedJaxpr, str] = {}
        self._mesh: AbstractMesh | None = None
        self._specs: dict[str, list[PartitionSpec]] | None = None

    @property
    def are_pending(self) -> bool:
        """Whether the last lowering has calls that only stand for their rules."""
        return bool(self._names) and self._specs is None

    def resolve(self, plan: Plan, mesh: Mesh | None) -> None:
        """Makes the next lowering split each call as `plan`, of the last one, does."""
        self._specs = {}
        if mesh is None or mesh.size == 1:
            return
        self._mesh = mesh.abstract
        for op in reversed(plan._report["opaque"]):
            # No PartitionSpec has sub-axes, so a tensor that the plan splits by one is whole.
            self._specs[op["callee"]] = [
                spec_of(layout["spec"] or [()] * len(layout["dims"])) for layout in op["layouts"]
            ]

    def lower(self, context: mlir.LoweringRuleContext, *operands: Any, **params: Any) -> Any:
        """The lowering rule of JAX's primitive."""
        call: ClosedJaxpr = params["call"]
        if params["sharding_rule"] is not None and not is_manual(context):
            name = self._names.setdefault(call, f"{STAND_IN}{len(self._names)}")
            if self._specs is None:
                return _stand_in(context, name, operands, params)
            if self._mesh is not None and name in self._specs:
                with jax.sharding.use_abstract_mesh(self._mesh):
                    call = _per_device(self._mesh, self._specs[name], params)
                    context = context.replace(avals_in=call.in_avals, avals_out=call.out_avals)
                    return mlir.lower_fun(jaxpr_as_fun(call))(context, *operands)
        return mlir.lower_fun(jaxpr_as_fun(call))(context, *operands)


def _stand_in(
    context: mlir.LoweringRuleContext, name: str, operands: Sequence[Any], params: dict[str, Any]
) -> Sequence[Any]:
    rule, result_types = sharding_rule_attribute(context, params)
    call = stablehlo.CustomCallOp(result_types, operands, ir.StringAttr.get(name))
    call.attributes["sdy.sharding_rule"] = rule
    if isinstance(partition := params["partition"], Hinted):
        hints: dict[str, Any] = {
            key: ir.StringAttr.get(str(value)) for key, value in partition.hints.items()
        }
        call.attributes[HINTS] = ir.DictAttr.get(hints)
    return list(call.results)


def _per_device(
    mesh: AbstractMesh, specs: Sequence[PartitionSpec], params: dict[str, Any]
) -> ClosedJaxpr:
    """Asks the `partition` callback for its code, and returns that as a global function."""
    call, in_tree, out_tree = params["call"], params["in_tree"], params["out_tree"]
    shapes = [
        jax.ShapeDtypeStruct(aval.shape, aval.dtype, sharding=NamedSharding(mesh, spec))
        for aval, spec in zip((*call.in_avals, *call.out_avals), specs, strict=True)
    ]
    arguments = in_tree.unflatten(shapes[: in_tree.num_leaves])
    results = out_tree.unflatten(shapes[in_tree.num_leaves :])
    _, local, result_shardings, shardings = params["partition"](
        *params["static_args"], mesh, arguments, results
    )

    def specs_in(prefix: Any, tree: Any) -> tuple[PartitionSpec, ...]:
        prefix = type(tree)(prefix) if isinstance(prefix, list | tuple) else prefix
        given = spread(prefix, tree, "what the partition function returns")
        return tuple(PartitionSpec() if each is None else each.spec for each in given)

    mapped = jax.shard_map(
        lambda *leaves: tuple(jax.tree.leaves(local(*in_tree.unflatten(leaves)))),
        mesh=mesh,
        in_specs=specs_in(shardings, arguments),
        out_specs=specs_in(result_shardings, results),
        check_vma=False,
    )
    plain = [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in shapes]
    traced: ClosedJaxpr = jax.make_jaxpr(mapped)(*plain[: in_tree.num_leaves])
    made = [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in traced.out_avals]
    if made != (wanted := plain[in_tree.num_leaves :]):
        raise Error(f"the blocks of a custom_partitioning make up {made}, and not {wanted}")
    return traced
