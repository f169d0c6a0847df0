//===- Indices.h - Building index arithmetic ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_UTILS_INDICES_H
#define DTENSOR_UTILS_INDICES_H

#include "mlir/IR/Builders.h"

namespace mlir::dtensor {

/// An index as a constant plus a multiple of each loop.
struct LinearIndex {
  static bool isLinear(AffineExpr index);
  LinearIndex(AffineExpr index, unsigned numLoops);

  /// The least and the greatest index, when the loops make `trips`.
  std::pair<int64_t, int64_t> getRange(ArrayRef<int64_t> trips) const;

  int64_t constant;
  SmallVector<int64_t> steps;
};

/// `index * scale + offset`.
Value createAffine(OpBuilder &builder, Location loc, Value index, int64_t scale,
                   int64_t offset = 0);

/// The signed `index`, clamped to `low` through `high`.
Value createClamp(OpBuilder &builder, Location loc, Value index, int64_t low,
                  int64_t high);

/// Whether `0 <= index < bound`.
Value createIsBelow(OpBuilder &builder, Location loc, Value index,
                    int64_t bound);

/// A signed integer as an index.
Value createToIndex(OpBuilder &builder, Location loc, Value integer);

/// `table[index]`.
Value createLookup(OpBuilder &builder, Location loc, ArrayRef<int64_t> table,
                   Value index);

} // namespace mlir::dtensor

#endif // DTENSOR_UTILS_INDICES_H
