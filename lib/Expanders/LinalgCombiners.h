//===- LinalgCombiners.h - Reductions that no collective does -------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_EXPANDERS_LINALGCOMBINERS_H
#define DTENSOR_LIB_EXPANDERS_LINALGCOMBINERS_H

#include "dtensor/Expanders/RuleExpander.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::dtensor {

/// Whether `op` is marked `dtensor.associative`, and does nothing but reduce
/// each input into an init with its body.
bool isAssociativeReduction(linalg::LinalgOp op);

/// Each device reduces its block, gathers the others' results, and reduces
/// those in order from the init.
SmallVector<Value> createExchangedReduction(linalg::LinalgOp op,
                                            LocalOp &local);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_EXPANDERS_LINALGCOMBINERS_H
