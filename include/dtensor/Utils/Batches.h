//===- Batches.h - Collectives of several operands ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_UTILS_BATCHES_H
#define DTENSOR_UTILS_BATCHES_H

#include "dtensor/Dialect/DTensor/DTensorOps.h"

#include "mlir/IR/PatternMatch.h"

namespace mlir::dtensor {

/// Whether `op` takes any number of operands, and gives a result for each.
inline bool isBatch(Operation *op) {
  return isa<AllReduceOp, AllGatherOp, ReduceScatterOp>(op);
}

/// The operand that the collective `result` is made from.
inline Value getInputOf(OpResult result) {
  return result.getOwner()->getOperand(result.getResultNumber());
}

/// The bytes that a device sends for one result of a batch.
double getBytesSent(OpResult result);

/// Builds one op that makes the equals of `results`, whose ops differ in
/// nothing but their operands.
Operation *createBatch(OpBuilder &builder, ArrayRef<OpResult> results);

/// Builds the collective that makes `result`, on another operand.
Value createLike(OpBuilder &builder, OpResult result, Value input, Type type);

/// Removes the results of a collective that have no user, and their operands.
void dropUnusedResults(RewriterBase &rewriter, Operation *op);

/// Erases the dead ops of `function`, and the dead parts of its batches.
void eraseUnused(Operation *function);

} // namespace mlir::dtensor

#endif // DTENSOR_UTILS_BATCHES_H
