//===- Uniformity.cpp - Values that devices agree on ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Analysis/Uniformity.h"

#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Dialect/DTensor/Functions.h"
#include "dtensor/Utils/Loops.h"
#include "dtensor/Utils/Structured.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::dtensor;

namespace {
/// Spreads "may differ within a group" forward from where it arises.
class VaryingValues {
public:
  VaryingValues(func::FuncOp function, const DeviceGroups &groups);

  DenseSet<Value> take() { return std::move(varying); }

private:
  bool isReplicated(LayoutAttr layout, Type type) const;
  bool equalizes(Operation *op) const;
  bool differentiates(Operation *op) const;

  void mark(Value value) {
    if (varying.insert(value).second)
      worklist.push_back(value);
  }
  void markResults(Operation *op);
  void markResultsAndArguments(Operation *op);
  void spread(OpOperand &use);

  const DeviceGroups &groups;
  DenseSet<Value> varying;
  SmallVector<Value> worklist;
};
} // namespace

bool VaryingValues::isReplicated(LayoutAttr attr, Type type) const {
  if (!attr || attr.getMesh() != groups.getMesh() || !attr.isClosed())
    return false;
  Layout layout = attr.resolve(getRank(type));
  return groups.agreeAlong(layout.getSplitAxes()) &&
         groups.agreeAlong(layout.partial);
}

/// Whether the members get one result, whatever their operands.
bool VaryingValues::equalizes(Operation *op) const {
  return isa<AllReduceOp, AllGatherOp, BroadcastOp>(op) &&
         cast<CollectiveOpInterface>(op).getDeviceGroups().contain(groups);
}

/// Whether the members may get different results from equal operands.
bool VaryingValues::differentiates(Operation *op) const {
  if (!isPerDeviceOp(op))
    return !op->hasTrait<OpTrait::HasRecursiveMemoryEffects>() &&
           !isa<linalg::LinalgOp>(op) && !hasNoEffects(op);
  using Axes = std::optional<AxisList>;
  Axes axes =
      TypeSwitch<Operation *, Axes>(op)
          .Case([](CoordinateOp op) {
            return resolveAxes(op.getMesh(), op.getAxes());
          })
          .Case([](AllScatterOp op) { return op.getSplit().getSplitAxes(); })
          .Case([](CollectiveOpInterface op) {
            return op.getDeviceGroups().getAxes();
          })
          .Default(std::nullopt);
  if (equalizes(op))
    return false;
  if (!axes || getOwnMesh(op) != groups.getMesh())
    return true;
  // A collective also brings in what other groups hold, which is the same for
  // all members only if the groups follow axes.
  return !groups.agreeAlong(*axes) ||
         (isa<CollectiveOpInterface>(op) && !groups.getAxes());
}

void VaryingValues::markResults(Operation *op) {
  for (Value result : op->getResults())
    mark(result);
}

void VaryingValues::markResultsAndArguments(Operation *op) {
  markResults(op);
  for (Region &region : op->getRegions())
    for (Block &block : region)
      for (Value argument : block.getArguments())
        mark(argument);
}

void VaryingValues::spread(OpOperand &use) {
  Operation *user = use.getOwner();
  if (isa<func::ReturnOp>(user) || equalizes(user))
    return;
  if (SmallVector<Value, 2> targets = getForwardedTo(use); !targets.empty()) {
    for (Value target : targets)
      mark(target);
    return;
  }
  if (auto structured = dyn_cast<linalg::LinalgOp>(user)) {
    if (structured.payloadUsesValueFromOperand(&use))
      mark(structured.getMatchingBlockArgument(&use));
    else if (isInit(structured, use) &&
             !structured.getMatchingIndexingMap(&use).isPermutation())
      markResults(user);
    return;
  }
  if (isa<linalg::YieldOp>(user))
    return markResults(user->getParentOp());
  // A condition or a bound that differs makes all that it controls differ.
  markResultsAndArguments(
      user->hasTrait<OpTrait::IsTerminator>() ? user->getParentOp() : user);
}

VaryingValues::VaryingValues(func::FuncOp function, const DeviceGroups &groups)
    : groups(groups) {
  for (BlockArgument argument : function.getArguments())
    if (!isReplicated(getArgLayout(function, argument.getArgNumber()),
                      argument.getType()))
      mark(argument);
  function.walk([&](Operation *op) {
    bool readsBuffers =
        llvm::any_of(op->getOperandTypes(), llvm::IsaPred<BaseMemRefType>);
    if (op != function && (readsBuffers || differentiates(op)))
      markResultsAndArguments(op);
  });
  while (!worklist.empty())
    for (OpOperand &use : worklist.pop_back_val().getUses())
      spread(use);
}

const DenseSet<Value> &Uniformity::getVarying(const DeviceGroups &groups) {
  for (auto &[known, varying] : cache)
    if (known == groups)
      return varying;
  return cache.emplace_back(groups, VaryingValues(function, groups).take())
      .second;
}

bool Uniformity::isUniform(Value value, const DeviceGroups &groups) {
  // Asking about one axis at a time lets a different op account for each.
  std::optional<AxisList> axes = groups.getAxes();
  if (!axes)
    return !getVarying(groups).contains(value);
  return llvm::none_of(*axes, [&](Axis axis) {
    return getVarying({groups.getMesh(), ArrayRef(axis)}).contains(value);
  });
}
