//===- Reducer.cpp - One way of reducing across devices -------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Reducer.h"

#include "Batches.h"
#include "dtensor/Dialect/DTensor/Reasons.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::dtensor;

std::optional<Reducer> Reducer::of(Value value) {
  if (auto op = value.getDefiningOp<AllReduceOp>())
    return Reducer{op.getReduction(), op.getDeviceGroups(), std::nullopt, {}};
  auto op = value.getDefiningOp<ReduceScatterOp>();
  if (!op || !getTensorType(value).hasStaticShape())
    return std::nullopt;

  auto result = cast<OpResult>(value);
  Sharding split = op.getSplit(result.getResultNumber());
  Shape padding;
  for (auto [block, whole, axes] : llvm::zip_equal(
           getTensorType(value).getShape(),
           getTensorType(getInputOf(result)).getShape(), split.dims))
    padding.push_back(block * getNumShards(axes) - whole);
  return Reducer{op.getReduction(), op.getDeviceGroups(), split, padding};
}

RankedTensorType Reducer::getPartType(Type type) const {
  auto tensor = cast<RankedTensorType>(type);
  if (!split)
    return tensor;
  Shape shape;
  for (auto [block, extra, axes] :
       llvm::zip_equal(tensor.getShape(), padding, split->dims))
    shape.push_back(block * getNumShards(axes) - extra);
  return tensor.clone(shape);
}

Value Reducer::create(OpBuilder &builder, Location loc, Value part) const {
  loc = addReason(loc, "each device holds only a part of the value, which "
                       "sends least if it is reduced here");
  if (!split)
    return AllReduceOp::create(builder, loc, reduction, part, groups)
        .getResult(0);
  return ReduceScatterOp::create(builder, loc, reduction, part,
                                 groups.getMesh(), *split)
      .getResult(0);
}

bool dtensor::dependsOnOrder(Reduction reduction, Type elementType) {
  return !isIdempotent(reduction) && isa<FloatType, ComplexType>(elementType);
}

bool dtensor::commutes(Operation *cast, Reduction reduction) {
  Type from = getElementTypeOrSelf(cast->getOperand(0));
  Type to = getElementTypeOrSelf(cast->getResult(0));
  if (!isDefinedOn(reduction, from) || !isDefinedOn(reduction, to))
    return false;

  // A float type with no infinity turns what is too large into NaN.
  auto real = dyn_cast<FloatType>(to);
  if (real && !APFloat::semanticsHasInf(real.getFloatSemantics()))
    return false;

  bool isSigned = reduction == Reduction::Min || reduction == Reduction::Max;
  bool isUnsigned =
      reduction == Reduction::UMin || reduction == Reduction::UMax;
  return TypeSwitch<Operation *, bool>(cast)
      .Case([&](arith::TruncIOp) {
        return reduction == Reduction::Sum || reduction == Reduction::Prod;
      })
      .Case([&](arith::TruncFOp op) {
        return isSigned && !op.getRoundingmodeAttr();
      })
      .Case<arith::ExtFOp, arith::SIToFPOp>([&](auto) { return isSigned; })
      .Case([&](arith::ExtSIOp) { return isSigned || isUnsigned; })
      .Case([&](arith::ExtUIOp) { return isUnsigned; })
      .Default(false);
}
