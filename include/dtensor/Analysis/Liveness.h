//===- Liveness.h - Which tensors take memory, and when -------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_ANALYSIS_LIVENESS_H
#define DTENSOR_ANALYSIS_LIVENESS_H

#include "dtensor/Planner/ArenaPlanner.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::dtensor {

/// When the ops under `root` start and end, counted in ops.
class Timeline {
public:
  explicit Timeline(Operation *root);

  int64_t getBegin(Operation *op) const { return spans.at(op).first; }
  int64_t getEnd(Operation *op) const { return spans.at(op).second; }

private:
  DenseMap<Operation *, std::pair<int64_t, int64_t>> spans;
};

/// The memory that a tensor is first stored in. Its views and its updates in
/// place share that.
struct LiveRange {
  Value value;
  Lifetime lifetime;
};

/// The live ranges of the temporaries of a per-device function, in the order in
/// which they start. Arguments and results are not among them.
///
///     %0 = matmul %a, %b                  a range from here ...
///     %1 = tensor.collapse_shape %0       a view of it
///     %2 = math.exp %1                    fused, so it has no range
///     %3 = linalg.reduce { addf } %2      ... to here, where %0 is really read
///     return %3                           written straight to the result
SmallVector<LiveRange, 0> findLiveRanges(func::FuncOp function);

} // namespace mlir::dtensor

#endif // DTENSOR_ANALYSIS_LIVENESS_H
