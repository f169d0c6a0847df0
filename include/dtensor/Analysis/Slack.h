//===- Slack.h - Values that are off the critical path --------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_ANALYSIS_SLACK_H
#define DTENSOR_ANALYSIS_SLACK_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::dtensor {

/// The values whose collectives are free to move, and so can be batched. Each
/// is ready before its block has reduced anything, as a weight is, or is needed
/// by no later matrix work, as a weight's gradient is.
DenseSet<Value> findSlackValues(func::FuncOp function);

} // namespace mlir::dtensor

#endif // DTENSOR_ANALYSIS_SLACK_H
