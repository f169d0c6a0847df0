//===- Reducers.h - The regions of reductions -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_CONVERSION_LMHLOTONCCL_REDUCERS_H
#define DTENSOR_LIB_CONVERSION_LMHLOTONCCL_REDUCERS_H

#include "Staging.h"
#include "dtensor/Dialect/NCCL/NCCL.h"

namespace mlir::dtensor {

/// Rewrites each reducer under `root` that works on tensors, or with `mhlo`
/// ops, to `arith` and `complex` ops on signless scalars.
LogicalResult scalarizeReducers(Operation *root);

/// How NCCL performs a reduction.
struct NativeReduction {
  nccl::ReduceOp op;
  nccl::DataType type;
  /// How many values of `type` make an element.
  int64_t lanes = 1;
  /// How elements become such values, if they are not already.
  Codec codec = {};
};

/// The NCCL reduction that gives exactly what the region `computation` does.
std::optional<NativeReduction> matchNativeReduction(Region &computation);

/// Reduces `stack` along its first dim into `output`, in order, with the region
/// `computation`. If given, `count` says how many entries of the stack count.
void createLocalReduction(OpBuilder &builder, Location loc, Region &computation,
                          Value stack, Value output, Value count = {});

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_CONVERSION_LMHLOTONCCL_REDUCERS_H
