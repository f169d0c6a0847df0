"""Puts the program of one device into the module that JAX is building."""

from collections.abc import Sequence
from typing import Any

from jax.interpreters import mlir
from jax.sharding import PartitionSpec
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import func, sdy, stablehlo

from dtensor.importer import attention, build, ragged
from dtensor.importer.rewriting import Value, apply_rewrites
from dtensor.importer.tokens import is_token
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
    if "cpu" in module.platforms:  # XLA has no ragged product there.
        rewrites = {ragged.NAME: ragged.expand, "stablehlo.all_to_all": _shield_operand}
        apply_rewrites(program.operation, rewrites)
    if "cuda" in module.platforms and plan._report["opaque"]:
        attention.refit_cudnn(program.operation)
    name = mlir.merge_mlir_modules(module.module, "dtensor", program, module.symbol_table)
    callee: Any = module.symbol_table[name]
    # The program has one token for all its ordered effects, if any are left.
    effects = context.tokens_in.effects()
    is_ordered = len(callee.type.inputs) > len(operands)
    tokens = [context.tokens_in.get(effect) for effect in effects]
    # XLA puts the name of a call before that of each op inside, unless that starts with it.
    with ir.Location.name(str(context.name_stack)):
        operands = [stablehlo.after_all(tokens), *operands] if is_ordered else operands
        results = _call(callee, operands) if mesh is None else _map(callee, operands, plan, mesh)
    if is_ordered:
        tokens = [results.pop(0)] * len(tokens)
    if effects:
        context.set_tokens_out(mlir.TokenSet(dict(zip(effects, tokens, strict=True))))
    return results


def _shield_operand(op: ir.Operation) -> None:
    """XLA's CPU compiler fails on an all-to-all if it can see the transposes behind its pieces."""
    op.operands[0] = build.value(
        "stablehlo.optimization_barrier", [op.operands[0]], op.operands[0].type
    )


def _map(callee: Any, operands: Sequence[Value], plan: Plan, mesh: Mesh) -> list[Value]:
    """Emits a call of `callee` on the blocks of `operands`."""
    inputs, outputs = callee.type.inputs, callee.type.results
    tokens = [each for each in outputs if is_token(each)]
    shapes = [tensor["shape"] for tensor in plan._tensors("result")]
    blocks = zip(outputs[len(tokens) :], shapes, strict=True)
    computation = sdy.ManualComputationOp(
        [*tokens, *(build.tensor_type(shape, block.element_type) for block, shape in blocks)],
        operands,
        _shardings(mesh, plan._checked_specs("argument"), inputs),
        _shardings(mesh, plan._checked_specs("result"), outputs),
        sdy.ManualAxesAttr.get([ir.StringAttr.get(axis) for axis in mesh.axes]),
    )
    body = ir.Block.create_at_start(computation.body, inputs)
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

    tensors = [each for each in types if not is_token(each)]
    shardings = [sharding(PartitionSpec(), 0)] * (len(types) - len(tensors))
    shardings += [sharding(spec, type_.rank) for spec, type_ in zip(specs, tensors, strict=True)]
    return sdy.TensorShardingPerValueAttr.get(shardings)
