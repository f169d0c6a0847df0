//===- FreeValues.h - Values that any layout gives for free ---------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_ANALYSIS_FREEVALUES_H
#define DTENSOR_ANALYSIS_FREEVALUES_H

#include "dtensor/Dialect/DTensor/OpRule.h"

namespace mlir::dtensor {

/// Finds the tensors that a device can make in any layout with no
/// communication: constants, fills, iotas, and short elementwise chains of
/// those. They take no part in propagation, so that two users do not influence
/// each other through one, and expansion makes them again in each layout.
class FreeValues {
public:
  /// Records whether the result of `op` is free, and returns that. Ops must be
  /// visited after those that make their operands.
  bool visit(Operation *op, const OpRule &rule);

  /// Whether `op` evidently reads a tensor that is not free. Then there is no
  /// need to visit it, nor so to build its rule.
  bool rulesOut(Operation *op) const;

  bool contains(Value value) const { return depths.contains(value); }

private:
  /// The length of the longest chain of ops that makes each free value.
  DenseMap<Value, unsigned> depths;
};

} // namespace mlir::dtensor

#endif // DTENSOR_ANALYSIS_FREEVALUES_H
