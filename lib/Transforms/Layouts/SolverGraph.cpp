//===- SolverGraph.cpp - A function as variables and edges ----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "ChooseSplit.h"
#include "Solver.h"
#include "dtensor/Analysis/Frequency.h"
#include "dtensor/Dialect/DTensor/Functions.h"
#include "dtensor/Utils/Loops.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::dtensor;

static bool isTensor(Value value) {
  return isa<RankedTensorType>(value.getType());
}

double Solver::getTimes(Block *block) {
  auto [known, isNew] = times.try_emplace(block);
  if (isNew)
    known->second = std::max(1.0, getFrequency(&block->front()).getExpected());
  return known->second;
}

Layout Solver::getPropagated(Value value) {
  const Sharding *sharding = propagator.getSharding(value);
  Layout layout = sharding ? *sharding : Sharding(getRank(value.getType()));
  layout.partial.clear();
  return layout;
}

std::optional<Layout> Solver::getLayout(Value value) {
  if (propagator.isFree(value))
    return std::nullopt;
  return getPropagated(value);
}

double Solver::getLocalCost(Value value, const Layout &layout) {
  return propagator.isFree(value)
             ? 0
             : getRelayoutCost(value.getType(), getPropagated(value), layout);
}

double Solver::getRelayoutCost(Type type, const Layout &from,
                               const Layout &to) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? model.getRelayoutCost(tensor, model.intern(from),
                                        model.intern(to))
                : 0;
}

bool Solver::mayBePartial(Value value) const {
  Type type = getElementTypeOrSelf(value);
  return getMaskingReduction(type) == Reduction::Sum &&
         (options.reordersFloatSums || type.isIntOrIndex());
}

Solver::Port Solver::addLayout(Value like, const Layout &layout,
                               LayoutAttr constraint, bool allowsPartial,
                               bool isFixed, bool isEven) {
  allowsPartial &= mayBePartial(like);
  std::unique_ptr<ValueChoices> &choices =
      valueChoices[{like.getType(), constraint, allowsPartial, isEven}];
  if (!choices)
    choices =
        std::make_unique<ValueChoices>(model, getTensorType(like), constraint,
                                       allowsPartial, isEven ? mesh : nullptr);
  unsigned choice = choices->add(layout);
  variables.push_back({choices.get(), choice, choice, 1, isFixed});
  return {static_cast<unsigned>(variables.size() - 1), 0};
}

/// A layout of `value` that completes `constraint`, which may be null.
Solver::Port Solver::addConstrained(Value value, LayoutAttr constraint,
                                    bool isEven) {
  Layout layout = getPropagated(value);
  if (isEven)
    layout = getEvenPart(mesh, value.getType(), layout);
  return addLayout(
      value, constraint ? constraint.complete(layout) : layout, constraint,
      /*mayBePartial=*/false, constraint && constraint.isClosed(), isEven);
}

void Solver::define(Value value, Port made) {
  Port shared =
      addLayout(value, getPropagated(value), nullptr, /*mayBePartial=*/true);
  edges.push_back(
      {made, shared, getTensorType(value), getTimes(value.getParentBlock())});
  sources[value] = {made, shared.variable};
}

/// A relayout is built where the value is, outside any loop that only reads it.
void Solver::use(Value value, Port needed) {
  if (auto *source = sources.find(value); source != sources.end())
    edges.push_back({{source->second.shared, 0},
                     needed,
                     getTensorType(value),
                     getTimes(value.getParentBlock())});
}

OpChoices &Solver::getChoices(Operation *op, const OpRule &rule) {
  size_t hash = llvm::hash_combine(
      llvm::hash_combine_range(op->getOperandTypes()),
      llvm::hash_combine_range(op->getResultTypes()), rule.factors.size());
  for (auto &[key, entry] : llvm::make_range(opChoices.equal_range(hash)))
    if (auto &[other, choices] = entry;
        choices->getRule() == rule &&
        other->getOperandTypes() == op->getOperandTypes() &&
        other->getResultTypes() == op->getResultTypes())
      return *choices;
  bool allowsPartial =
      op->getNumResults() == 1 && mayBePartial(op->getResult(0));
  return *opChoices
              .emplace(hash, std::pair(op, std::make_unique<OpChoices>(
                                               model, op, rule, allowsPartial)))
              ->second.second;
}

void Solver::addOp(Operation *op, const OpRule &rule) {
  OpChoices &choices = getChoices(op, rule);
  unsigned choice = choices.add(chooseSplit(op, rule, *this)),
           variable = variables.size();
  variables.push_back(
      {&choices, choice, choice, getTimes(op->getBlock()), /*isFixed=*/false});
  ops.emplace_back(op, variable);
  for (auto [index, operand] : llvm::enumerate(op->getOperands()))
    if (rule.operands[index].role != OpRule::Role::Unread)
      use(operand, {variable, static_cast<unsigned>(index)});
  for (OpResult result : op->getResults())
    if (isTensor(result))
      define(result,
             {variable, op->getNumOperands() + result.getResultNumber()});
}

/// `op` is a loop or a branch, or ends one of their regions.
void Solver::addControl(Operation *op) {
  auto getSlot = [&](ArrayRef<Value> targets) {
    if (!slots.contains(targets.front())) {
      Port slot = addLayout(targets.front(), getPropagated(targets.front()),
                            nullptr, /*mayBePartial=*/true);
      for (Value target : targets) {
        slots[target] = slot;
        define(target, slot);
      }
    }
    return slots.lookup(targets.front());
  };
  for (OpOperand &operand : op->getOpOperands())
    if (SmallVector<Value, 2> targets = getForwardedTo(operand);
        !targets.empty() && isTensor(operand.get()))
      use(operand.get(), getSlot(targets));
  for (Region &region : op->getRegions())
    for (Block &block : region)
      addBlock(block);
}

/// An op with no rule keeps the layouts that propagation gave it.
void Solver::addOpaque(Operation *op) {
  auto addFixed = [&](Value value) {
    auto recv = dyn_cast<RecvOp>(op);
    Layout layout = isa<SpmdExpander>(op) ? getPropagated(value)
                                          : Layout(getRank(value.getType()));
    return addLayout(value, recv ? recv.getLayout().complete(layout) : layout,
                     nullptr,
                     /*mayBePartial=*/false, /*isFixed=*/true);
  };
  for (Value operand : op->getOperands())
    if (sources.contains(operand))
      use(operand, addFixed(operand));
  for (Value result : op->getResults())
    if (isTensor(result))
      define(result, addFixed(result));
}

void Solver::addBlock(Block &block) {
  for (Operation &op : block) {
    if (isa<func::ReturnOp>(op) ||
        (op.getNumResults() == 1 && propagator.isFree(op.getResult(0))))
      continue;
    if (isLoopOrBranch(&op) || op.hasTrait<OpTrait::IsTerminator>()) {
      addControl(&op);
      continue;
    }
    visitUsedValuesDefinedAbove(op.getRegions(), [&](OpOperand *captured) {
      if (Value value = captured->get(); sources.contains(value))
        use(value, addLayout(value, Layout(getRank(value.getType())), nullptr,
                             /*mayBePartial=*/false, /*isFixed=*/true));
    });
    if (isa<LayoutOp, RelayoutOp>(op)) {
      Port pinned = addConstrained(op.getResult(0),
                                   op.getAttrOfType<LayoutAttr>("layout"));
      use(op.getOperand(0), pinned);
      define(op.getResult(0), pinned);
    } else if (const OpRule *rule =
                   isa<SpmdExpander>(op) ? propagator.getRule(&op) : nullptr) {
      addOp(&op, *rule);
    } else {
      addOpaque(&op);
    }
  }
}

Solver::Solver(func::FuncOp function, MeshAttr mesh, Propagator &propagator,
               const SolverOptions &options)
    : function(function), mesh(mesh), propagator(propagator), options(options),
      model(mesh, options.machine) {
  for (BlockArgument argument : function.getArguments())
    if (isTensor(argument))
      define(argument,
             addConstrained(argument,
                            getArgLayout(function, argument.getArgNumber()),
                            options.evenSignature));
  addBlock(function.front());
  for (auto [index, value, donor] :
       llvm::enumerate(function.front().getTerminator()->getOperands(),
                       getTiedDonors(function))) {
    std::optional<Port> &result = results.emplace_back();
    if (!isTensor(value))
      continue;
    result = donor ? sources[donor].made
                   : addConstrained(value, getResultLayout(function, index),
                                    options.evenSignature);
    use(value, *result);
  }
}
