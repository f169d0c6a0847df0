//===- PartialSums.cpp - The sum that a value is a term of ----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Analysis/PartialSums.h"
#include "dtensor/Analysis/Frequency.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Dialect/DTensor/SpmdExpander.h"
#include "dtensor/Utils/Loops.h"

using namespace mlir;
using namespace mlir::dtensor;

/// Bounds the search, which runs for each op that could make a partial sum.
static constexpr size_t kMaxTerms = 64;

/// The operands whose elements `op` adds up or passes on, one for one.
static SmallVector<Value, 2> getTerms(Operation *op) {
  if (isa<LayoutOp>(op))
    return op->getOperands();
  std::optional<OpRule> rule = findRule(op);
  if (!rule || rule->isHeavy || rule->linearSets.size() != 1)
    return {};
  auto count = [](Value value) {
    auto type = dyn_cast<RankedTensorType>(value.getType());
    return type && type.hasStaticShape() ? type.getNumElements() : -1;
  };
  SmallVector<Value, 2> terms;
  for (unsigned index : rule->linearSets.front())
    if (count(op->getOperand(index)) == count(op->getResult(0)))
      terms.push_back(op->getOperand(index));
  return terms;
}

EnclosingSum::EnclosingSum(OpResult term) {
  Block *block = term.getParentBlock();
  Value root = term;
  for (size_t step = 0; step < kMaxTerms && root.hasOneUse(); ++step) {
    Operation *user = *root.user_begin();
    if (user->getBlock() != block || !llvm::is_contained(getTerms(user), root))
      break;
    root = user->getResult(0);
  }

  SmallVector<Value> terms{root};
  for (size_t next = 0; next < std::min(terms.size(), kMaxTerms); ++next) {
    Value value = terms[next];
    if (value == term || value.getParentBlock() != block ||
        (value != root && !value.hasOneUse()))
      continue;
    if (auto result = dyn_cast<OpResult>(value)) {
      others.push_back(result);
      terms.append(getTerms(result.getOwner()));
    } else if (root.hasOneUse() &&
               llvm::is_contained(getForwardedTo(*root.use_begin()), value)) {
      trips =
          std::max(1.0, getRegionFrequency(block->getParent()).getExpected());
    }
  }
}
