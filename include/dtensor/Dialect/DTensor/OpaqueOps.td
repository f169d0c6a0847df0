//===- OpaqueOps.td - Ops that are kernels of their own -------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_DIALECT_DTENSOR_OPAQUEOPS_TD
#define DTENSOR_DIALECT_DTENSOR_OPAQUEOPS_TD

include "dtensor/Dialect/DTensor/DTensorBase.td"

def DTensor_FactorListsAttr : TypedArrayAttrBase<DTensor_TableAttr,
    "the factors of each dim of each tensor">;

def DTensor_OpaqueOp : DTensor_Op<"opaque", [
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "carries an op that only XLA can run";
  let description = [{
    Stands for a StableHLO op that cannot be looked into, such as a custom call,
    and goes back to XLA as that op, on the device's blocks. Messages call it by
    its `callee`.

    | Attribute | Is |
    |---|---|
    | `op_name` | The name of the original op |
    | `op_attrs` | The text of its dictionary of attributes |
    | `op_type` | Its element types, with their signs. `none` stands for a token, which has no value here: ops with tokens keep their order. The results may be one tuple |
    | `factors` | The size of each factor of its rule. With no rule, it runs replicated |
    | `dims` | For each operand and then each result, the factors of each dim, major first |
    | `summed` | The factors whose parts add up, in the results that lack them |
    | `whole` | The factors that cannot be split. Nor can any other that a result lacks |
    | `effect` | It has a side effect, so it is neither dropped nor reordered |
    | `device` | Only the device at this position runs it, and broadcasts the results |
    | `layouts` | From expansion: the layout of each operand and result |

    A factor is split only evenly, so the op never sees padding. In a manual
    region `device` counts along the free axes.

    ```mlir
    %y = dtensor.opaque "normalize"(%x) {
      op_name = "stablehlo.custom_call", op_attrs = "{call_target_name = \"normalize\"}",
      op_type = (f32) -> f32, factors = array<i64: 8, 16>, whole = array<i64: 1>,
      dims = [[array<i64: 0>, array<i64: 1>], [array<i64: 0>, array<i64: 1>]]
    } : (tensor<8x16xf32>) -> tensor<8x16xf32>
    ```

    Constraints:
    - Apart from tokens, `op_type` has the element types of the op.
    - `factors` and `dims` come together, and not with `device`. The factors of
      a dim, if it has any, multiply to its size. None is twice in one tensor.
    - An op with a token has `effect`.
  }];
  let arguments = (ins
    StrAttr:$callee,
    Variadic<AnyStaticShapeTensor>:$inputs,
    StrAttr:$op_name,
    StrAttr:$op_attrs,
    TypeAttrOf<FunctionType>:$op_type,
    OptionalAttr<DenseI64ArrayAttr>:$factors,
    OptionalAttr<DTensor_FactorListsAttr>:$dims,
    OptionalAttr<DenseI64ArrayAttr>:$summed,
    OptionalAttr<DenseI64ArrayAttr>:$whole,
    UnitAttr:$effect,
    OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>:$device,
    OptionalAttr<DTensor_LayoutListAttr>:$layouts);
  let results = (outs Variadic<AnyStaticShapeTensor>:$results);
  let assemblyFormat = [{
    $callee `(` $inputs `)` attr-dict `:` functional-type($inputs, $results)
  }];
  let extraClassDeclaration = [{
    /// The tuple that the original op returns, if it does.
    TupleType getResultTuple();

    /// The results of `op_type`, or the members of that tuple.
    ArrayRef<Type> getOriginalResults();

    /// What `dtensor.batch`, `dtensor.triangular` and `dtensor.attention_flops`
    /// say. They are no properties, as stored bytecode has a fixed list of those.
    std::optional<ArrayRef<int64_t>> getBatch();
    std::optional<ArrayRef<int64_t>> getTriangular();
    std::optional<double> getAttentionFlops();
    void setAttentionFlops(double flops);
  }];
}

def DTensor_RaggedDotOp : DTensor_Op<"ragged_dot", [
    Pure, AllElementTypesMatch<["lhs", "rhs"]>]> {
  let summary = "multiplies groups of rows, whose sizes are data";
  let description = [{
    `sizes` cuts the rows of `lhs` into consecutive groups, from the first row.
    A group is cut short at the last row. The op has two forms.

    | `lhs` | `rhs` | Result | Meaning |
    |---|---|---|---|
    | `[m, k]` | `[g, k, n]` | `[m, n]` | Each group times its own matrix. Rows in no group give zeros |
    | `[m, k]` | `[m, n]` | `[g, k, n]` | For each group, its rows of `lhs`, transposed, times those of `rhs` |

    ```mlir
    %out = dtensor.ragged_dot %tokens, %experts, %sizes
        : (tensor<32x16xf32>, tensor<8x16x4xf32>, tensor<8xi32>) -> tensor<32x4xf32>
    ```

    Constraints:
    - The shapes are those of one of the forms, with `g` sizes, and none is empty.
    - The result has the element type of the operands, or a wider one of their
      kind. Integers are signed.
  }];
  let arguments = (ins
    StaticShapeTensorOf<[AnyFloat, AnySignlessInteger]>:$lhs,
    StaticShapeTensorOf<[AnyFloat, AnySignlessInteger]>:$rhs,
    StaticShapeTensorOf<[I32]>:$sizes);
  let results = (outs StaticShapeTensorOf<[AnyFloat, AnySignlessInteger]>:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs `,` $sizes attr-dict `:` functional-type(operands, results)
  }];
  let extraClassDeclaration = [{
    /// Whether it has the second form, which sums over the rows of a group.
    bool contractsRows() { return getType().getRank() == 3; }
  }];
}

#endif // DTENSOR_DIALECT_DTENSOR_OPAQUEOPS_TD
