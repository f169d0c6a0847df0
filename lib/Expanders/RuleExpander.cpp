//===- RuleExpander.cpp - Expanders derived from a rule -------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Expanders/RuleExpander.h"

#include "SharedSums.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Utils/Indices.h"
#include "dtensor/Utils/Tensors.h"

using namespace mlir;
using namespace mlir::dtensor;

bool LocalOp::isPadded(unsigned factor) const {
  return rule.factors[factor].size % getNumShards(split[factor]) != 0;
}

int64_t LocalOp::getBlockSize(unsigned factor) const {
  return dtensor::getBlockSize(rule.factors[factor].size,
                               getNumShards(split[factor]));
}

Value LocalOp::createOffset(unsigned factor) const {
  OpBuilder &builder = context.getBuilder();
  Value coordinate = builder.createOrFold<CoordinateOp>(
      global->getLoc(), context.getMesh(), ArrayRef(split[factor]));
  return createAffine(builder, global->getLoc(), coordinate,
                      getBlockSize(factor));
}

Value LocalOp::createIsReal(OpBuilder &builder, unsigned factor, unsigned dim,
                            Value offset) const {
  Location loc = global->getLoc();
  Value index = linalg::IndexOp::create(builder, loc, dim);
  return createIsBelow(builder, loc,
                       arith::AddIOp::create(builder, loc, index, offset),
                       rule.factors[factor].size);
}

Operation *LocalOp::clone() const {
  return context.cloneLocal(global, operands, resultTypes);
}

/// The operands of `op` that it reads and that have dims, largest first. Where
/// operands disagree, the largest is the one to leave in place.
static SmallVector<unsigned> getReadOperands(Operation *op,
                                             const OpRule &rule) {
  SmallVector<unsigned> indices;
  for (auto [index, operand] : llvm::enumerate(rule.operands))
    if (operand.role != OpRule::Role::Unread && !operand.dims.empty())
      indices.push_back(index);
  llvm::sort(indices, [&](unsigned lhs, unsigned rhs) {
    return std::pair(getTensorBytes(op->getOperand(rhs).getType()), lhs) <
           std::pair(getTensorBytes(op->getOperand(lhs).getType()), rhs);
  });
  return indices;
}

//===----------------------------------------------------------------------===//
// Propagation
//===----------------------------------------------------------------------===//

/// What the results of `op`, and then its operands, ask of its factors.
static FactorSplit collectSplit(Operation *op, const OpRule &rule,
                                PropagationContext &context) {
  FactorSplit split(rule.factors.size());
  auto add = [&](const OpRule::Tensor &tensor, Value value) {
    if (const Sharding *sharding = context.getSharding(value))
      rule.merge(split, rule.project(tensor, *sharding));
  };
  for (auto [tensor, result] : llvm::zip_equal(rule.results, op->getResults()))
    add(tensor, result);
  for (unsigned index : getReadOperands(op, rule))
    add(rule.operands[index], op->getOperand(index));
  return split;
}

void dtensor::propagateForwardByRule(Operation *op,
                                     PropagationContext &context) {
  const OpRule &rule = *context.getRule(op);
  FactorSplit split = collectSplit(op, rule, context);
  for (auto [tensor, result] :
       llvm::zip_equal(rule.results, op->getResults())) {
    context.propose(result, rule.getSharding(tensor, split));

    // An axis that went to a factor the result lacks is still free for it.
    for (unsigned index : getReadOperands(op, rule))
      if (const Sharding *sharding = context.getSharding(op->getOperand(index)))
        context.propose(
            result, rule.getSharding(
                        tensor, rule.project(rule.operands[index], *sharding)));
  }
}

void dtensor::propagateBackwardByRule(Operation *op,
                                      PropagationContext &context) {
  const OpRule &rule = *context.getRule(op);
  FactorSplit split = collectSplit(op, rule, context);
  for (unsigned index : getReadOperands(op, rule))
    context.propose(op->getOperand(index),
                    rule.getSharding(rule.operands[index], split));
}

//===----------------------------------------------------------------------===//
// Expansion
//===----------------------------------------------------------------------===//

/// The distinct splits that the results and the operands of `op` would each
/// like, results first.
static SmallVector<FactorSplit, 3> getWishes(Operation *op, const OpRule &rule,
                                             ExpansionContext &context) {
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
  for (unsigned index : getReadOperands(op, rule))
    add(rule.operands[index], context.getLayout(op->getOperand(index)));
  return wishes;
}

/// The bytes sent to bring the operands to `split`, and the results from it.
static double getCost(Operation *op, const OpRule &rule,
                      const FactorSplit &split, ExpansionContext &context) {
  double cost = 0;
  for (unsigned index : getReadOperands(op, rule))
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

/// Picks the cheapest of the splits that grant one wish in full, and the others
/// as far as they fit. A light op may also ignore the others.
static FactorSplit chooseSplit(Operation *op, const OpRule &rule,
                               ExpansionContext &context) {
  SmallVector<FactorSplit, 3> wishes = getWishes(op, rule, context);
  if (wishes.empty())
    return FactorSplit(rule.factors.size());

  SmallVector<FactorSplit, 3> candidates;
  auto addCandidate = [&](const FactorSplit &first,
                          ArrayRef<FactorSplit> rest) {
    FactorSplit split(rule.factors.size());
    rule.merge(split, first);
    for (const FactorSplit &wish : rest)
      rule.merge(split, wish);
    if (!llvm::is_contained(candidates, split))
      candidates.push_back(std::move(split));
  };
  for (const FactorSplit &wish : wishes)
    addCandidate(wish, wishes);
  if (!rule.isHeavy)
    for (const FactorSplit &wish : wishes)
      addCandidate(wish, {});
  if (candidates.size() == 1)
    return candidates.front();

  auto costs = llvm::map_to_vector(candidates, [&](const FactorSplit &split) {
    return getCost(op, rule, split, context);
  });
  return candidates[llvm::min_element(costs) - costs.begin()];
}

/// Whether `value` is split along a dim that `rule` needs whole.
static bool mustGather(const OpRule &rule, const OpRule::Tensor &tensor,
                       Value value, ExpansionContext &context) {
  std::optional<Layout> held = context.getLayout(value);
  for (auto [dim, factors] : llvm::enumerate(tensor.dims))
    if (held && !held->dims[dim].empty() &&
        getTensorType(value).getDimSize(dim) > 1 &&
        (factors.empty() ||
         rule.factors[factors.front()].kind == OpRule::FactorKind::Whole))
      return true;
  return false;
}

void dtensor::expandByRule(
    Operation *op, const OpRule &rule, ExpansionContext &context,
    function_ref<SmallVector<Value>(LocalOp &)> createLocal) {
  LocalOp local{op, context, rule, chooseSplit(op, rule, context)};
  for (auto [index, operand] : llvm::enumerate(op->getOperands())) {
    Layout layout = rule.getOperandLayout(index, local.split);
    bool isUnread = rule.operands[index].role == OpRule::Role::Unread;
    if (!isUnread && mustGather(rule, rule.operands[index], operand, context))
      context.warnOfGather(op, operand, layout);
    local.operands.push_back(isUnread ? context.getLocalEmpty(operand, layout)
                                      : context.getLocal(operand, layout));
  }

  SmallVector<Layout, 1> layouts;
  for (auto [index, type] : llvm::enumerate(op->getResultTypes())) {
    layouts.push_back(rule.getResultLayout(index, local.split));
    local.resultTypes.push_back(getLocalType(type, layouts.back()));
  }
  for (auto [result, value, layout] :
       llvm::zip_equal(op->getResults(), createLocal(local), layouts))
    context.setLocal(result, value, layout);
}
