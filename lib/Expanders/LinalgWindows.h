//===- LinalgWindows.h - Convolutions, windows and reversals --------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_EXPANDERS_LINALGWINDOWS_H
#define DTENSOR_LIB_EXPANDERS_LINALGWINDOWS_H

#include "dtensor/Expanders/RuleExpander.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::dtensor {

/// The loop that can stay split although `op` reads an input at `index`, if
/// that is a linear function of the loops: the one that reaches furthest.
std::optional<unsigned> findSlidingLoop(linalg::LinalgOp op, AffineExpr index);

/// About how many trips' worth of the sliding `loop` a window reaches beyond
/// it.
int64_t getHalo(linalg::LinalgOp op, AffineExpr index, unsigned loop);

/// Gives `local` the windows that its share of the loops of `op` reads, and
/// returns the indexing maps that then apply.
SmallVector<AffineMap> readWindows(linalg::LinalgOp op, LocalOp &local);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_EXPANDERS_LINALGWINDOWS_H
