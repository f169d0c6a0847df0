//===- SharedSums.h - Reductions that cost less than they seem ------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_EXPANDERS_SHAREDSUMS_H
#define DTENSOR_LIB_EXPANDERS_SHAREDSUMS_H

#include "dtensor/Dialect/DTensor/SpmdExpander.h"

namespace mlir::dtensor {

/// The share of the cost of reducing the partial sum `result` that remains
/// after sum reordering: nothing if it is added to a contraction that is
/// reduced over the same axes, and one trip's share if a loop accumulates it.
double getReductionShare(Value result, const Layout &made,
                         ExpansionContext &context);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_EXPANDERS_SHAREDSUMS_H
