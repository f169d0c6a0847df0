//===- Linearity.h - The ops that a reduction can pass --------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_TRANSFORMS_COLLECTIVES_LINEARITY_H
#define DTENSOR_LIB_TRANSFORMS_COLLECTIVES_LINEARITY_H

#include "Reducer.h"
#include "dtensor/Analysis/Uniformity.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::dtensor {

/// Why a reduction cannot move past a use, as a clause for a remark. Empty if
/// it can.
using Obstacle = std::optional<StringRef>;

/// Decides whether an op gives the same when it runs on a reducer's parts, and
/// the reducer on its result. The op may work on tensors, or on the scalars in
/// the body of a structured op.
class Linearity {
public:
  Linearity(const Reducer &reducer, Uniformity &uniformity,
            bool mayReorderFloats)
      : reducer(reducer), uniformity(uniformity),
        mayReorderFloats(mayReorderFloats) {}

  /// For an op with no regions.
  Obstacle checkUse(OpOperand &use) const;

  /// For an operand of a structured op, which its body sees as a scalar.
  Obstacle checkEntry(linalg::LinalgOp op, OpOperand &use) const;

  /// For splitting a value of `type` into terms that are reduced apart.
  Obstacle checkRegrouping(Type type) const;

  /// Whether reductions pass from what the body of `op` yields to its result.
  bool passesToResult(linalg::LinalgOp op) const;

private:
  /// For the operands of the owner of `use` that stay as they are.
  Obstacle checkParameters(Operation *op, ValueRange parameters) const;

  const Reducer &reducer;
  Uniformity &uniformity;
  bool mayReorderFloats;
};

/// The operands of `op` that are its terms, if it adds, subtracts or selects
/// them in the sense of `reducer`. Such an op is linear in all of them at once,
/// where a product is linear in one factor at a time.
MutableArrayRef<OpOperand> getTerms(Operation *op, const Reducer &reducer);

/// Whether the init `use` of `op` is read and written once for each element, as
/// opposed to being accumulated into.
bool isElementwiseInit(linalg::LinalgOp op, OpOperand &use);

/// In an op of one result that accumulates, the use of what is accumulated.
OpOperand &getAccumulatedTerm(linalg::LinalgOp op);

/// The operand that `value` stands for, if it is an argument of the body of a
/// structured op; else `value`.
Value lookThroughBody(Value value);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_TRANSFORMS_COLLECTIVES_LINEARITY_H
