//===- ScatterFusion.h - Reducing only a device's own block ---------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_TRANSFORMS_COLLECTIVES_SCATTERFUSION_H
#define DTENSOR_LIB_TRANSFORMS_COLLECTIVES_SCATTERFUSION_H

#include "dtensor/Dialect/DTensor/DTensorOps.h"

#include "mlir/IR/Builders.h"

namespace mlir::dtensor {

/// The steps that give each device its block of an all-reduce: a local slice
/// along the axes that are not reduced, a reduce-scatter along those that are,
/// and an all-reduce over what is left of the groups.
class ScatterFusion {
public:
  /// Fails if an axis of `split` is neither within the groups nor across them.
  static FailureOr<ScatterFusion> get(AllReduceOp op, RankedTensorType type,
                                      const Sharding &split);

  /// Whether the members of a group are reduced in two steps.
  bool hasTwoSteps() const {
    return !scatter.getSplitAxes().empty() && rest.getGroupSize() > 1;
  }

  double getBytesSent() const;

  Value create(OpBuilder &builder, Location loc, Value input) const;

private:
  ScatterFusion(AllReduceOp op, RankedTensorType type, const Sharding &split);

  Value sliceLocally(OpBuilder &builder, Location loc, Value input) const;

  Reduction reduction;
  RankedTensorType blockType;
  /// The split, with each axis cut into parts that are reduced or are not.
  Sharding refined;
  /// The parts that are reduced.
  Sharding scatter;
  DeviceGroups groups, rest;
};

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_TRANSFORMS_COLLECTIVES_SCATTERFUSION_H
