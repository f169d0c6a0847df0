//===- Example.td - An op from outside dtensor ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_EXAMPLES_EXTENSION_EXAMPLE_TD
#define DTENSOR_EXAMPLES_EXTENSION_EXAMPLE_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Example_Dialect : Dialect {
  let name = "example";
  let cppNamespace = "::example";
}

def SumSquaresOp : Op<Example_Dialect, "sum_squares", [Pure,
    PredOpTrait<"the result has an element for each row",
      CPred<"getInput().getType().getDimSize(0) == getType().getDimSize(0)">>]> {
  let summary = "Sums the squares of each row";
  let arguments = (ins ConfinedType<StaticShapeTensorOf<[F32]>,
                                    [HasAnyRankOfPred<[2]>], "matrix",
                                    "::mlir::RankedTensorType">:$input);
  let results = (outs ConfinedType<StaticShapeTensorOf<[F32]>,
                                   [HasAnyRankOfPred<[1]>], "vector",
                                   "::mlir::RankedTensorType">:$result);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
}

#endif // DTENSOR_EXAMPLES_EXTENSION_EXAMPLE_TD
