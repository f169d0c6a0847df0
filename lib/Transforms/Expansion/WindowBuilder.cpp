//===- WindowBuilder.cpp - Builds halo exchanges --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "WindowBuilder.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Dialect/DTensor/Reasons.h"
#include "dtensor/Planner/WindowPlanner.h"
#include "dtensor/Utils/Indices.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::dtensor;

/// On a placeholder, the number of its request.
static constexpr StringLiteral kRequestAttr = "window";

/// A shared exchange also sends the corners between its windows. It is worth a
/// few more bytes, as it takes fewer collectives and copies.
static constexpr double kSharingSlack = 1.01;

/// A window is tried against this many of the latest exchanges of its value.
static constexpr size_t kMaxCandidates = 32;

static Shape getWidths(const Windows &windows) {
  return llvm::map_to_vector<4>(
      windows, [](const Window &window) { return window.width; });
}

/// Every piece lands at its true place in a scratch tensor, whose margins catch
/// what is not needed.
static Value createStep(OpBuilder &builder, Location loc, MeshAttr mesh,
                        Value local, ArrayRef<Axis> axes, int64_t width,
                        const WindowPlan::Step &step) {
  Value coordinate = builder.createOrFold<CoordinateOp>(loc, mesh, axes);
  auto lookUp = [&](ArrayRef<int64_t> table, int64_t shift = 0) {
    auto shifted = llvm::map_to_vector(
        table, [&](int64_t entry) { return entry + shift; });
    return getAsOpFoldResult(createLookup(builder, loc, shifted, coordinate));
  };
  int64_t low = 0, high = width;
  for (const WindowPlan::Round &round : step.rounds) {
    low = std::min(low, *llvm::min_element(round.places));
    high = std::max(high, *llvm::max_element(round.places) + round.width);
  }
  auto sizes = tensor::getMixedSizes(builder, loc, local);
  sizes[step.dim] = builder.getIndexAttr(high - low);
  Value scratch = tensor::EmptyOp::create(
      builder, loc, sizes, getTensorType(local).getElementType());

  for (const WindowPlan::Round &round : step.rounds) {
    Value piece = createSliceAlong(builder, loc, local, step.dim,
                                   lookUp(round.cuts), round.width);
    if (!round.pairs.empty())
      piece = CollectivePermuteOp::create(builder, loc, piece, mesh, axes,
                                          round.pairs);
    scratch = createInsertAlong(builder, loc, piece, scratch, step.dim,
                                lookUp(round.places, -low));
  }
  return createSliceAlong(builder, loc, scratch, step.dim,
                          builder.getIndexAttr(-low), width);
}

Value dtensor::createWindows(OpBuilder &builder, Location loc, MeshAttr mesh,
                             Value local, const Sharding &held,
                             const Sharding &wanted, const Windows &windows) {
  RankedTensorType type = getTensorType(local);
  if (type.hasStaticShape() && type.getNumElements() == 0)
    return tensor::EmptyOp::create(builder, loc, getWidths(windows),
                                   type.getElementType());
  WindowPlan plan = planWindows(type.getShape(), held, windows);
  for (const WindowPlan::Step &step : plan.steps)
    local = createStep(builder, loc, mesh, local, wanted.dims[step.dim],
                       windows[step.dim].width, step);
  return local;
}

Value WindowBuilder::request(OpBuilder &builder, Location loc, Value local,
                             const Sharding &held, const Sharding &wanted,
                             const Windows &windows) {
  RankedTensorType type = getTensorType(local);
  double cost = planWindows(type.getShape(), held, windows).elementsSent;
  if (cost == 0)
    return createWindows(builder, loc, mesh, local, held, wanted, windows);
  auto op = UnrealizedConversionCastOp::create(
      builder, loc, type.clone(getWidths(windows)), local);
  op->setAttr(kRequestAttr, builder.getIndexAttr(requests.size()));
  requests.push_back({held, wanted, windows, cost});
  return op.getResult(0);
}

const WindowBuilder::Request *WindowBuilder::getRequest(Operation *op) const {
  auto index = op->getAttrOfType<IntegerAttr>(kRequestAttr);
  return index ? &requests[index.getInt()] : nullptr;
}

/// The elements that some device needs of `windows`. To plan the exchange for
/// two that lie far apart would visit every pair of devices.
static double getMostNeeded(const Windows &windows) {
  double elements = 1;
  for (const Window &window : windows) {
    int64_t most = window.isCyclic ? window.width : 0;
    for (int64_t start : window.starts)
      most = std::max(most, std::min(start + window.width, window.end) -
                                std::max(start, window.begin));
    elements *= static_cast<double>(most);
  }
  return elements;
}

bool WindowBuilder::tryJoin(Group &group, UnrealizedConversionCastOp op) const {
  const Request &request = *getRequest(op);
  if (request.held != group.hull.held || request.wanted != group.hull.wanted)
    return false;
  Windows hull;
  for (auto [own, other] :
       llvm::zip_equal(group.hull.windows, request.windows)) {
    std::optional<Window> both = own.getHull(other);
    if (!both)
      return false;
    hull.push_back(std::move(*both));
  }
  RankedTensorType type = getTensorType(op.getOperand(0));
  double most = kSharingSlack * (group.hull.cost + request.cost);
  if (type.hasStaticShape() &&
      getMostNeeded(hull) - static_cast<double>(type.getNumElements()) > most)
    return false;
  double cost = planWindows(type.getShape(), request.held, hull).elementsSent;
  if (cost > most)
    return false;
  group.hull.windows = std::move(hull);
  group.hull.cost = cost;
  group.members.push_back(op);
  return true;
}

/// The exchange stands just before its first user, and outside any loop that
/// the value does not vary in.
void WindowBuilder::build(const Group &group) const {
  Operation *first = group.members.front();
  Value local = first->getOperand(0);
  const Request &hull = group.hull;
  OpBuilder builder(local.getParentBlock()->findAncestorOpInBlock(*first));
  ReasonScope reason(builder,
                     "the op reads across the boundaries of the blocks");
  Value shared = createWindows(builder, first->getLoc(), mesh, local, hull.held,
                               hull.wanted, hull.windows);

  for (UnrealizedConversionCastOp op : group.members) {
    builder.setInsertionPoint(op);
    Value value = shared;
    for (auto [dim, own, outer] :
         llvm::enumerate(getRequest(op)->windows, hull.windows))
      value = createSliceAlong(
          builder, op.getLoc(), value, dim,
          builder.getIndexAttr(own.starts.front() - outer.starts.front()),
          own.width);
    op.getResult(0).replaceAllUsesWith(value);
    op.erase();
  }
}

void WindowBuilder::finish(Operation *root) {
  if (requests.empty())
    return;
  llvm::MapVector<Value, SmallVector<Group, 1>> groups;
  root->walk([&](UnrealizedConversionCastOp op) {
    const Request *request = getRequest(op);
    if (!request)
      return;
    SmallVector<Group, 1> &own = groups[op.getOperand(0)];
    if (llvm::none_of(MutableArrayRef(own).take_back(kMaxCandidates),
                      [&](Group &group) { return tryJoin(group, op); }))
      own.push_back({*request, {op}});
  });
  for (const auto &[local, own] : groups)
    for (const Group &group : own)
      build(group);
  eraseDeadOps(root);
}
