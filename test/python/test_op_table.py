"""The table of StableHLO ops in the docs."""

from jax.interpreters.mlir import make_ir_context
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from .op_table.page import COMMAND, PAGE, render
from .op_table.samples import FAMILIES

SAMPLES = [sample for samples in FAMILIES.values() for sample in samples]


def test_every_op_has_a_sample():
    names = {getattr(item, "OPERATION_NAME", None) for item in vars(stablehlo).values()}
    assert {f"stablehlo.{sample.op}" for sample in SAMPLES} == names - {None, "stablehlo.return"}


def test_every_sample_is_valid():
    """A mistake in a sample would pass for a refusal."""
    with make_ir_context():
        for sample in SAMPLES:
            if "!quant" not in sample.module():  # jaxlib has no quantised types.
                assert ir.Module.parse(sample.module()).operation.verify(), sample.op


def test_the_page_is_up_to_date():
    assert PAGE.read_text() == render(), f"{PAGE} is out of date; run `{COMMAND}`"
