"""Replaces the ops and custom calls that `library` implements by inlined StableHLO."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
from jax.sharding import AbstractMesh
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from dtensor.importer import build
from dtensor.importer.inlining import inline_calls
from dtensor.importer.library import fourier, matrices, normalization, philox, selection
from dtensor.importer.loading import find_entry, load_module
from dtensor.importer.locations import error_at
from dtensor.importer.opaque import callee_of
from dtensor.importer.rewriting import (
    OpIndex,
    Values,
    blocks_of,
    body_of,
    find_ops,
    inline_block,
    integer_attribute,
    integers_attribute,
    is_set,
    run_passes,
)
from dtensor.importer.tensor_types import dtype_of, element_of, shape_of

# Reads the attributes of an op, and returns the JAX function of its operands that it computes.
_Decomposition = Callable[[ir.Operation], Callable[..., Any]]

# What JAX calls a routine of LAPACK on the CPU and on GPUs.
_ROUTINE = re.compile(r"(?:lapack_[sdcz]|cusolver_|hipsolver_)(\w+)_ffi|(?:cu|hip)_(lu_\w+)")
_KERNELS = frozenset({"stablehlo.cholesky", "stablehlo.fft", "stablehlo.triangular_solve"})
# JAX has kernels for these on the CPU and on GPUs from 0.12.1, and still expands them for TPUs.
_SPECIAL_FUNCTIONS = {
    f"{platform}_{function.__name__}_ffi": function
    for platform in ("cpu", "cu", "hip")
    for function in (jax.lax.digamma, jax.lax.lgamma)
}
_TRANSPOSES = {"N": "NO_TRANSPOSE", "T": "TRANSPOSE", "C": "ADJOINT"}


def decompose(ops: OpIndex) -> bool:
    """Replaces each op that has a decomposition, and tells whether there was one."""
    found = list(filter(has_decomposition, ops.find({*OPS, "stablehlo.custom_call"})))
    for op in found:
        ops.apply(op, _rewrite)
    return bool(found)


def has_decomposition(op: ir.Operation) -> bool:
    """Tells whether `library` implements an op or a custom call."""
    if op.name == "stablehlo.rng_bit_generator":
        return _is_philox(op)
    return _name_of(op) in OPS or _name_of(op) in _ROUTINES


def is_better_as_kernel(op: ir.Operation) -> bool:
    """Tells whether XLA would run an op that has a decomposition faster as it is."""
    name = _name_of(op)
    return name in _KERNELS or (name.startswith("lapack.") and "lu_pivots" not in name)


def substitute(op: ir.Operation, function: Callable[..., Any], platform: str = "cuda") -> Values:
    """Emits what a JAX function makes of the operands of `op`, as lowered for `platform`."""
    name = callee_of(op)
    module = load_module(_lower(function, op, platform), name)
    entry = find_entry(module, name)
    inline_calls(OpIndex(module), entry)
    run_passes(module, "func.func(chlo-legalize-to-stablehlo)")
    return _inline(entry, op, name)


def _name_of(op: ir.Operation) -> str:
    """Returns the name of an op, or what a custom call calls, alike for all platforms."""
    match = _ROUTINE.fullmatch(callee_of(op))
    return f"lapack.{match[1] or match[2]}" if match else callee_of(op)


def _rewrite(op: ir.Operation) -> Values:
    decomposition = OPS.get(_name_of(op)) or _ROUTINES[_name_of(op)]
    if any(0 in shape_of(operand) for operand in op.operands[:1]):
        return [build.fill(build.constant(0, element_of(x)), shape_of(x)) for x in op.results]
    try:
        platform = "tpu" if _name_of(op) in _SPECIAL_FUNCTIONS else "cuda"
        return substitute(op, decomposition(op), platform)
    except (IndexError, KeyError, TypeError, ValueError) as error:  # Nothing verifies a call.
        message = f"cannot import '{callee_of(op)}' with these operands and attributes"
        raise error_at(op, message) from error


def _inline(entry: ir.Operation, op: ir.Operation, name: str) -> Values:
    """Moves the body of `entry` before `op`, and gives all of it the location of `op`."""
    for inner in find_ops(entry):
        inner.location = op.location
        for block in blocks_of(inner):
            for argument in block.arguments:
                argument.set_location(op.location)
    results = inline_block(body_of(entry), list(op.operands))
    entry.erase()  # Its terminator must not outlive the values that it returns.
    if [result.type for result in results] != op.results.types:
        raise error_at(op, f"cannot import '{name}' with these result types")
    return results


def _lower(function: Callable[..., Any], op: ir.Operation, platform: str) -> ir.Module:
    """Lowers `function` for the operands of `op`, whatever the user's settings are."""
    types = [jax.ShapeDtypeStruct(shape_of(x), dtype_of(element_of(x))) for x in op.operands]
    with (
        jax.set_mesh(None),
        jax.sharding.use_abstract_mesh(AbstractMesh((), ())),
        jax.enable_x64(True),
        jax.numpy_dtype_promotion("standard"),
        jax.numpy_rank_promotion("allow"),
    ):
        traced = jax.jit(function, keep_unused=True).trace(*types)
        module: ir.Module = traced.lower(lowering_platforms=(platform,)).compiler_ir("stablehlo")
    return module


def _config(call: ir.Operation) -> ir.DictAttr:
    name = "mhlo.backend_config" if "mhlo.backend_config" in call.attributes else "backend_config"
    return ir.DictAttr(call.attributes[name])


def _letter(call: ir.Operation, name: str) -> str:
    return chr(ir.IntegerAttr(_config(call)[name]).value)


def _fft(op: ir.Operation) -> Callable[..., Any]:
    kind = stablehlo.FftTypeAttr(op.attributes["fft_type"]).value
    return partial(fourier.fft, kind=kind, lengths=integers_attribute(op, "fft_length"))


def _triangular_solve(op: ir.Operation) -> Callable[..., Any]:
    return partial(
        matrices.triangular_solve,
        left=is_set(op.attributes, "left_side"),
        lower=is_set(op.attributes, "lower"),
        unit_diagonal=is_set(op.attributes, "unit_diagonal"),
        transpose=stablehlo.TransposeAttr(op.attributes["transpose_a"]).value,
    )


def _batch_norm(function: Callable[..., Any], op: ir.Operation) -> Callable[..., Any]:
    epsilon = ir.FloatAttr(op.attributes["epsilon"]).value
    return partial(function, epsilon=epsilon, dim=integer_attribute(op, "feature_index"))


def _potrf(call: ir.Operation) -> Callable[..., Any]:
    config = _config(call)
    lower = _letter(call, "uplo") == "L" if "uplo" in config else is_set(config, "lower")
    return partial(matrices.potrf, lower=lower)


def _trsm(call: ir.Operation) -> Callable[..., Any]:
    return partial(
        matrices.triangular_solve,
        left=_letter(call, "side") == "L",
        lower=_letter(call, "uplo") == "L",
        unit_diagonal=_letter(call, "diag") == "U",
        transpose=_TRANSPOSES[_letter(call, "trans_x")],
    )


def _approximate_top_k(call: ir.Operation) -> Callable[..., Any]:
    """JAX names the comparator, which is no longer in the module, after its direction."""
    (comparator,) = ir.ArrayAttr(call.attributes["called_computations"])
    largest = {"top_k_gt": True, "top_k_lt": False}[ir.FlatSymbolRefAttr(comparator).value[:8]]
    dim = ir.IntegerAttr(_config(call)["reduction_dim"]).value
    return partial(selection.best_k, k=shape_of(call.results[0])[dim], dim=dim, largest=largest)


def _is_philox(op: ir.Operation) -> bool:
    """That is XLA's default on CPUs and GPUs, and JAX asks for no other."""
    algorithm = stablehlo.RngAlgorithmAttr(op.attributes["rng_algorithm"]).value
    state, bits = op.results
    is_plain = str(state.type) in ("tensor<2xui64>", "tensor<3xui64>")
    return algorithm != "THREE_FRY" and is_plain and dtype_of(element_of(bits)).kind in "iu"


def _random_bits(op: ir.Operation) -> Callable[..., Any]:
    bits = op.results[1]
    return partial(philox.bits, shape=shape_of(bits), dtype=dtype_of(element_of(bits)))


OPS: dict[str, _Decomposition] = {
    "stablehlo.batch_norm_grad": partial(_batch_norm, normalization.gradient),
    "stablehlo.batch_norm_inference": partial(_batch_norm, normalization.inference),
    "stablehlo.batch_norm_training": partial(_batch_norm, normalization.training),
    "stablehlo.cholesky": lambda op: partial(
        matrices.cholesky, lower=is_set(op.attributes, "lower")
    ),
    "stablehlo.fft": _fft,
    "stablehlo.rng_bit_generator": _random_bits,
    "stablehlo.triangular_solve": _triangular_solve,
}
_ROUTINES: dict[str, _Decomposition] = {
    **dict.fromkeys(_SPECIAL_FUNCTIONS, lambda call: _SPECIAL_FUNCTIONS[callee_of(call)]),
    "ApproxTopK": _approximate_top_k,
    "lapack.geqrf": lambda _: matrices.geqrf,
    "lapack.getrf": lambda _: matrices.getrf,
    "lapack.lu_pivots_to_permutation": lambda call: partial(
        matrices.pivots_to_permutation, size=shape_of(call.result)[-1]
    ),
    "lapack.orgqr": lambda _: matrices.orgqr,
    "lapack.potrf": _potrf,
    "lapack.trsm": _trsm,
    "lapack.ungqr": lambda _: matrices.orgqr,
}
