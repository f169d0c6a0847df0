"""Sample data, and the comparison of a partitioned run with `jax.jit`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import PartitionSpec as P

import dtensor
from dtensor.importer import import_stablehlo

from ..differential.xla import on_both_back_ends

FLOAT_TYPES = ["float16", "bfloat16", "float32", "float64"]
INTEGER_TYPES = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
ALL_TYPES = ["bool", *INTEGER_TYPES, *FLOAT_TYPES, "complex64", "complex128"]
TOLERANCES = {"float16": 4e-3, "bfloat16": 3e-2}


def sample(*shape, dtype="float32", seed=0):
    """Small whole numbers; for an unsigned type, the negative ones wrap to the top of its range."""
    rng = np.random.default_rng([seed, *shape])
    numbers = rng.integers(-4, 5, shape)
    if dtype == "bool":
        return numbers > 0
    if dtype.startswith("complex"):
        numbers = numbers + 1j * rng.integers(-4, 5, shape)
    return numbers.astype(jnp.dtype(dtype))


def assert_matches_jax(fn, *args):
    """Runs `fn` on two devices of each back end, with all split on an even first dim."""

    def spec(array):
        return P("x") if array.ndim and array.shape[0] % 2 == 0 else P()

    with jax.enable_x64(any(arg.dtype.name.endswith(("t64", "128")) for arg in args)):
        want = jax.jit(fn)(*args)
        step = dtensor.jit(
            fn,
            mesh={"x": 2},
            in_shardings=tuple(map(spec, args)),
            out_shardings=jax.tree.map(spec, want),
        )
        results = on_both_back_ends(step, *args)
    for back_end, got in results.items():
        pairs = zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True)
        for position, (actual, expected) in enumerate(pairs):
            name = f"result {position} on {back_end}"
            assert_close(np.asarray(actual), np.asarray(expected), name)


def assert_close(actual, expected, name):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), name
    if not jnp.issubdtype(expected.dtype, jnp.inexact):
        np.testing.assert_array_equal(actual, expected, err_msg=name)
        return
    tolerance = TOLERANCES.get(expected.dtype.name, 2e-5)
    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    np.testing.assert_allclose(
        actual.astype(wide), expected.astype(wide), tolerance, tolerance, err_msg=name
    )


def table(cases):
    """Parametrizes a test over `{name: (function, *arguments)}`."""
    return pytest.mark.parametrize("case", cases.values(), ids=cases.keys())


def imported(fn, *args):
    """Returns the global program of `fn`."""
    lowered = jax.jit(fn).trace(*args).lower(lowering_platforms=("cuda",))
    return import_stablehlo(lowered.compiler_ir()).mlir
