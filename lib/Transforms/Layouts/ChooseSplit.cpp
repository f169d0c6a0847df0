//===- ChooseSplit.cpp - The split of one op, taken alone -----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "ChooseSplit.h"
#include "dtensor/Analysis/PartialSums.h"

using namespace mlir;
using namespace mlir::dtensor;

/// The distinct splits that the results and the operands of `op` would each
/// like, results first.
static SmallVector<FactorSplit, 3> getWishes(Operation *op, const OpRule &rule,
                                             LayoutContext &context) {
  SmallVector<FactorSplit, 3> wishes;
  auto add = [&](const OpRule::Tensor &tensor, std::optional<Layout> layout) {
    if (!layout)
      return;
    FactorSplit wish = rule.project(tensor, *layout);
    if (!llvm::is_contained(wishes, wish))
      wishes.push_back(std::move(wish));
  };
  for (auto [tensor, result] : llvm::zip_equal(rule.results, op->getResults()))
    add(tensor, context.getWantedLayout(result));
  for (unsigned index : rule.getReadOperands(op))
    add(rule.operands[index], context.getLayout(op->getOperand(index)));
  return wishes;
}

/// Whether `value` is a contraction whose operands are split along `partial`.
static bool isReducedAlong(OpResult value, const AxisList &partial,
                           LayoutContext &context) {
  std::optional<OpRule> rule = findRule(value.getOwner());
  if (!rule || !rule->isHeavy)
    return false;
  FactorSplit split(rule->factors.size());
  for (auto [tensor, operand] :
       llvm::zip_equal(rule->operands, value.getOwner()->getOperands()))
    if (std::optional<Layout> layout = context.getLayout(operand))
      rule->merge(split, rule->project(tensor, *layout));
  Layout layout = rule->getResultLayout(value.getResultNumber(), split);
  return layout.reduction == Reduction::Sum && layout.partial == partial;
}

/// The share of the reduction of `result` that will be left in the end: nothing
/// if it can join that of a contraction, and one trip's if it can leave a loop.
static double getReductionShare(OpResult result, const Layout &made,
                                LayoutContext &context) {
  if (made.partial.empty() || made.reduction != Reduction::Sum)
    return 1;
  EnclosingSum sum(result);
  auto isJoined = [&](OpResult other) {
    return isReducedAlong(other, made.partial, context);
  };
  return llvm::any_of(sum.others, isJoined) ? 0 : 1 / sum.trips;
}

/// What it costs to bring the operands to `split`, and the results from it.
static double getCost(Operation *op, const OpRule &rule,
                      const FactorSplit &split, LayoutContext &context) {
  double cost = 0;
  for (unsigned index : rule.getReadOperands(op))
    cost += context.getLocalCost(op->getOperand(index),
                                 rule.getOperandLayout(index, split));
  for (auto [index, result] : llvm::enumerate(op->getResults())) {
    Layout made = rule.getResultLayout(index, split);
    Layout wanted = context.getWantedLayout(result).value_or(
        rule.getSharding(rule.results[index], split));
    double share = rule.isHeavy ? 1 : getReductionShare(result, made, context);
    cost += share * context.getRelayoutCost(result.getType(), made, wanted);
    if (share < 1) {
      made.partial.clear();
      cost +=
          (1 - share) * context.getRelayoutCost(result.getType(), made, wanted);
    }
  }
  return cost;
}

FactorSplit dtensor::chooseSplit(Operation *op, const OpRule &rule,
                                 LayoutContext &context) {
  SmallVector<FactorSplit, 3> candidates =
      rule.getCandidates(getWishes(op, rule, context));
  if (candidates.size() == 1)
    return candidates.front();
  auto costs = llvm::map_to_vector(candidates, [&](const FactorSplit &split) {
    return getCost(op, rule, split, context);
  });
  return candidates[llvm::min_element(costs) - costs.begin()];
}
