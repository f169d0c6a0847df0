//===- PartialSums.h - The sum that a value is a term of ------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_ANALYSIS_PARTIALSUMS_H
#define DTENSOR_ANALYSIS_PARTIALSUMS_H

#include "mlir/IR/Value.h"

namespace mlir::dtensor {

/// The largest sum, within one block of a global program, that nothing else
/// reads a part of. If one of its terms is partial, the passes on collectives
/// will reduce the sum in its place.
struct EnclosingSum {
  explicit EnclosingSum(OpResult term);

  /// The other values that go into it.
  SmallVector<OpResult> others;
  /// If a loop accumulates the sum, its expected trips.
  double trips = 1;
};

} // namespace mlir::dtensor

#endif // DTENSOR_ANALYSIS_PARTIALSUMS_H
