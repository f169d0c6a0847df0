//===- Verifiers.h - Checks that several ops share ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_DIALECT_DTENSOR_VERIFIERS_H
#define DTENSOR_LIB_DIALECT_DTENSOR_VERIFIERS_H

#include "mlir/IR/Operation.h"

namespace mlir::dtensor {

/// Checks that each of `pairs` holds a sender and a receiver in range, and that
/// none is repeated.
LogicalResult verifyPairs(Operation *op, ArrayAttr pairs, int64_t numSenders,
                          int64_t numReceivers);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_DIALECT_DTENSOR_VERIFIERS_H
