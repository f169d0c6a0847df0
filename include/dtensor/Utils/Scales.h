//===- Scales.h - Scaling the parts of a sum ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_UTILS_SCALES_H
#define DTENSOR_UTILS_SCALES_H

#include "mlir/IR/Builders.h"

namespace mlir::dtensor {

/// Returns the `terms` of a sum in a form that may be multiplied by `scale`, a
/// real number or a tensor of copies of one. Under an infinite scale, terms
/// that are zero or differ in sign sum to NaN where the whole gives an
/// infinity. Copies of the whole do not, and `createCopies` builds those:
///
///   %guarded = scf.if isinf(%scale) { all_reduce %part } else { %part }
SmallVector<Value>
createScaleGuard(OpBuilder &builder, Location loc, Value scale,
                 ValueRange terms,
                 function_ref<SmallVector<Value>(Location)> createCopies);

} // namespace mlir::dtensor

#endif // DTENSOR_UTILS_SCALES_H
