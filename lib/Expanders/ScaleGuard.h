//===- ScaleGuard.h - Scaling the parts of a sum safely -------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_EXPANDERS_SCALEGUARD_H
#define DTENSOR_LIB_EXPANDERS_SCALEGUARD_H

#include "dtensor/Expanders/RuleExpander.h"

namespace mlir::dtensor {

/// Builds `createLocal(local)`. If that scales the parts which `split` carries,
/// it does so only while that is safe. An infinity among the scales would turn
/// a part of zero, or parts of both signs, into NaN:
///
///     %result = scf.if any(isinf(%scale)) {
///       %whole = dtensor.all_reduce sum %part
///       %product = op(%whole, %scale)
///       scf.yield is_first_of_group ? %product : 0
///     } else {
///       scf.yield op(%part, %scale)
///     }
SmallVector<Value>
createGuarded(LocalOp &local, const OpSplit &split,
              function_ref<SmallVector<Value>(LocalOp &)> createLocal);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_EXPANDERS_SCALEGUARD_H
