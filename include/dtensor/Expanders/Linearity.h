//===- Linearity.h - The operands in which an op is linear ----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// An op is *linear* in some operands, under a reduction, if it may run on each
// device's part of them and leave the reduction for later:
//
//   f(reduce(a), reduce(b), p) = reduce(f(a, b, p))
//
// An addition is linear in both its operands at once, and a product in one at
// a time. This is the only place that knows such facts about scalar ops, and
// the rule is the only place for any other op.
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_EXPANDERS_LINEARITY_H
#define DTENSOR_EXPANDERS_LINEARITY_H

#include "dtensor/Dialect/DTensor/OpRule.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::dtensor {

/// Some operands in which an op is linear all at once. The others are its
/// parameters, and must be the same on all the devices that hold a part.
struct LinearSet {
  bool contains(unsigned operand) const {
    return llvm::is_contained(operands, operand);
  }

  SmallVector<unsigned, 2> operands;
  /// Whether the op only copies or converts, in a way that changes no rounding.
  bool isExact = false;
  /// A parameter that may be infinite, or a zero divisor.
  std::optional<unsigned> riskyScale = std::nullopt;
  OpRule::Scaling scaling = OpRule::Scaling::Harmless;
};

/// Why a collective stands in the branch that such a scale would take.
inline constexpr StringLiteral kInfiniteScaleReason =
    "the parts of a sum cannot be scaled apart when the scale is infinite";

/// The sets in which `op` is linear under `reduction`. The op may work on
/// scalars, as in the body of a structured op; for any but an elementwise op,
/// the answer comes from its rule.
SmallVector<LinearSet, 2> getLinearSets(Operation *op, Reduction reduction);

/// Gives the rule of an elementwise op on tensors its linear sets.
void addElementwiseSets(OpRule &rule, Operation *op);

/// Gives the rule of a structured op the linear sets that its body has. The
/// roles of the operands must be known.
void addStructuredSets(OpRule &rule, linalg::LinalgOp op);

/// Whether converting with the `arith` op `cast` before `reduction` gives
/// exactly the same as converting after it.
bool commutes(Operation *cast, Reduction reduction);

/// Whether the order in which `reduction` takes elements can change its result.
bool dependsOnOrder(Reduction reduction, Type elementType);

/// Whether the integer op `op` promises not to overflow, as a part may where
/// the whole does not.
bool mayNotOverflow(Operation *op);

/// The operand that `value` stands for, if it is an argument of the body of a
/// structured op; else `value`.
Value lookThroughBody(Value value);

} // namespace mlir::dtensor

#endif // DTENSOR_EXPANDERS_LINEARITY_H
