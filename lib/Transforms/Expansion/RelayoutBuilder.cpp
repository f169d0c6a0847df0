//===- RelayoutBuilder.cpp - Relayouts as collectives ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "RelayoutBuilder.h"

#include "WindowBuilder.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Dialect/DTensor/Quantization.h"
#include "dtensor/Dialect/DTensor/Reasons.h"
#include "dtensor/Expanders/RuleExpander.h"
#include "dtensor/Support/Limits.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::dtensor;
using Kind = RelayoutStep::Kind;

/// The axes that `finer` has beyond `coarser` on each dim that it extends.
static Sharding getAddedAxes(const Sharding &coarser, const Sharding &finer) {
  Sharding added;
  for (auto [prefix, axes] : llvm::zip_equal(coarser.dims, finer.dims))
    added.dims.push_back(stripPrefix(axes, prefix).value_or(AxisList()));
  return added;
}

static int64_t getFirstSplitDim(const Sharding &sharding) {
  auto isSplit = [](const AxisList &axes) { return !axes.empty(); };
  return llvm::find_if(sharding.dims, isSplit) - sharding.dims.begin();
}

Value RelayoutBuilder::create(Location loc, function_ref<std::string()> why,
                              Value local, Type globalType, const Layout &from,
                              const Layout &to) {
  if (from == to)
    return local;
  if (auto type = cast<ShapedType>(globalType);
      type.hasStaticShape() && type.getNumElements() == 0)
    return tensor::EmptyOp::create(builder, loc, getLocalType(type, to),
                                   ValueRange());

  Reduction reduction = from.partial.empty() ? to.reduction : from.reduction;
  ArrayRef<int64_t> shape = cast<ShapedType>(globalType).getShape();
  // The planner takes no detour through a dim whose size it does not know.
  Shape known(shape);
  for (auto [dim, size] : llvm::enumerate(known))
    size = isQuantizedDim(globalType, dim) ? ShapedType::kDynamic : size;
  const Sharding *current = &from;
  for (const RelayoutStep &step : model.getPlan(known, from, to).steps) {
    std::optional<ReasonScope> reason;
    if (getStepCost(step.kind, shape, *current, step.result) != 0)
      reason.emplace(builder, why(),
                     LayoutAttr::get(mesh, {*current, reduction}),
                     LayoutAttr::get(mesh, {step.result, reduction}));
    local = createStep(loc, local, shape, *current, step, reduction);
    current = &step.result;
  }
  if (current->partial != to.partial)
    return createPart(builder, loc, local, mesh, to.partial, to.reduction);
  return local;
}

Value RelayoutBuilder::createStep(Location loc, Value local,
                                  ArrayRef<int64_t> shape, const Sharding &from,
                                  const RelayoutStep &step,
                                  Reduction reduction) {
  const Sharding &to = step.result;
  local =
      createReblock(loc, local, shape, from, getNestedShape(shape, from, to));

  // The collectives pad and trim a dim that is whole on one side by themselves.
  Shape resultShape = getNestedShape(shape, to, from);
  for (auto [dim, axes] : llvm::enumerate(to.dims))
    if (axes.empty())
      resultShape[dim] = shape[dim];
  Type type = getTensorType(local).clone(resultShape);
  Sharding added = getAddedAxes(from, to), removed = getAddedAxes(to, from);

  // A dynamic dim has no padding, so the new axes must divide it.
  for (auto [dim, axes] : llvm::enumerate(added.dims))
    if (ShapedType::isDynamic(shape[dim]) && !axes.empty())
      createBlockSize(builder, loc,
                      builder.createOrFold<tensor::DimOp>(loc, local, dim),
                      getNumShards(axes));

  switch (step.kind) {
  case Kind::Slice:
    local = builder.createOrFold<AllScatterOp>(loc, local, mesh, added);
    break;
  case Kind::Gather:
    local = AllGatherOp::create(builder, loc, type, local, mesh, removed)
                .getResult(0);
    break;
  case Kind::AllToAll:
    local =
        AllToAllOp::create(builder, loc, type, local, mesh,
                           getAxesAttr(mesh, added.getSplitAxes()),
                           getFirstSplitDim(added), getFirstSplitDim(removed));
    break;
  case Kind::Permute:
    local = createPermute(loc, local, from, to);
    break;
  case Kind::Reduce:
    local = AllReduceOp::create(
                builder, loc, reduction, local,
                DeviceGroups(mesh, *subtractAxes(from.partial, to.partial)))
                .getResult(0);
    break;
  case Kind::ReduceScatter:
    local = ReduceScatterOp::create(builder, loc, reduction, local, mesh, added)
                .getResult(0);
    break;
  case Kind::Unreduce:
    local = createPart(builder, loc, local, mesh,
                       *subtractAxes(to.partial, from.partial), reduction);
    break;
  }
  return createReblock(loc, local, shape, to, to.getLocalShape(shape));
}

LogicalResult RelayoutBuilder::verifyFewDevices(Location loc,
                                                ArrayRef<Axis> axes) {
  if (getNumShards(axes) <= limits::kListedDevices)
    return success();
  if (!std::exchange(isRefused, true))
    emitError(loc) << "a relayout would pass blocks round among "
                   << getNumShards(axes) << " devices, and the limit is "
                   << limits::kListedDevices;
  return failure();
}

Value RelayoutBuilder::createReblock(Location loc, Value local,
                                     ArrayRef<int64_t> shape,
                                     const Sharding &sharding,
                                     ArrayRef<int64_t> blockShape) {
  ArrayRef<int64_t> from = getTensorType(local).getShape();
  if (from == blockShape)
    return local;
  if (movesBoundaries(sharding, from, blockShape) &&
      failed(verifyFewDevices(loc, sharding.getSplitAxes())))
    return tensor::EmptyOp::create(builder, loc, blockShape,
                                   getElementTypeOrSelf(local));
  return createWindows(builder, loc, mesh, local, sharding, sharding,
                       getReblockWindows(shape, sharding, from, blockShape));
}

/// A device that already holds its new block keeps it. Each of the others gets
/// it from a device that holds it and has no use for it. The two agree along
/// whatever neither layout uses, since in a manual region that holds no copies.
Value RelayoutBuilder::createPermute(Location loc, Value local,
                                     const Sharding &from, const Sharding &to) {
  AxisList held = from.getSplitAxes(), wanted = to.getSplitAxes();
  appendAxes(held, from.partial);
  appendAxes(wanted, to.partial);
  AxisList used = held;
  used.append(wanted);
  AxisList axes = mesh.getAllAxes();
  llvm::erase_if(axes, [&](Axis axis) { return isIndependent(axis, used); });
  if (failed(verifyFewDevices(loc, axes)))
    return local;
  for (Axis axis : refineAxes(axes, used)) {
    if (isIndependent(axis, used)) {
      appendAxes(held, axis);
      appendAxes(wanted, axis);
    }
  }

  // Blocks and the coordinates that offer or need them.
  SmallVector<std::pair<int64_t, int64_t>> offers, needs;
  SmallVector<Transfer> transfers;
  for (int64_t coordinate : llvm::seq(getNumShards(axes))) {
    int64_t position = withCoordinate(axes, 0, coordinate);
    int64_t has = getCoordinate(held, position);
    int64_t wants = getCoordinate(wanted, position);
    if (has == wants) {
      transfers.emplace_back(coordinate, coordinate);
    } else {
      offers.emplace_back(has, coordinate);
      needs.emplace_back(wants, coordinate);
    }
  }
  llvm::sort(offers);
  llvm::sort(needs);
  for (auto [offer, need] : llvm::zip_equal(offers, needs))
    transfers.emplace_back(offer.second, need.second);
  llvm::sort(transfers);
  return CollectivePermuteOp::create(builder, loc, local, mesh, axes,
                                     transfers);
}
