//===- Loops.h - Values that cross into and out of regions ----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_UTILS_LOOPS_H
#define DTENSOR_UTILS_LOOPS_H

#include "mlir/IR/Operation.h"

namespace mlir::dtensor {

/// Whether `op` is an `scf.for` or an `scf.while`.
bool isLoop(Operation *op);

/// Whether `op` is a loop, an `scf.if` or an `scf.index_switch`.
bool isLoopOrBranch(Operation *op);

/// The block arguments and results that the value of `use` may become, if it is
/// the start value of a loop, or is passed on by a terminator of `scf`'s loops
/// and branches.
SmallVector<Value, 2> getForwardedTo(OpOperand &use);

/// The values that a loop or a branch may pass on to `target`, one of its
/// results or block arguments. With no target, its bounds and conditions.
SmallVector<Value> getFlowSources(Operation *op, Value target = {});

/// The start value that the loop's `result` equals, because no trip changes it;
/// null if there is none.
Value findUnchangedStart(OpResult result);

/// Builds the equal of `op` with `resultTypes` before it, and moves the regions
/// there. The uses of the results stay with `op`.
Operation *rebuildWithResults(Operation *op, TypeRange resultTypes);

} // namespace mlir::dtensor

#endif // DTENSOR_UTILS_LOOPS_H
