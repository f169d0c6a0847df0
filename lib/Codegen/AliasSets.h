//===- AliasSets.h - Keeping the analysis of buffers linear ---------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_CODEGEN_ALIASSETS_H
#define DTENSOR_LIB_CODEGEN_ALIASSETS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::dtensor {

/// One-Shot Bufferize takes time quadratic or cubic in the number of tensors
/// that may share a buffer, or that cross one region. This bounds both in
/// `function`, whose result must then go through `pinRegionBuffers`.
void limitAliasSets(func::FuncOp function);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_CODEGEN_ALIASSETS_H
