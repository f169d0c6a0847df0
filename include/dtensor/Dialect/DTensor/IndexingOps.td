//===- IndexingOps.td - Data-dependent indexing ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_DIALECT_DTENSOR_INDEXINGOPS_TD
#define DTENSOR_DIALECT_DTENSOR_INDEXINGOPS_TD

include "dtensor/Dialect/DTensor/DTensorBase.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"

// Upstream can spell these ops only as loops, or as bodies that read captured
// tensors. Both hide which dims can stay split.

def DTensor_IndexTensor
    : StaticShapeTensorOf<[AnySignlessIntegerOrIndex]>;

defvar DTensor_IndexingAttrs = (ins DenseI64ArrayAttr:$table_dims,
                                    DenseI64ArrayAttr:$index_dims,
                                    DenseI64ArrayAttr:$indexed_dims);

def DTensor_GatherOp : DTensor_Op<"gather", [
    Pure, AllElementTypesMatch<["table", "result"]>]> {
  let summary = "reads slices of a table at given starts";
  let description = [{
    The last dim of `indices` holds a vector of signed starts, one for each of
    the table's `indexed_dims`. `index_dims` gives the result dim that walks each
    other dim of `indices`. `table_dims` gives the result dim that walks each dim
    of the table, or -1 where a single element is taken. A result dim in both
    lists is a batch dim. A start is clamped so that its slice fits the table.

    ```mlir
    // rows[i, j] = table[ids[i, 0], j]
    %rows = dtensor.gather %table[%ids] table_dims = [-1, 1] index_dims = [0] indexed_dims = [0]
        : (tensor<100x8xf32>, tensor<4x1xi32>) -> tensor<4x8xf32>
    ```

    Constraints:
    - Each list has one entry for each dim that it describes, and no repeats.
    - Every result dim walks `indices`, with the same size, or the table.
    - A slice fits the table, and a batch dim spans it and is not indexed.
  }];
  let arguments = !con((ins AnyStaticShapeTensor:$table,
                            DTensor_IndexTensor:$indices),
                       DTensor_IndexingAttrs);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = [{
    $table `[` $indices `]` `table_dims` `=` $table_dims
    `index_dims` `=` $index_dims `indexed_dims` `=` $indexed_dims attr-dict
    `:` functional-type(operands, results)
  }];
}

def DTensor_ScatterOp : DTensor_Op<"scatter", [
    RecursiveMemoryEffects, AllTypesMatch<["table", "result"]>,
    AllElementTypesMatch<["table", "updates"]>]> {
  let summary = "combines slices into a table at given starts";
  let description = [{
    The inverse of `dtensor.gather`, with `updates` in the place of its result.
    The region takes an element of the table and an update, and yields the new
    element. A slice that does not fit the table is dropped whole.

    ```mlir
    %new = dtensor.scatter %rows into %table[%ids] table_dims = [-1, 1] index_dims = [0] indexed_dims = [0] {
    ^bb0(%old: f32, %update: f32):
      %sum = arith.addf %old, %update : f32
      dtensor.yield %sum : f32
    } : (tensor<100x8xf32>, tensor<4x1xi32>, tensor<4x8xf32>) -> tensor<100x8xf32>
    ```

    Constraints:
    - Those of `dtensor.gather`.
    - The region takes two elements and yields one.
  }];
  let arguments = !con((ins AnyStaticShapeTensor:$table,
                            DTensor_IndexTensor:$indices,
                            AnyStaticShapeTensor:$updates),
                       DTensor_IndexingAttrs);
  let results = (outs AnyStaticShapeTensor:$result);
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = [{
    $updates `into` $table `[` $indices `]` `table_dims` `=` $table_dims
    `index_dims` `=` $index_dims `indexed_dims` `=` $indexed_dims
    attr-dict-with-keyword $combiner `:` functional-type(operands, results)
  }];
}

def DTensor_SortOp : DTensor_Op<"sort", [
    RecursiveMemoryEffects, SameOperandsShape]> {
  let summary = "sorts tensors together along a dim";
  let description = [{
    The region takes two elements of each operand in turn, and yields whether
    the first goes before the second. The sort is stable. With result types that
    are shorter along the dim, after `->`, it gives only the first elements.

    ```mlir
    %sorted = dtensor.sort %keys along 0 {
    ^bb0(%a: i32, %b: i32):
      %less = arith.cmpi slt, %a, %b : i32
      dtensor.yield %less : i1
    } : tensor<8xi32>
    ```

    Constraints:
    - The operands have one shape, and `dimension` is one of its dims.
    - Each result is like its operand, but all may be equally shorter on that dim.
    - The region takes two elements of each operand and yields an `i1`.
  }];
  let arguments = (ins Variadic<AnyStaticShapeTensor>:$inputs,
                       I64Attr:$dimension);
  let results = (outs Variadic<AnyStaticShapeTensor>:$results);
  let regions = (region SizedRegion<1>:$comparator);
  let assemblyFormat = [{
    $inputs `along` $dimension attr-dict-with-keyword $comparator
    `:` type($inputs) `` custom<ResultTypes>(ref(type($inputs)), type($results))
  }];
  let extraClassDeclaration = [{
    /// The number of elements that the results keep along the dim.
    int64_t getLimit() {
      return cast<ShapedType>(getType(0)).getDimSize(getDimension());
    }
  }];
}

def DTensor_ScanOp : DTensor_Op<"scan", [
    RecursiveMemoryEffects, AllTypesMatch<["input", "result"]>,
    TypesMatchWith<"the identity is an element", "input", "identity",
                   "::llvm::cast<::mlir::ShapedType>($_self).getElementType()">]> {
  let summary = "gives the running reductions along a dim";
  let description = [{
    Each element of the result combines the input's elements up to and including
    its own, or with `reverse` from the end down to it. The region takes the
    running value and an element. It must be associative, and leave a value
    unchanged when it combines it with `identity`.

    ```mlir
    %sums = dtensor.scan %x, %zero along 1 {
    ^bb0(%sum: f32, %element: f32):
      %next = arith.addf %sum, %element : f32
      dtensor.yield %next : f32
    } : tensor<4x8xf32>
    ```

    Constraints:
    - `dimension` is a dim of the input.
    - The region takes two elements and yields one.
  }];
  let arguments = (ins AnyStaticShapeTensor:$input, AnyType:$identity,
                       I64Attr:$dimension, UnitAttr:$reverse);
  let results = (outs AnyStaticShapeTensor:$result);
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = [{
    $input `,` $identity `along` $dimension (`reverse` $reverse^)?
    attr-dict-with-keyword $combiner `:` type($input)
  }];
}

def DTensor_YieldOp : DTensor_Op<"yield", [
    Pure, Terminator, ParentOneOf<["ScanOp", "ScatterOp", "SortOp"]>]> {
  let summary = "ends the region of a scan, a scatter or a sort";
  let description = [{
    Gives the combined element of a scan or a scatter, or the `i1` with which a
    sort compares.

    ```mlir
    dtensor.yield %sum : f32
    ```
  }];
  let arguments = (ins AnyType:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
  let hasVerifier = 0;
}

#endif // DTENSOR_DIALECT_DTENSOR_INDEXINGOPS_TD
