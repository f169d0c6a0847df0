"""Puts the program of one device into the module that JAX is building."""

from collections.abc import Sequence
from typing import Any

from jax.interpreters import mlir
from jax.sharding import PartitionSpec
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import func, sdy

from dtensor.importer.rewriting import Value
from dtensor.layout import axes_of
from dtensor.mesh import Mesh
from dtensor.report.plan import Plan


def embed(
    context: mlir.LoweringRuleContext, plan: Plan, mesh: Mesh | None, operands: Sequence[Value]
) -> Sequence[Value]:
    """Emits a call of the plan's program by every device of `mesh`, and returns the results.

    The call is in a manual computation, as the body of a `shard_map` is. Its shardings are those
    that the operands already have, so XLA's partitioner has nothing left to do.
    """
    module, program = context.module_context, ir.Module.parse(plan.stablehlo)
    name = mlir.merge_mlir_modules(module.module, "dtensor", program, module.symbol_table)
    callee: Any = module.symbol_table[name]
    # XLA puts the name of a call before that of each op inside, unless that starts with it.
    with ir.Location.name(str(context.name_stack)):
        if mesh is None:
            return _call(callee, operands)
        main: Any = module.symbol_table["main"]
        computation = sdy.ManualComputationOp(
            main.type.results,
            operands,
            _shardings(mesh, plan._checked_specs("argument"), callee.type.inputs),
            _shardings(mesh, plan._checked_specs("result"), callee.type.results),
            sdy.ManualAxesAttr.get([ir.StringAttr.get(axis) for axis in mesh.axes]),
        )
        body = ir.Block.create_at_start(computation.body, callee.type.inputs)
        with ir.InsertionPoint(body):
            sdy.return_(_call(callee, list(body.arguments)))
    return list(computation.results)


def _call(callee: Any, operands: Sequence[Value]) -> list[Value]:
    return list(func.CallOp(callee.type.results, callee.sym_name.value, list(operands)).results)


def _shardings(mesh: Mesh, specs: Sequence[PartitionSpec], types: Sequence[Any]) -> ir.Attribute:
    axes = sdy.MeshAttr.get([sdy.MeshAxisAttr.get(*axis) for axis in mesh.axes.items()])

    def sharding(spec: PartitionSpec, rank: int) -> ir.Attribute:
        entries = [*spec, *[None] * (rank - len(spec))]
        dims = [list(map(sdy.AxisRefAttr.get, axes_of(entry) or ())) for entry in entries]
        closed = [sdy.DimensionShardingAttr.get(dim, is_closed=True) for dim in dims]
        return sdy.TensorShardingAttr.get(axes, closed)

    shardings = [sharding(spec, type_.rank) for spec, type_ in zip(specs, types, strict=True)]
    return sdy.TensorShardingPerValueAttr.get(shardings)
