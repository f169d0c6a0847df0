//===- Scales.cpp - Scaling the parts of a sum ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Utils/Scales.h"

#include "dtensor/Dialect/DTensor/Reasons.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::dtensor;

/// A collective between a number and its copies hides where they came from.
static Value createNumber(OpBuilder &builder, Location loc, Value scale) {
  if (isRepeated(scale))
    return createRepeatedScalar(builder, loc, scale);
  SmallVector<Value> origin(getTensorType(scale).getRank(),
                            arith::ConstantIndexOp::create(builder, loc, 0));
  return tensor::ExtractOp::create(builder, loc, scale, origin);
}

SmallVector<Value> dtensor::createScaleGuard(
    OpBuilder &builder, Location loc, Value scale, ValueRange terms,
    function_ref<SmallVector<Value>(Location)> createCopies) {
  auto type = dyn_cast<RankedTensorType>(scale.getType());
  if (type && llvm::is_contained(type.getShape(), 0))
    return terms;
  Location why = addReason(loc, "the parts of a sum cannot be scaled apart "
                                "when the scale is infinite");
  Value isInfinite =
      math::IsInfOp::create(builder, loc, createNumber(builder, loc, scale));
  return scf::IfOp::create(
             builder, loc, isInfinite,
             [&](OpBuilder &, Location) {
               scf::YieldOp::create(builder, loc, createCopies(why));
             },
             [&](OpBuilder &, Location) {
               scf::YieldOp::create(builder, loc, terms);
             })
      .getResults();
}
