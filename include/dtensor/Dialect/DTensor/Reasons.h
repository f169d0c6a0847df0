//===- Reasons.h - Why a collective is there ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// A reason is part of an op's location, as that survives every rewrite.
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_DIALECT_DTENSOR_REASONS_H
#define DTENSOR_DIALECT_DTENSOR_REASONS_H

#include "dtensor/Dialect/DTensor/DTensorAttrs.h"

namespace mlir::dtensor {

struct Reason {
  /// The source of the op.
  Location loc;
  StringRef why;
  /// The layouts of the value before and after, if it is a relayout.
  LayoutAttr from, to;
};

Location addReason(Location loc, const Twine &why, LayoutAttr from = {},
                   LayoutAttr to = {});
/// `why` is empty if `loc` has no reason.
Reason getReason(Location loc);

/// The location of a collective that stands for several, with one of `locs` for
/// each operand; and the one for operand `index` of such an op, or of any
/// other.
Location getBatchLoc(ArrayRef<Location> locs);
Location getOperandLoc(Operation *op, unsigned index);

/// The bytes that the solver's lower bound lies below its plan for `function`.
void setSlack(Operation *function, std::optional<double> bytes);
std::optional<double> getSlack(Operation *function);

/// Leaves only the sources in the locations under `root`.
void removeReasons(Operation *root);

/// Like `[(x, y), _]`, and then ` partial sum[z]` if the value is.
std::string describe(LayoutAttr layout);

} // namespace mlir::dtensor

#endif // DTENSOR_DIALECT_DTENSOR_REASONS_H
