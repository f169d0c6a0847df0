//===- Pairs.h - Tables of senders and receivers --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_DIALECT_DTENSOR_PAIRS_H
#define DTENSOR_LIB_DIALECT_DTENSOR_PAIRS_H

#include "mlir/IR/OpImplementation.h"

namespace mlir::dtensor {

/// Checks that each of `pairs` holds a sender and a receiver in range, and that
/// none is repeated.
LogicalResult verifyPairs(Operation *op, ArrayAttr pairs, int64_t numSenders,
                          int64_t numReceivers);

/// The directive `custom<Transfers>`.
ParseResult parseTransfers(OpAsmParser &parser, ArrayAttr &pairs);
void printTransfers(OpAsmPrinter &printer, Operation *, ArrayAttr pairs);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_DIALECT_DTENSOR_PAIRS_H
