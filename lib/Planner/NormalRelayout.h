//===- NormalRelayout.h - Relayouts that are the same problem -------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_PLANNER_NORMALRELAYOUT_H
#define DTENSOR_LIB_PLANNER_NORMALRELAYOUT_H

#include "dtensor/Planner/RelayoutPlanner.h"

namespace mlir::dtensor {

/// On a mesh of many axes, most relayouts differ only in the names of their
/// axes, and in the order and the sizes of their dims. Those have one normal
/// form, and so share a search:
///
///     [(a, c), b] to [a, (b, c)]    are both    [(0, 1), 2] to [0, (2, 1)]
///     [f, (e, d)] to [(f, d), e]
class NormalRelayout {
public:
  /// None if the relayout has few axes, if two are parts of one mesh axis, or
  /// if together they do not divide every dim.
  static std::optional<NormalRelayout>
  get(llvm::ArrayRef<int64_t> shape, const Sharding &from, const Sharding &to);

  /// Turns a plan of the normal form into one of the given relayout.
  RelayoutPlan restore(RelayoutPlan plan) const;

  Shape shape;
  Sharding from, to;

private:
  /// The given dim of each normal one, and likewise the given axis.
  llvm::SmallVector<unsigned> dims;
  AxisList axes;
  /// The elements of the given shape, for each one of the normal shape.
  double scale = 1;
};

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_PLANNER_NORMALRELAYOUT_H
