"""What cannot be imported raises one error that names the cause and the user's line."""

import re

import pytest

from dtensor import Error
from dtensor.importer import import_stablehlo

IDENTITY = "func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> { return %x : tensor<4xf32> }"

DEPENDENT_SCATTER = """!T = tensor<4xf32> !S = tensor<f32>
func.func @main(%a: !T, %i: tensor<4xi32>) -> (!T, !T) {
  %0:2 = "stablehlo.scatter"(%a, %a, %i, %a, %a) ({
  ^bb0(%old0: !S, %old1: !S, %new0: !S, %new1: !S):
    %sum = stablehlo.add %old0, %new1 : !S
    stablehlo.return %sum, %new1 : !S, !S
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0],
        scatter_dims_to_operand_dims = [0], index_vector_dim = 1>
  } : (!T, !T, tensor<4xi32>, !T, !T) -> (!T, !T)
  return %0#0, %0#1 : !T, !T
}"""
MALFORMED_ROUTINE = """func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = stablehlo.custom_call @lapack_spotrf_ffi(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}"""
COLLECTIVE = """!S = tensor<f32>
func.func @main(%x: !S) -> !S {
  %0 = "stablehlo.all_reduce"(%x) ({
  ^bb0(%a: !S, %b: !S):
    stablehlo.return %a : !S
  }) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (!S) -> !S
  return %0 : !S
}"""

SOURCES = {
    "empty": ("", "in.mlir: error: the module needs a function @main"),
    "other_name": (IDENTITY.replace("main", "f"), "in.mlir: error: the module needs a function"),
    "syntax": ("\nfunc.func @main(", "in.mlir:2:16: error: expected"),
    "invalid": (IDENTITY.replace("-> tensor<4", "-> tensor<5"), "in.mlir:1:55: error: type of"),
    "binary": (b"\xff\xfe\x00", "in.mlir:1:1: error: unexpected character"),
    "cut_bytecode": (b"ML\xefR\x0dMLIR\x00\x01", "in.mlir: error: "),
    "cut_artefact": (b"ML\xefR\x0dStableHLO_v1.0.0\x00", "in.mlir: error: unreadable portable"),
    "dynamic_shape": (IDENTITY.replace("4", "?"), "tensor<?xf32>: shapes must be static"),
    "unknown_op": ('func.func @main() { "my.op"() : () -> ()\n return }', "cannot import 'my.op'"),
    "recursion": ("func.func @main() { call @main() : () -> ()\n return }", "recursive function"),
    "declaration": (
        "func.func private @f()\nfunc.func @main() { call @f() : () -> ()\n return }",
        "in.mlir:2:21: error: cannot import a call of @f",
    ),
    "dependent_scatter": (DEPENDENT_SCATTER, "in.mlir:3:10: error: cannot import 'stablehlo.scat"),
    "malformed_routine": (MALFORMED_ROUTINE, "in.mlir:2:8: error: cannot import 'lapack_spotrf_f"),
    "collective": (COLLECTIVE, "in.mlir:3:8: error: cannot import 'stablehlo.all_reduce'"),
}


@pytest.mark.parametrize(("source", "message"), SOURCES.values(), ids=SOURCES)
def test_source(source, message, capfd):
    with pytest.raises(Error, match=re.escape(message)):
        import_stablehlo(source, filename="in.mlir")
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"arg_layouts": []}, "got 0 layouts for the 1 arguments of @main"),
        ({"result_layouts": [None, None]}, "got 2 layouts for the 1 results of @main"),
        ({"arg_layouts": ["[x]"]}, "expected a #dtensor.layout<...> attribute, got '[x]'"),
        ({"mesh": "#dtensor.mesh<x = 2"}, "expected a #dtensor.mesh<...> attribute"),
        ({"donated": [1]}, "cannot donate argument 1"),
    ],
)
def test_options(options, message):
    with pytest.raises(Error, match=re.escape(message)):
        import_stablehlo(IDENTITY, **options)
