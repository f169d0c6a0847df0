//===- Structured.h - Quick questions about structured ops ----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// Upstream answers these by way of new attributes and affine maps, each of
// which takes a lock and a lookup in the context. Analyses that visit every op
// ask here.
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_UTILS_STRUCTURED_H
#define DTENSOR_UTILS_STRUCTURED_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::dtensor {

/// Whether `op` is structured, or is an elementwise op that a back end will
/// make a structured op of.
inline bool isStructuredOrElementwise(Operation *op) {
  return op &&
         (isa<linalg::LinalgOp>(op) ||
          (op->hasTrait<OpTrait::Elementwise>() &&
           llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>)));
}

/// What `getNumDpsInputs` returns. An op on tensors has a result for each init.
inline unsigned getNumInputs(linalg::LinalgOp op) {
  return op->getNumResults() == 0 ? op.getNumDpsInputs()
                                  : op->getNumOperands() - op->getNumResults();
}

/// What `isDpsInit` returns.
inline bool isInit(linalg::LinalgOp op, OpOperand &use) {
  return use.getOperandNumber() >= getNumInputs(op);
}

/// What `getStaticLoopRanges` returns.
SmallVector<int64_t> getLoopSizes(linalg::LinalgOp op);

/// What `isMemoryEffectFree` returns, for any op.
bool hasNoEffects(Operation *op);

} // namespace mlir::dtensor

#endif // DTENSOR_UTILS_STRUCTURED_H
