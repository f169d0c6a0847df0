//===- Reducer.cpp - One way of reducing across devices -------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Reducer.h"

#include "dtensor/Dialect/DTensor/Reasons.h"
#include "dtensor/Utils/Batches.h"
#include "dtensor/Utils/Tensors.h"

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
  ReasonScope reason(builder,
                     "each device holds only a part of the value, which "
                     "sends least if it is reduced here");
  if (!split)
    return AllReduceOp::create(builder, loc, reduction, part, groups)
        .getResult(0);
  return ReduceScatterOp::create(builder, loc, reduction, part,
                                 groups.getMesh(), *split)
      .getResult(0);
}
