"""Wraps the ops that cannot be looked into as `dtensor.opaque`, for XLA to get back."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import sdy

from dtensor.importer import attention, build, tokens
from dtensor.importer.custom_calls import target_of
from dtensor.importer.locations import error_at
from dtensor.importer.rewriting import (
    Value,
    Values,
    body_of,
    integers_attribute,
    is_set,
)
from dtensor.importer.tensor_types import shape_of

EFFECTS = frozenset(f"stablehlo.{name}" for name in ("infeed", "outfeed", "recv", "rng", "send"))
"""The ops other than custom calls that have a side effect."""

STAND_IN = "dtensor.stand_in."
"""Starts the target of a call that is planned only to learn its layouts, and is then replaced by
code that deals with any split. So each factor that a result lacks is priced as a sum."""

_RULE = "sdy.sharding_rule"
_SHARDINGS = ("sdy.sharding", "mhlo.sharding")
_CALLBACK = re.compile(r"xla_(ffi_)?python_\w+_callback")
_PARTITIONED_CALLBACK = re.compile(r"xla_ffi_partitioned_python_\w+_callback")
_MAXIMAL = re.compile(r"maximal device=(\d+)")
# All but the last two dims of their first operand are a batch.
_ON_MATRICES = re.compile(
    r"stablehlo\.(cholesky|triangular_solve)"
    r"|Eigh|LuDecomposition|ProductOfElementaryHouseholderReflectors|Qr"
)


@dataclass
class _Rule:
    """The attributes of `dtensor.opaque` that say how it can be split."""

    factors: list[int]
    dims: list[list[list[int]]]
    summed: list[int] = field(default_factory=list)
    whole: set[int] = field(default_factory=set)
    batch: list[int] = field(default_factory=list)
    triangular: list[int] = field(default_factory=list)

    def attributes(self) -> dict[str, ir.Attribute]:
        tensors = [ir.ArrayAttr.get(list(map(build.i64_array, dims))) for dims in self.dims]
        lists = {"summed": self.summed, "whole": sorted(self.whole)}
        lists |= {"dtensor.batch": self.batch, "dtensor.triangular": self.triangular}
        return {
            "factors": build.i64_array(self.factors),
            "dims": ir.ArrayAttr.get(tensors),
            **{name: build.i64_array(each) for name, each in lists.items() if each},
        }


def callee_of(op: ir.Operation) -> str:
    """Returns what messages call an op: the target of a custom call, or else its own name."""
    return target_of(op) if op.name == "stablehlo.custom_call" else op.name


def wrap(op: ir.Operation) -> Values:
    """Emits the opaque form of `op`, and returns what replaces its results."""
    if len(ir.ArrayAttr(op.attributes.get("called_computations") or ir.ArrayAttr.get([]))):
        raise error_at(op, f"cannot import '{callee_of(op)}', which calls other functions")
    attention.adopt_hints(op)
    is_tuple = len(op.results) == 1 and isinstance(op.result.type, ir.TupleType)
    types = _members_of(op.result.type) if is_tuple else op.results.types
    elements = list(map(_element_of, types))
    signature = ir.FunctionType.get(
        [_element_of(each.type) for each in op.operands],
        [ir.TupleType.get_tuple(elements)] if is_tuple else elements,
    )
    own = {name: op.attributes[name] for name in op.attributes if name not in (_RULE, *_SHARDINGS)}
    attributes: dict[str, ir.Attribute] = {
        "callee": ir.StringAttr.get(_CALLBACK.sub("Python callback", callee_of(op))),
        "op_name": ir.StringAttr.get(op.name),
        "op_attrs": ir.StringAttr.get(str(ir.DictAttr.get(own))),
        "op_type": ir.TypeAttr.get(signature),
    }

    operands = [each for each in op.operands if not tokens.is_token(each.type)]
    result_types = [each for each in types if not tokens.is_token(each)]
    has_tokens = len(operands) < len(op.operands) or len(result_types) < len(types)
    has_effect = has_tokens or op.name in EFFECTS or is_set(op.attributes, "has_side_effect")
    if has_effect:
        attributes["effect"] = ir.UnitAttr.get()
    device = _maximal_device(op)
    if _PARTITIONED_CALLBACK.fullmatch(callee_of(op)):
        attributes |= _any_blocks(operands).attributes()
    elif device is not None or has_effect or _CALLBACK.fullmatch(callee_of(op)):
        attributes["device"] = build.i64(device or 0)
    else:
        attributes |= {name: op.attributes[name] for name in _SHARDINGS if name in op.attributes}
        if rule := _rule_of(op, operands, result_types):
            attributes |= rule.attributes()
        attributes |= attention.attributes_for(op, attention.FLOPS, "dtensor.attention_flops")

    made = iter(build.create("dtensor.opaque", operands, result_types, **attributes).results)
    results = [tokens.create() if tokens.is_token(each) else next(made) for each in types]
    return [build.value("stablehlo.tuple", results, op.result.type)] if is_tuple else results


def has_effect(op: ir.Operation) -> bool:
    """Tells whether `op` is an opaque op with a side effect."""
    return op.name == "dtensor.opaque" and "effect" in op.attributes


def _members_of(type_: ir.Type) -> list[ir.Type]:
    members = ir.TupleType(type_)
    return [members.get_type(index) for index in range(members.num_types)]


def _element_of(type_: ir.Type) -> ir.Type:
    """Leaves a type that is neither a tensor nor a token, for a later check to refuse."""
    if tokens.is_token(type_):
        return ir.NoneType.get()
    return type_.element_type if isinstance(type_, ir.ShapedType) else type_


def _maximal_device(op: ir.Operation) -> int | None:
    """Returns the one device that the sharding of `op` puts it on, if it does."""
    if "mhlo.sharding" in op.attributes:
        found = _MAXIMAL.search(ir.StringAttr(op.attributes["mhlo.sharding"]).value)
        return int(found[1]) if found else None
    if "sdy.sharding" not in op.attributes:
        return None
    for sharding in sdy.TensorShardingPerValueAttr(op.attributes["sdy.sharding"]).shardings[:1]:
        mesh = sdy.TensorShardingAttr(sharding).mesh_or_ref
        if isinstance(mesh, ir.FlatSymbolRefAttr):
            mesh = _declared_mesh(op, mesh.value)
        if not sdy.MeshAttr(mesh).axes:
            return next(iter(sdy.MeshAttr(mesh).device_ids), None)
    return None


def _declared_mesh(op: ir.Operation, name: str) -> ir.Attribute:
    while op.parent is not None:
        op = op.parent
    return next(
        each.attributes["mesh"]
        for each in body_of(op).operations
        if each.attributes.get("sym_name") == ir.StringAttr.get(name)
    )


def _rule_of(op: ir.Operation, operands: Sequence[Value], types: Sequence[ir.Type]) -> _Rule | None:
    """Returns the rule that the batch dims of `op` give, or else the one that it states."""
    types = [*(each.type for each in operands), *types]
    if not operands or not all(isinstance(each, ir.RankedTensorType) for each in types):
        return None
    shapes = [ir.RankedTensorType(each).shape for each in types]
    if (count := _count_batch_dims(op)) is not None:
        batch = shapes[0][:count]
        if any(shape[:count] != batch for shape in shapes) or len(batch) != count:
            raise error_at(op, f"the tensors of '{callee_of(op)}' do not share {count} batch dims")
        return _with_batch(shapes, batch)
    count = int(attention.hint_of(op, attention.BATCH_DIMS) or 0)
    if _RULE not in op.attributes:
        return _with_batch(shapes, shapes[0][:count]) if count else None
    rule = _from_shardy(sdy.OpShardingRuleAttr(op.attributes[_RULE]), shapes, len(operands))
    if callee_of(op).startswith(STAND_IN):
        rule.summed = list(range(len(rule.factors)))
    rule.batch = sorted({f for dims in rule.dims for dim in dims[:count] for f in dim} - rule.whole)
    if (queries := attention.hint_of(op, attention.CAUSAL_QUERIES)) is not None:
        rule.triangular = rule.dims[int(queries)][count]
    return rule


def _with_batch(shapes: list[list[int]], batch: list[int]) -> _Rule:
    """Returns the rule of an op that splits along `batch`, which masks and scratch may lack."""
    dims = [
        [[dim] if batch[dim : dim + 1] == [size] else [] for dim, size in enumerate(shape)]
        for shape in shapes
    ]
    return _Rule(batch, dims, batch=list(range(len(batch))))


def _any_blocks(operands: Sequence[Value]) -> _Rule:
    """Returns the rule of an op with no results, which takes its operands as they are split."""
    shapes = list(map(shape_of, operands))
    kinds = list(dict.fromkeys(dim for shape in shapes for dim in enumerate(shape)))
    dims = [[[kinds.index(dim)] for dim in enumerate(shape)] for shape in shapes]
    return _Rule([size for _, size in kinds], dims)


def _count_batch_dims(op: ir.Operation) -> int | None:
    rank = len(shape_of(op.operands[0]))
    if op.name == "stablehlo.fft":
        return rank - len(integers_attribute(op, "fft_length"))
    hints = ir.DictAttr(op.attributes.get(attention.HINTS) or ir.DictAttr.get({}))
    if "num_batch_dims" in hints:
        count = ir.StringAttr(hints["num_batch_dims"]).value
        if not count.isdecimal():
            raise error_at(op, f"num_batch_dims must be a count, but is {count!r}")
        return int(count)
    return rank - 2 if _ON_MATRICES.fullmatch(callee_of(op)) else None


def _from_shardy(given: sdy.OpShardingRuleAttr, shapes: list[list[int]], inputs: int) -> _Rule:
    rule = _Rule(
        list(given.factor_sizes),
        [
            [
                list(sdy.DimMappingAttr(dim).factor_indices)
                for dim in sdy.TensorMappingAttr(tensor).dim_mappings
            ]
            for tensor in (*given.operand_mappings, *given.result_mappings)
        ],
        list(given.reduction_factors),
        {*given.need_replication_factors, *given.permutation_factors},
    )
    # An op that is given no block of a factor cannot know which block of it to make.
    read = {factor for dims in rule.dims[:inputs] for dim in dims for factor in dim}
    rule.whole.update(set(range(len(rule.factors))) - read)
    for dims, shape in zip(rule.dims, shapes, strict=True):
        for dim, size in zip(dims, shape, strict=True):
            if math.prod(rule.factors[factor] for factor in dim) != size:
                rule.whole.update(dim)
                dim.clear()
    return rule
