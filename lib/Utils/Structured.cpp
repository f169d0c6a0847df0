//===- Structured.cpp - Quick questions about structured ops --------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Utils/Structured.h"

using namespace mlir;

SmallVector<int64_t> dtensor::getLoopSizes(linalg::LinalgOp op) {
  SmallVector<int64_t> sizes(op.getNumLoops());
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  // Of the dims that a loop walks, the first has the last word.
  for (OpOperand &operand : llvm::reverse(op->getOpOperands())) {
    ArrayRef<AffineExpr> indices =
        maps[operand.getOperandNumber()].getResults();
    for (auto [index, size] : llvm::zip(llvm::reverse(indices),
                                        llvm::reverse(op.getShape(&operand))))
      if (auto loop = dyn_cast<AffineDimExpr>(index))
        sizes[loop.getPosition()] = size;
  }
  return sizes;
}

bool dtensor::hasNoEffects(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic ||
      llvm::any_of(op->getOperandTypes(), llvm::IsaPred<MemRefType>))
    return isMemoryEffectFree(op);
  return llvm::all_of(generic.getBody()->without_terminator(),
                      [](Operation &nested) { return hasNoEffects(&nested); });
}
