//===- Slack.cpp - Values that are off the critical path ------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Analysis/Slack.h"
#include "dtensor/Analysis/Time.h"

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::dtensor;

static bool holdsCode(Operation *op) {
  return op->getNumRegions() != 0 && !isa<linalg::LinalgOp>(op);
}

/// A value from outside `block` is there when it starts, but one that a loop
/// carries is made by the trip before.
static void addEarlyValues(Block &block, DenseSet<Value> &early) {
  if (isa<func::FuncOp>(block.getParentOp()))
    early.insert_range(block.getArguments());
  auto isEarly = [&](Value value) {
    return early.contains(value) || value.getParentBlock() != &block ||
           value.getType().isIndex();
  };
  for (Operation &op : block) {
    auto structured = dyn_cast<linalg::LinalgOp>(op);
    if (!holdsCode(&op) && llvm::all_of(op.getOperands(), isEarly) &&
        (!structured || structured.getNumReductionLoops() == 0))
      early.insert_range(op.getResults());
  }
}

/// The next trip of a loop waits for all that is yielded, but for a stack.
static void addLateValues(Block &block, DenseSet<Value> &late) {
  DenseSet<Operation *> unhurried;
  for (Operation &op : llvm::reverse(block)) {
    bool areAllLate = !op.hasTrait<OpTrait::IsTerminator>();
    for (Value result : op.getResults()) {
      bool isLate = llvm::all_of(result.getUsers(), [&](Operation *user) {
        return unhurried.contains(user) || isa<func::ReturnOp>(user) ||
               (isa<tensor::InsertSliceOp>(op) && user == &block.back());
      });
      if (isLate)
        late.insert(result);
      areAllLate &= isLate;
    }
    if (areAllLate && !holdsCode(&op) && getMatrixFlops(&op) == 0)
      unhurried.insert(&op);
  }
}

DenseSet<Value> dtensor::findSlackValues(func::FuncOp function) {
  DenseSet<Value> early, late;
  function.walk([&](Block *block) {
    if (!holdsCode(block->getParentOp()))
      return;
    addEarlyValues(*block, early);
    addLateValues(*block, late);
  });
  early.insert_range(late);
  return early;
}
