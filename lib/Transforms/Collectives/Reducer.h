//===- Reducer.h - One way of reducing across devices ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_TRANSFORMS_COLLECTIVES_REDUCER_H
#define DTENSOR_LIB_TRANSFORMS_COLLECTIVES_REDUCER_H

#include "dtensor/Dialect/DTensor/DTensorOps.h"

#include "mlir/IR/Builders.h"

namespace mlir::dtensor {

/// What an all-reduce or a reduce-scatter does to an operand, its *part*.
/// Values with equal reducers can share one collective.
struct Reducer {
  /// The reducer that makes `value`, if any does.
  static std::optional<Reducer> of(Value value);

  bool scatters() const { return split.has_value(); }

  /// The reduction whose scalar op this one distributes over.
  Reduction getCombine() const {
    return reduction == Reduction::Mean ? Reduction::Sum : reduction;
  }

  /// The type of the part that reduces to `type`.
  RankedTensorType getPartType(Type type) const;

  Value create(OpBuilder &builder, Location loc, Value part) const;

  bool operator==(const Reducer &other) const {
    return reduction == other.reduction && groups == other.groups &&
           split == other.split && padding == other.padding;
  }

  Reduction reduction;
  DeviceGroups groups;
  /// For a reduce-scatter: its axes, and what it adds to each dim to make that
  /// divide.
  std::optional<Sharding> split;
  Shape padding;
};

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_TRANSFORMS_COLLECTIVES_REDUCER_H
