//===- Reducers.h - Reduction regions and NCCL ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_CONVERSION_LMHLOTONCCL_REDUCERS_H
#define DTENSOR_LIB_CONVERSION_LMHLOTONCCL_REDUCERS_H

#include "dtensor/Dialect/NCCL/NCCL.h"

namespace mlir::dtensor {

/// How NCCL performs a reduction.
struct NativeReduction {
  nccl::ReduceOp op;
  nccl::DataType type;
  /// How many values of `type` make an element.
  int64_t lanes = 1;
};

/// The NCCL reduction that gives exactly what the region `computation` does.
std::optional<NativeReduction> matchNativeReduction(Region &computation);

/// Reduces `stack` along its first dim into `output`, in order, with the region
/// `computation`.
void createLocalReduction(OpBuilder &builder, Location loc, Region &computation,
                          Value stack, Value output);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_CONVERSION_LMHLOTONCCL_REDUCERS_H
