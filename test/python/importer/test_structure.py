"""What the importer makes of StableHLO: ops, attributes, types and locations."""

import inspect
import io
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import AbstractMesh, AxisType, NamedSharding, PartitionSpec

from dtensor.importer import TensorType, import_stablehlo

from ..tools import opt

F32 = jax.ShapeDtypeStruct((4, 6), np.float32)
INDEX = jax.ShapeDtypeStruct((), np.int32)
IDS = jax.ShapeDtypeStruct((5,), np.int32)
NEGATE = """\
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = stablehlo.negate %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}
"""


def lower(fn, *args, **options):
    return jax.jit(fn, **options).trace(*args).lower(lowering_platforms=("cuda",)).compiler_ir()


def imported(fn, *args, **options):
    return import_stablehlo(lower(fn, *args, **options)).mlir


def line_with(text, fragment):
    (line,) = [line for line in text.splitlines() if fragment in line]
    return line


def region_of(text, op):
    """Returns the names of the ops in the region of the one `op` in `text`."""
    (region,) = re.findall(rf'"{op}"\(.*?\(\{{(.*?)\}}\)', text, re.DOTALL)
    return re.findall(r"\b(?:arith|dtensor|func|linalg|math|tensor)\.\w+", region)


def dims_of(text):
    found = re.findall(r"(\w+)_dims = array<i64(?:: ([-\d, ]+))?>", text)
    return {name: [int(dim) for dim in re.findall(r"-?\d+", dims)] for name, dims in found}


class TestSources:
    @pytest.mark.parametrize(
        "source",
        [
            NEGATE,
            NEGATE.encode(),
            "\ufeff" + NEGATE,
            NEGATE.replace("\n", "\r\n").encode("utf-8-sig"),
        ],
        ids=["text", "bytes", "bom", "bom_and_crlf"],
    )
    def test_text_is_located_in_its_file(self, source):
        text = import_stablehlo(source, filename="negate.mlir").mlir
        assert "arith.negf" in text
        assert 'loc("negate.mlir":2:8)' in text

    def test_bytecode_imports_like_its_module(self):
        module = lower(jnp.sin, F32)
        buffer = io.BytesIO()
        module.operation.write_bytecode(buffer)
        assert import_stablehlo(buffer.getvalue()) == import_stablehlo(module)

    def test_portable_artefact(self):
        exported = jax.export.export(jax.jit(lambda x: lax.top_k(lax.erf(x), 2)))(F32)
        program = import_stablehlo(exported.mlir_module_serialized)
        assert "dtensor.sort" in program.mlir
        assert [each.shape for each in program.result_types] == [(4, 2), (4, 2)]

    def test_the_callers_module_is_unchanged(self):
        module = lower(jnp.sort, F32)
        before = module.operation.get_asm(enable_debug_info=True)
        import_stablehlo(module, mesh="#dtensor.mesh<x = 2>")
        assert module.operation.get_asm(enable_debug_info=True) == before


class TestSignature:
    def test_signedness_moves_from_types_to_attributes(self):
        program = import_stablehlo(
            lower(lambda a, b: (a // 3, b), np.ones(2, np.uint8), np.ones((), jnp.bfloat16))
        )
        types = (TensorType((2,), np.dtype("uint8")), TensorType((), np.dtype(jnp.bfloat16)))
        assert program.arg_types == program.result_types == types
        assert program.mlir.count("tensor<2xi8> {dtensor.unsigned}") == 2
        assert "arith.divui" in program.mlir
        assert not re.search(r"ui8|unrealized", program.mlir)

    def test_donation_comes_from_the_module_and_from_the_caller(self):
        module = lower(lambda a, b, c: a + b + c, F32, F32, F32, donate_argnums=0)
        text = import_stablehlo(module, donated=[2]).mlir
        assert re.findall(r"%arg(\d): \S+ \{dtensor.donated\}", text) == ["0", "2"]
        assert not re.search(r"(jax|mhlo|tf)\.\w+ =", text)


class TestLocations:
    def test_an_op_inside_a_library_function_has_the_line_that_called_it(self):
        def fn(x):
            first = jnp.where(x > 0, x, 1.0)
            return jnp.where(first > 1, first, 2.0)

        text = imported(fn, F32)
        text = opt(text, "--mlir-print-debuginfo", "--mlir-print-local-scope")
        scoped = r'arith\.select .* loc\("jit\(fn\)/jit\(_where\)/select_n"\("\S*fn"\("(.*)":(\d+):'
        places = list(re.finditer(scoped, text))
        start = inspect.getsourcelines(fn)[1]
        assert [(place[1], int(place[2]) - start) for place in places] == [
            (__file__, 1),
            (__file__, 2),
        ]
        assert "callsite" not in text


class TestIndexing:
    def test_gather_of_rows(self):
        text = imported(lambda table, ids: table[ids], F32, IDS)
        assert dims_of(text) == {"table": [-1, 1], "index": [0], "indexed": [0]}

    def test_gather_moves_the_index_vector_last_and_widens_it(self):
        text = import_stablehlo("""
          func.func @main(%t: tensor<3x8x9xf32>, %i: tensor<2x5x3xui8>) -> tensor<5x4x3xf32> {
            %0 = "stablehlo.gather"(%t, %i) {slice_sizes = array<i64: 1, 4, 1>,
              dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [2],
                operand_batching_dims = [0], start_indices_batching_dims = [2],
                start_index_map = [2, 1], index_vector_dim = 0>
            } : (tensor<3x8x9xf32>, tensor<2x5x3xui8>) -> tensor<5x4x3xf32>
            return %0 : tensor<5x4x3xf32>
          }""").mlir
        assert dims_of(text) == {"table": [2, 1, -1], "index": [0, 2], "indexed": [2, 1]}
        assert "tensor<5x3x2xi32>) ->" in line_with(text, "dtensor.gather")
        assert "arith.extui" in text

    def test_scatter_has_a_scalar_region(self):
        text = imported(lambda table, ids: table.at[:, ids].add(1.0), F32, IDS)
        assert dims_of(text) == {"table": [0, -1], "index": [1], "indexed": [1]}
        assert region_of(text, "dtensor.scatter") == ["arith.addf", "dtensor.yield"]

    def test_scatter_into_two_tables_is_split(self):
        text = import_stablehlo("""
          !T = tensor<4xf32>
          !S = tensor<f32>
          func.func @main(%a: !T, %b: !T, %i: tensor<4xi32>) -> (!T, !T) {
            %0:2 = "stablehlo.scatter"(%a, %b, %i, %b, %a) ({
            ^bb0(%old0: !S, %old1: !S, %new0: !S, %new1: !S):
              %sum = stablehlo.add %old0, %new0 : !S
              stablehlo.return %sum, %new1 : !S, !S
            }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0],
                  scatter_dims_to_operand_dims = [0], index_vector_dim = 1>
            } : (!T, !T, tensor<4xi32>, !T, !T) -> (!T, !T)
            return %0#0, %0#1 : !T, !T
          }""").mlir
        operands = re.findall(r'"dtensor.scatter"\((%\w+), %\w+, (%\w+)\)', text)
        assert operands == [("%arg0", "%arg1"), ("%arg1", "%arg0")]
        assert text.count("arith.addf") == 1
        assert '"dtensor.yield"(%arg4)' in text

    def test_sort_has_a_scalar_region(self):
        text = imported(lambda ids: lax.sort((ids, -ids)), IDS)
        assert region_of(text, "dtensor.sort") == ["arith.cmpi", "dtensor.yield"]
        assert "{dimension = 0 : i64}" in text

    def test_concatenate_reads_no_captured_tensor(self):
        text = imported(lambda x: jnp.concatenate([x, x], 1), F32)
        assert "tensor.concat dim(1) %arg0, %arg0" in text

    def test_a_reducer_may_be_wider_than_its_input(self):
        text = import_stablehlo("""
          func.func @main(%x: tensor<4xui8>, %zero: tensor<ui8>) -> tensor<ui32> {
            %0 = "stablehlo.reduce"(%x, %zero) ({
            ^bb0(%a: tensor<ui32>, %b: tensor<ui32>):
              %sum = stablehlo.add %a, %b : tensor<ui32>
              stablehlo.return %sum : tensor<ui32>
            }) {dimensions = array<i64: 0>} : (tensor<4xui8>, tensor<ui8>) -> tensor<ui32>
            return %0 : tensor<ui32>
          }""").mlir
        assert re.findall(r"arith\.\w+", text) == ["arith.extui", "arith.extui", "arith.addi"]

    def test_explicit_axes_leave_no_layout_in_a_comparator(self):
        mesh = AbstractMesh((2,), ("x",), axis_types=(AxisType.Explicit,))
        rows = F32.update(sharding=NamedSharding(mesh, PartitionSpec("x")))
        with jax.sharding.use_abstract_mesh(mesh):
            text = imported(lambda x: jnp.sort(x * 2), rows)
        assert "dtensor.layout" not in region_of(text, "dtensor.sort")
        assert '"dtensor.layout"' in text

    def test_reducers_hold_no_tensors(self):
        text = imported(lambda x: x.argmax(1), F32)
        assert not re.search(r"tensor\.(extract|from_elements)", text)


class TestControlFlow:
    def test_scan_is_a_for_loop_that_carries_only_what_changes(self):
        text = imported(lambda xs: lax.scan(lambda c, x: (c + x, ()), xs[0], xs)[0], F32)
        loop = line_with(text, "scf.for")
        assert re.search(r"= %c0\w* to %c4\w* step %c1\w* .* -> \(tensor<6xf32>\)", loop)

    def test_a_traced_bound_is_still_counted(self):
        text = imported(lambda x, n: lax.fori_loop(0, n * 2, lambda i, y: y + i, x), F32, INDEX)
        assert "-> (tensor<4x6xf32>)" in line_with(text, "scf.for")

    @pytest.mark.parametrize(
        ("condition", "step"),
        [
            (lambda i, n: i < n, lambda i, n: (i + 1, n - 1)),
            (lambda i, n: i < n, lambda i, n: (i + -1, n)),
            (lambda i, n: i < n, lambda i, n: (i * 2, n)),
            (lambda i, n: i < n, lambda i, n: (i + 2, n)),
            (lambda i, n: i != n, lambda i, n: (i + 1, n)),
        ],
        ids=["moving_bound", "negative_step", "doubling", "may_wrap", "not_less_than"],
    )
    def test_other_loops_stay_while_loops(self, condition, step):
        def fn(*state):
            return lax.while_loop(lambda s: condition(*s), lambda s: step(*s), state)

        text = imported(fn, INDEX, INDEX)
        assert "scf.while" in text
        assert "scf.for" not in text

    def test_the_last_branch_is_the_default(self):
        text = imported(lambda i, x: lax.switch(i, [jnp.sin, jnp.cos, jnp.tanh], x), INDEX, F32)
        order = re.findall(r"case \d|default(?= \{)|math\.\w+", text)
        assert order == ["case 0", "math.sin", "case 1", "math.cos", "default", "math.tanh"]

    def test_any_index_but_zero_takes_the_second_of_two_branches(self):
        text = imported(lambda i, x: lax.switch(i, [jnp.sin, jnp.cos], x), INDEX, F32)
        order = re.findall(r"cmpi ne|scf\.if|math\.\w+", text)
        assert order == ["cmpi ne", "scf.if", "math.cos", "math.sin"]

    def test_if(self):
        text = import_stablehlo("""
          func.func @main(%p: tensor<i1>, %a: tensor<ui8>, %b: tensor<ui8>) -> tensor<ui8> {
            %0 = "stablehlo.if"(%p) ({ stablehlo.return %a : tensor<ui8> },
                                     { stablehlo.return %b : tensor<ui8> })
              : (tensor<i1>) -> tensor<ui8>
            return %0 : tensor<ui8>
          }""").mlir
        assert re.findall(r"scf.yield (%\w+) : tensor<i8>", text) == ["%arg1", "%arg2"]

    def test_a_barrier_is_the_identity(self):
        assert "return %arg0 :" in imported(lax.optimization_barrier, F32)
