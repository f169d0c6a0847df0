//===- Reductions.h - Reductions as scalar ops ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_UTILS_REDUCTIONS_H
#define DTENSOR_UTILS_REDUCTIONS_H

#include "dtensor/Dialect/DTensor/DTensorAttrs.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::dtensor {

/// The scalar constant that leaves every value unchanged under `reduction`.
/// For a float sum that is -0.0, since -0.0 + 0.0 is 0.0.
Attribute getIdentity(Reduction reduction, Type elementType);

/// Whether the scalar constant `value` is the identity, or a zero of either
/// sign under a sum.
bool isIdentity(Reduction reduction, Attribute value, Type elementType);

/// The reduction that gives a value exactly when all the others are its
/// identity, if `elementType` has one.
std::optional<Reduction> getMaskingReduction(Type elementType);

/// Whether reducing a value with itself gives that value.
bool isIdempotent(Reduction reduction);

/// Whether `reduction` reads signless integers as unsigned.
inline bool isUnsigned(Reduction reduction) {
  return reduction == Reduction::UMin || reduction == Reduction::UMax;
}

/// Combines two scalars. A mean combines as a sum.
Value createCombine(OpBuilder &builder, Location loc, Reduction reduction,
                    Value lhs, Value rhs);

/// Turns a tensor that the devices along `axes` all hold into their parts of
/// it: one keeps the value, and the others hold the identity.
Value createPart(OpBuilder &builder, Location loc, Value whole, MeshAttr mesh,
                 ArrayRef<Axis> axes, Reduction reduction);

/// Turns a tensor of sums of `count` values each into their means.
Value createMeanOfSum(OpBuilder &builder, Location loc, Value sum,
                      int64_t count);

/// The reduction that the binary op `op` is a step of, if any.
std::optional<Reduction> matchCombine(Operation *op);

/// The op that `body` yields the result of, if that is a commutative one on its
/// two arguments.
Operation *matchCommutativeOp(Block &body);

/// As `matchCombine`, for an op that has `accumulator` as an operand. To
/// subtract from that is a step of a sum too.
std::optional<Reduction> matchStep(Operation *op, Value accumulator);

/// The reduction by which a region turns `accumulator` into `yielded`, if
/// that is the only use it makes of either.
std::optional<Reduction> matchAccumulation(Value accumulator, Value yielded);

/// Whether `op` adds to its one result the products of its two inputs, with at
/// most a numeric cast on each.
bool isSumOfProducts(linalg::LinalgOp op);

/// The multiplication in the body of such an op; null for any other.
Operation *getProduct(linalg::LinalgOp op);

inline bool isNarrowFloat(Type type) { return type.isBF16() || type.isF16(); }

/// Whether `op` computes its result `index` as a sum in a 16-bit float.
bool isNarrowSum(linalg::LinalgOp op, unsigned index);

/// Makes `op` hold such a sum in `f32`, and rounds it once afterwards. In a sum
/// of products, the products are not rounded either.
void widenSum(RewriterBase &rewriter, linalg::GenericOp op, unsigned index);

} // namespace mlir::dtensor

#endif // DTENSOR_UTILS_REDUCTIONS_H
