//===- Obstacles.h - What a reduction cannot move past --------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_TRANSFORMS_COLLECTIVES_OBSTACLES_H
#define DTENSOR_LIB_TRANSFORMS_COLLECTIVES_OBSTACLES_H

#include "Reducer.h"
#include "dtensor/Analysis/Uniformity.h"
#include "dtensor/Expanders/Linearity.h"

namespace mlir::dtensor {

/// Why a reduction cannot move past a use, as a clause for a remark. Empty if
/// it can.
using Obstacle = std::optional<StringRef>;

/// A reducer can move past an op that is linear in its result, on side
/// conditions that only a per-device program has: the op's parameters are the
/// same throughout the group, and it treats all scattered blocks alike.
class Obstacles {
public:
  Obstacles(const Reducer &reducer, Uniformity &uniformity,
            bool mayReorderFloats)
      : reducer(reducer), uniformity(uniformity),
        mayReorderFloats(mayReorderFloats) {}

  /// For an op on tensors that is not structured, or on the scalars in the body
  /// of one that is.
  Obstacle checkUse(OpOperand &use) const;

  /// For an operand of a structured op, which its body sees as a scalar.
  Obstacle checkEntry(linalg::LinalgOp op, OpOperand &use) const;

  /// For splitting a value of `type` into terms that are reduced apart.
  Obstacle checkRegrouping(Type type) const;

  /// Whether reductions pass from what the body of `op` yields to its result.
  bool passesToResult(linalg::LinalgOp op) const;

private:
  Obstacle checkParameters(Operation *op, const LinearSet &set) const;

  const Reducer &reducer;
  Uniformity &uniformity;
  bool mayReorderFloats;
};

/// The first set with `use` in which its op is linear under `reducer`.
std::optional<LinearSet> findLinearSet(OpOperand &use, const Reducer &reducer);

/// Whether `op` is one of `arith` or `complex`, on tensors or on scalars.
bool isArithmetic(Operation *op);

/// Whether the init `use` of `op` is read and written once for each element, as
/// opposed to being accumulated into.
bool isElementwiseInit(linalg::LinalgOp op, OpOperand &use);

/// In an op of one result that accumulates, the use of what is accumulated.
OpOperand &getAccumulatedTerm(linalg::LinalgOp op);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_TRANSFORMS_COLLECTIVES_OBSTACLES_H
