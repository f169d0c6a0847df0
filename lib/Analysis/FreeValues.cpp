//===- FreeValues.cpp - Values that any layout gives for free -------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Analysis/FreeValues.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Utils/Structured.h"

#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::dtensor;

/// Bounds the work that is repeated for each layout.
static constexpr unsigned kMaxDepth = 8;

/// Whether an op with `rule` can be split in any way along its result.
static bool splitsAnyWay(const OpRule &rule) {
  auto isPlain = [](const OpRule::Factor &factor) {
    return factor.kind == OpRule::FactorKind::Parallel &&
           !factor.needsEvenSplit;
  };
  auto isOneFactor = [](ArrayRef<unsigned> dim) { return dim.size() == 1; };
  return llvm::all_of(rule.factors, isPlain) &&
         llvm::all_of(rule.results.front().dims, isOneFactor);
}

static bool capturesTensor(Operation *op) {
  bool found = false;
  visitUsedValuesDefinedAbove(op->getRegions(), [&](OpOperand *use) {
    found |= getRank(use->get().getType()) != 0;
  });
  return found;
}

bool FreeValues::rulesOut(Operation *op) const {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  return isStructuredOrElementwise(op) &&
         llvm::any_of(op->getOpOperands(), [&](OpOperand &use) {
           return getRank(use.get().getType()) != 0 && !contains(use.get()) &&
                  (!structured || structured.payloadUsesValueFromOperand(&use));
         });
}

bool FreeValues::visit(Operation *op, const OpRule &rule) {
  if (op->getNumResults() != 1 || rule.results.front().dims.empty() ||
      isa<CollectiveOpInterface>(op))
    return false;

  unsigned depth = 0;
  for (auto [value, operand] :
       llvm::zip_equal(op->getOperands(), rule.operands)) {
    if (operand.dims.empty() || operand.role == OpRule::Role::Unread)
      continue;
    auto found = depths.find(value);
    if (found == depths.end() || found->second == kMaxDepth)
      return false;
    depth = std::max(depth, found->second + 1);
  }
  if (!op->hasTrait<OpTrait::ConstantLike>() &&
      (!splitsAnyWay(rule) || !isMemoryEffectFree(op) || capturesTensor(op)))
    return false;
  depths[op->getResult(0)] = depth;
  return true;
}
