"""The hints by which a kernel of attention tells the partitioner of its work.

They are frontend attributes, which `jax.experimental.xla_metadata` puts on an op.
"""

import json
import math

from jaxlib.mlir import ir

from dtensor.importer.locations import error_at
from dtensor.importer.rewriting import find_ops
from dtensor.importer.tensor_types import shape_of

SHARE = "dtensor_attention"
"""On a loop over blocks: the share of its products that a fused kernel would do in its place, or 0
if none could."""
FLOPS = "dtensor_attention_flops"
"""On a custom call: its matrix work."""
BATCH_DIMS = "dtensor_batch_dims"
"""On a custom call: how many leading dims of its tensors are a batch."""
CAUSAL_QUERIES = "dtensor_causal_queries"
"""On a custom call: the position of the operand whose dim after the batch is of causal queries."""

HINTS = "mhlo.frontend_attributes"


def hint_of(op: ir.Operation, name: str) -> float | None:
    """Returns the number that `op` has under `name`, if any."""
    if HINTS not in op.attributes or name not in (hints := ir.DictAttr(op.attributes[HINTS])):
        return None
    text = ir.StringAttr(hints[name]).value
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise error_at(op, f"{name} must be a number that is not negative, but is {text!r}")
    return number


def adopt_hints(call: ir.Operation) -> None:
    """JAX marks the ops that give a primitive's results, which for a gradient are transposes."""
    for use in (use for result in call.results for use in result.uses):
        user = use.owner.operation
        if user.name == "stablehlo.transpose" and hint_of(user, FLOPS) is not None:
            call.attributes[HINTS] = user.attributes[HINTS]


def attributes_for(op: ir.Operation, hint: str, name: str) -> dict[str, ir.Attribute]:
    """Returns a hint of `op` as the attribute `name` of what replaces it."""
    number = hint_of(op, hint)
    return {} if number is None else {name: ir.FloatAttr.get(ir.F64Type.get(), number)}


def refit_cudnn(program: ir.Operation) -> None:
    """Corrects the batch size in the settings of cuDNN's kernels, which may now run on chunks."""
    for op in find_ops(program, {"stablehlo.custom_call"}):
        if hint_of(op, BATCH_DIMS) is not None:
            config = json.loads(ir.StringAttr(op.attributes["backend_config"]).value)
            scores = config["cudnn_fmha_backend_config"]["intermediate_tensor_shape"]
            scores["dimensions"][0] = str(shape_of(op.operands[0])[0])
            op.attributes["backend_config"] = ir.StringAttr.get(json.dumps(config))
