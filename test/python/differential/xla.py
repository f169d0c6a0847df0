"""Runs the StableHLO of a per-device program on JAX's CPU devices, a block for each.

Unlike `dtensor.jax.jit`, this takes blocks that no `jax.Array` can hold: uneven ones, and those of
sub-axes. So a test can run one plan on both back ends.
"""

import json
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import mlir
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import func

from dtensor.importer.tensor_types import dtype_of

QUICK_XLA = {"xla_backend_optimization_level": 0}
if jax.__version_info__ < (0, 11):
    QUICK_XLA["xla_cpu_use_fusion_emitters"] = False

_call_p = Primitive("call_stablehlo")
_call_p.multiple_results = True
_call_p.def_abstract_eval(lambda *_, text, results: results)


def _lower(context, *operands, text, results):
    module = context.module_context
    name = mlir.merge_mlir_modules(module.module, "program", ir.Module.parse(text))
    types = ir.SymbolTable(module.module.operation)[name].type.results
    return func.CallOp(types, name, list(operands)).results


mlir.register_lowering(_call_p, _lower)


def signature_of(text):
    """The number of devices of a module, and the types of the arguments and results of `@main`."""
    with mlir.make_ir_context():
        module = ir.Module.parse(text).operation
        main = ir.SymbolTable(module)["main"].type
        arguments, results = (
            tuple(jax.core.ShapedArray(each.shape, dtype_of(each.element_type)) for each in types)
            for types in (main.inputs, main.results)
        )
        return module.attributes["mhlo.num_partitions"].value, arguments, results


def compile_blocks(text):
    """Compiles `@main`. Each argument and result has the devices' blocks along a new first dim."""
    count, arguments, results = signature_of(text)

    def on_one_device(*blocks):
        own = _call_p.bind(*(block[0] for block in blocks), text=text, results=results)
        return [result[None] for result in own]

    split = NamedSharding(Mesh(jax.devices()[:count], "all"), P("all"))
    everywhere = jax.shard_map(
        on_one_device, mesh=split.mesh, in_specs=split.spec, out_specs=split.spec, check_vma=False
    )
    stacks = (jax.ShapeDtypeStruct((count, *each.shape), each.dtype) for each in arguments)
    step = jax.jit(everywhere, in_shardings=split, out_shardings=split)
    return step.lower(*stacks).compile(QUICK_XLA)


def run_blocks(text, *stacks):
    with jax.enable_x64(True):
        results = compile_blocks(text)(*stacks)
    # XLA gives an empty result a sharding that JAX cannot read.
    return [np.asarray(each) if each.size else np.empty(each.shape, each.dtype) for each in results]


class Blocks:
    """A value as the devices of a mesh hold it. It reads like a `dtensor.Array`."""

    def __init__(self, stack, tensor):
        """`tensor` is the value's entry in the report of its plan."""
        self.stack, self._shape = stack, tensor["shape"]
        self._dims = tensor["layout"]["dims"] if tensor["layout"] else [[]] * len(self._shape)

    @classmethod
    def cut(cls, value, tensor, count, block):
        """Fills the padding with what would show if it were read."""
        junk = np.nan if jnp.issubdtype(block.dtype, jnp.inexact) else 113
        blocks = cls(np.full((count, *block.shape), junk, block.dtype), tensor)
        for own, place in blocks.places():
            blocks.stack[own] = np.asarray(value)[place]
        return blocks

    def shards(self):
        return [self.stack[position, ...] for position in range(len(self.stack))]

    def __array__(self, dtype=None, copy=None):
        value = np.empty(self._shape, self.stack.dtype)
        for own, place in self.places():
            value[place] = self.stack[own]
        return value

    def places(self):
        """Yields the real part of each device's block, and where that lies in the value."""
        for position in range(len(self.stack)):
            own, place = [position], []
            for size, digits in zip(self._shape, self._dims, strict=True):
                number = 0
                for digit in digits:
                    number = number * digit["size"] + position // digit["stride"] % digit["size"]
                length = -(-size // math.prod(digit["size"] for digit in digits))
                start, stop = min(number * length, size), min((number + 1) * length, size)
                own.append(slice(stop - start))
                place.append(slice(start, stop))
            yield tuple(own), tuple(place)


def run_plan(plan, *args):
    """Runs a plan of `dtensor.jit` through XLA. Returns the `Blocks` of each result."""
    tensors = json.loads(plan.json())["tensors"]
    arguments, results = (
        [each for each in tensors if each["role"] == role] for role in ("argument", "result")
    )
    with jax.enable_x64(True):
        count, types, _ = signature_of(plan.stablehlo)
    stacks = [
        Blocks.cut(value, tensor, count, block).stack
        for value, tensor, block in zip(jax.tree.leaves(args), arguments, types, strict=True)
    ]
    return list(map(Blocks, run_blocks(plan.stablehlo, *stacks), results))


def on_both_back_ends(step, *args):
    """The results of a step of `dtensor.jit` by back end. XLA needs a JAX device for each."""
    own = step(*args)
    results = {"threads": own}
    if len(step.last_stats) <= jax.device_count():
        results["XLA"] = jax.tree.structure(own).unflatten(run_plan(step.plan(*args), *args))
    return results
