//===- Uniformity.h - Values that devices agree on ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_ANALYSIS_UNIFORMITY_H
#define DTENSOR_ANALYSIS_UNIFORMITY_H

#include "dtensor/Dialect/DTensor/DeviceGroups.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::dtensor {

/// Proves that a value of a per-device function is the same on all the members
/// of a group. An argument is so only if its layout says it.
///
/// Answers are computed on demand and kept, so they do not outlive a change to
/// the function.
class Uniformity {
public:
  explicit Uniformity(func::FuncOp function) : function(function) {}

  bool isUniform(Value value, const DeviceGroups &groups);

private:
  const DenseSet<Value> &getVarying(const DeviceGroups &groups);

  func::FuncOp function;
  SmallVector<std::pair<DeviceGroups, DenseSet<Value>>, 0> cache;
};

} // namespace mlir::dtensor

#endif // DTENSOR_ANALYSIS_UNIFORMITY_H
