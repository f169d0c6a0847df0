//===- Verifiers.h - Checks that several ops share ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_DIALECT_DTENSOR_VERIFIERS_H
#define DTENSOR_LIB_DIALECT_DTENSOR_VERIFIERS_H

#include "mlir/IR/Operation.h"
#include "llvm/ADT/BitVector.h"

namespace mlir::dtensor {

/// Marks `id` in `seen`, and complains if it is out of range or marked.
LogicalResult markOnce(Operation *op, llvm::BitVector &seen, int64_t id,
                       StringRef role);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_DIALECT_DTENSOR_VERIFIERS_H
