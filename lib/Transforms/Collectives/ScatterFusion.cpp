//===- ScatterFusion.cpp - Reducing only a device's own block -------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "ScatterFusion.h"

#include "dtensor/Support/RingModel.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Tensors.h"

using namespace mlir;
using namespace mlir::dtensor;

ScatterFusion::ScatterFusion(AllReduceOp op, RankedTensorType type,
                             const Sharding &split)
    : reduction(op.getReduction()),
      blockType(cast<RankedTensorType>(getLocalType(type, split))),
      refined(split), scatter(split.dims.size()), groups(op.getDeviceGroups()),
      rest(groups) {}

FailureOr<ScatterFusion> ScatterFusion::get(AllReduceOp op,
                                            RankedTensorType type,
                                            const Sharding &split) {
  ScatterFusion fusion(op, type, split);
  AxisList reduced = fusion.groups.getAxes().value_or(AxisList());
  for (auto [axes, scattered] :
       llvm::zip_equal(fusion.refined.dims, fusion.scatter.dims)) {
    axes = refineAxes(axes, reduced);
    for (Axis axis : axes) {
      if (fusion.groups.agreeAlong(axis))
        continue;
      std::optional<AxisList> left = subtractAxes(reduced, axis);
      if (!left)
        return failure();
      reduced = std::move(*left);
      appendAxes(scattered, axis);
      fusion.rest = DeviceGroups(op.getMesh(), reduced);
    }
  }
  return fusion;
}

double ScatterFusion::getBytesSent() const {
  double block = getTensorBytes(blockType);
  return block * static_cast<double>(getNumShards(scatter.getSplitAxes()) - 1) +
         ring::allReduce(block, rest.getGroupSize());
}

/// Keeps the blocks of the devices that differ from this one only along reduced
/// axes. They are one run of a dim if it divides and those axes are minor; else
/// the dim is first seen as a digit for each axis, and a block.
Value ScatterFusion::sliceLocally(OpBuilder &builder, Location loc,
                                  Value input) const {
  Shape padded, digits, kept;
  Sharding local;
  for (auto [size, block, axes, scattered] :
       llvm::zip_equal(getTensorType(input).getShape(), blockType.getShape(),
                       refined.dims, scatter.dims)) {
    auto isLocal = [&](Axis axis) { return groups.agreeAlong(axis); };
    ArrayRef<Axis> major = ArrayRef(axes).take_while(isLocal);
    bool isOneRun =
        major.size() == axes.size() ||
        (llvm::none_of(ArrayRef(axes).drop_front(major.size()), isLocal) &&
         (major.empty() || size == block * getNumShards(axes)));
    if (isOneRun) {
      padded.push_back(size);
      digits.push_back(size);
      appendAxes(local.dims.emplace_back(), major);
      kept.push_back(getBlockSize(size, getNumShards(major)));
      continue;
    }
    padded.push_back(block * getNumShards(axes));
    for (Axis axis : axes) {
      digits.push_back(axis.size);
      local.dims.push_back(isLocal(axis) ? AxisList{axis} : AxisList());
    }
    digits.push_back(block);
    local.dims.emplace_back();
    kept.push_back(block * getNumShards(scattered));
  }
  if (local.getSplitAxes().empty())
    return input;
  input = createReshape(builder, loc, createResize(builder, loc, input, padded),
                        digits);
  input = AllScatterOp::create(builder, loc, input, groups.getMesh(), local);
  return createReshape(builder, loc, input, kept);
}

Value ScatterFusion::create(OpBuilder &builder, Location loc,
                            Value input) const {
  // A mean divides once.
  bool dividesLast = reduction == Reduction::Mean && hasTwoSteps();
  Reduction step = dividesLast ? Reduction::Sum : reduction;
  Value value = sliceLocally(builder, loc, input);
  if (!scatter.getSplitAxes().empty())
    value = ReduceScatterOp::create(builder, loc, step, value, groups.getMesh(),
                                    scatter)
                .getResult(0);
  if (rest.getGroupSize() > 1)
    value = AllReduceOp::create(builder, loc, step, value, rest).getResult(0);
  return dividesLast
             ? createMeanOfSum(builder, loc, value, groups.getGroupSize())
             : value;
}
