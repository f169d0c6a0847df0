"""Runs a StableHLO module on one of JAX's CPU devices, whatever the user's settings are."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import mlir
from jax.sharding import AbstractMesh
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import func
from numpy.typing import NDArray

from dtensor.importer.signature import signature_of

# Each op rounds to its type, as in our own code, or JAX would seem more exact than the types allow.
_OPTIONS: dict[str, Any] = {
    "xla_allow_excess_precision": False,
    "xla_backend_optimization_level": 0,
}


class CannotRunError(Exception):
    """JAX cannot run a program on the CPU."""


class Executable:
    """The `@main` of a module, compiled by XLA."""

    def __init__(self, module: ir.Operation) -> None:
        """Compiles `module` as it is now.

        Raises:
            CannotRunError: If XLA refuses it.
        """
        self._arguments, results = signature_of(ir.SymbolTable(module)["main"].operation)
        text = str(module.get_asm())
        with _on_the_cpu():
            if "@lapack_" in text:
                _load_lapack()
            types = tuple(jax.core.ShapedArray(each.shape, each.dtype) for each in results)
            main = jax.jit(lambda *operands: _call_p.bind(*operands, text=text, results=types))
            abstract = (jax.ShapeDtypeStruct(each.shape, each.dtype) for each in self._arguments)
            self._compiled = main.lower(*abstract).compile(_OPTIONS)

    def __call__(self, arguments: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        """Converts the arguments to the types of `@main`, and returns its results."""
        pairs = zip(arguments, self._arguments, strict=True)
        with _on_the_cpu():
            results = self._compiled(*(np.asarray(value, type_.dtype) for value, type_ in pairs))
            return [np.asarray(result) for result in results]


@contextmanager
def _on_the_cpu() -> Iterator[None]:
    try:
        with (
            jax.default_device(jax.local_devices(backend="cpu")[0]),
            jax.set_mesh(None),
            jax.sharding.use_abstract_mesh(AbstractMesh((), ())),
            jax.enable_x64(True),
            jax.debug_infs(False),
            jax.debug_nans(False),
            jax.disable_jit(False),
            jax.transfer_guard("allow"),
        ):
            yield
    except RuntimeError as error:
        raise CannotRunError(error) from error


def _load_lapack() -> None:
    """JAX loads LAPACK when it first lowers a call of it. A call that runs sooner crashes."""
    jax.jit(jax.lax.linalg.cholesky).lower(jax.ShapeDtypeStruct((2, 2), np.float32))


def _lower(context: mlir.LoweringRuleContext, *operands: Any, text: str, results: Any) -> Any:
    outer = context.module_context
    name = mlir.merge_mlir_modules(outer.module, "plain", ir.Module.parse(text), outer.symbol_table)
    callee: Any = outer.symbol_table[name]
    return func.CallOp(callee.type.results, name, list(operands)).results


_call_p = Primitive("call_unsharded")
_call_p.multiple_results = True
_call_p.def_abstract_eval(lambda *operands, text, results: results)
mlir.register_lowering(_call_p, _lower)
