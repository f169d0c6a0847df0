"""The compiler reads the same constants from jaxlib's bytecode as from its text."""

import jax
import numpy as np
import pytest

import dtensor
from dtensor.compiler import partition
from dtensor.importer import import_stablehlo
from dtensor.importer.tensor_types import DTYPES


@pytest.mark.parametrize("dtype", DTYPES.values(), ids=DTYPES)
def test_constants_of_each_type(dtype):
    shapes = [(), (3,), (8,), (11, 13)]
    numbers = [np.full(shape, number) for shape in shapes for number in (-1, 0, 1)]
    numbers += [np.random.default_rng(0).integers(-2, 2, shape) for shape in shapes]
    with jax.enable_x64(True):
        lowered = jax.jit(lambda: [each.astype(dtype) for each in numbers]).lower()
    program = import_stablehlo(lowered.compiler_ir())
    assert program.partition("").global_mlir() == partition(program.mlir, "").global_mlir()


def test_a_failure_to_partition_is_not_tried_again_as_text():
    program = import_stablehlo(jax.jit(lambda x: x * x).lower(np.ones(999, np.float32)).as_text())
    with pytest.raises(dtensor.Error, match="no plan fits"):
        program.partition("memory-limit=1")
    assert "mlir" not in vars(program)
