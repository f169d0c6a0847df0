//===- Loops.cpp - Values that cross into and out of regions --------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Utils/Loops.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::dtensor;

bool dtensor::isLoop(Operation *op) {
  return isa<scf::ForOp, scf::WhileOp>(op);
}

bool dtensor::isLoopOrBranch(Operation *op) {
  return isLoop(op) || isa<scf::IfOp, scf::IndexSwitchOp>(op);
}

SmallVector<Value, 2> dtensor::getForwardedTo(OpOperand &use) {
  Operation *user = use.getOwner();
  unsigned slot = use.getOperandNumber();
  if (auto loop = dyn_cast<scf::ForOp>(user)) {
    if (slot < loop.getNumControlOperands())
      return {};
    return {loop.getTiedLoopRegionIterArg(&use), loop.getTiedLoopResult(&use)};
  }
  if (auto loop = dyn_cast<scf::WhileOp>(user))
    return {loop.getBeforeArguments()[slot]};

  Operation *parent = user->getParentOp();
  if (isa<scf::ConditionOp>(user) && slot != 0)
    return {cast<scf::WhileOp>(parent).getAfterArguments()[slot - 1],
            parent->getResult(slot - 1)};
  if (!isa<scf::YieldOp>(user))
    return {};
  if (auto loop = dyn_cast<scf::ForOp>(parent))
    return {loop.getRegionIterArgs()[slot], loop.getResult(slot)};
  if (auto loop = dyn_cast<scf::WhileOp>(parent))
    return {loop.getBeforeArguments()[slot]};
  if (isa<scf::IfOp, scf::IndexSwitchOp>(parent))
    return {parent->getResult(slot)};
  return {};
}

SmallVector<Value> dtensor::getFlowSources(Operation *op, Value target) {
  SmallVector<Value> sources;
  auto collect = [&](Operation *user) {
    for (OpOperand &use : user->getOpOperands()) {
      SmallVector<Value, 2> targets = getForwardedTo(use);
      if (target ? llvm::is_contained(targets, target) : targets.empty())
        sources.push_back(use.get());
    }
  };
  collect(op);
  for (Region &region : op->getRegions())
    for (Block &block : region)
      collect(block.getTerminator());
  return sources;
}

Value dtensor::findUnchangedStart(OpResult result) {
  unsigned slot = result.getResultNumber();
  if (auto loop = dyn_cast<scf::ForOp>(result.getOwner()))
    return loop.getYieldedValues()[slot] == loop.getRegionIterArgs()[slot]
               ? loop.getInitArgs()[slot]
               : Value();
  auto loop = cast<scf::WhileOp>(result.getOwner());
  auto start = dyn_cast<BlockArgument>(loop.getConditionOp().getArgs()[slot]);
  if (!start || start.getOwner() != loop.getBeforeBody() ||
      loop.getYieldedValues()[start.getArgNumber()] !=
          loop.getAfterArguments()[slot])
    return {};
  return loop.getInits()[start.getArgNumber()];
}

Operation *dtensor::rebuildWithResults(Operation *op, TypeRange resultTypes) {
  Operation *rebuilt = Operation::create(
      op->getLoc(), op->getName(), resultTypes, op->getOperands(),
      op->getDiscardableAttrDictionary(), op->getPropertiesStorage(),
      op->getSuccessors(), op->getNumRegions());
  for (auto [to, from] :
       llvm::zip_equal(rebuilt->getRegions(), op->getRegions()))
    to.takeBody(from);
  return OpBuilder(op).insert(rebuilt);
}
