//===- Normalize.h - Forms that partition and compile well ----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_UTILS_NORMALIZE_H
#define DTENSOR_UTILS_NORMALIZE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::dtensor {

/// Rewrites ops into the equivalent forms whose rules keep the most dims split,
/// and that code generation knows.
void normalizeOps(func::FuncOp function);

} // namespace mlir::dtensor

#endif // DTENSOR_UTILS_NORMALIZE_H
