//===- SolverGraph.cpp - A function as variables and edges ----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "ChooseSplit.h"
#include "Solver.h"
#include "dtensor/Analysis/Frequency.h"
#include "dtensor/Analysis/Slack.h"
#include "dtensor/Dialect/DTensor/Functions.h"
#include "dtensor/Utils/Loops.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Structured.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::dtensor;

/// A fused op touches no memory, unless its split parts it from its kernel.
static constexpr double kFusedTrafficShare = 1.0 / 16;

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
  // The parts of a sum would round and overflow too readily in 8 bits.
  if (isa<FloatType>(type) && getElementBytes(type) == 1)
    return false;
  return getMaskingReduction(type) == Reduction::Sum &&
         (options.reordersFloatSums || type.isIntOrIndex());
}

unsigned Solver::addVariable(ChoiceSet &choices, unsigned choice, double times,
                             bool isFixed) {
  variables.push_back({&choices, choice, choice, times, isFixed, manualAxes});
  return variables.size() - 1;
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
  return {addVariable(*choices, choices->add(layout), /*times=*/1, isFixed), 0};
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
  edges.push_back({made, shared, getTensorType(value),
                   getTimes(value.getParentBlock()), slack.contains(value)});
  sources[value] = {made, shared.variable};
}

/// A relayout is built where the value is, outside any loop that only reads it.
void Solver::use(Value value, Port needed) {
  if (auto *source = sources.find(value); source != sources.end())
    edges.push_back({{source->second.shared, 0},
                     needed,
                     getTensorType(value),
                     getTimes(value.getParentBlock()),
                     slack.contains(value)});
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
  unsigned variable =
      addVariable(choices, choices.add(chooseSplit(op, rule, *this)),
                  getTimes(op->getBlock()), /*isFixed=*/false);
  if (fusion && isStructuredOrElementwise(op))
    variables[variable].trafficShare =
        fusion->isFused(op) ? kFusedTrafficShare : 1;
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

/// One variable decides how a tensor lies on both sides of the boundary.
void Solver::addManual(ManualOp op) {
  const AxisList *outside = manualAxes;
  const AxisList *inside = &allManualAxes.emplace_back(
      getManualAxes(op.getBody().front().getTerminator()));
  auto addCrossing = [&](const Crossing &crossing) {
    CrossingChoices &choices = crossingChoices.emplace_back(model, crossing);
    unsigned variable = addVariable(
        choices, choices.add(crossing.fit(getPropagated(crossing.innerValue))),
        /*times=*/1, /*isFixed=*/false);
    return std::pair(Port{variable, 0}, Port{variable, 1});
  };

  manualAxes = inside;
  for (unsigned index : llvm::seq(op->getNumOperands())) {
    Crossing entry = Crossing::getOperand(op, index);
    auto [inner, outer] = addCrossing(entry);
    use(entry.outerValue, outer);
    define(entry.innerValue, slots[entry.innerValue] = inner);
  }
  addBlock(op.getBody().front());
  for (unsigned index : llvm::seq(op->getNumResults())) {
    Crossing exit = Crossing::getResult(op, index);
    auto [inner, outer] = addCrossing(exit);
    use(exit.innerValue, inner);
    slots[exit.outerValue] = outer;
  }
  manualAxes = outside;
  for (Value result : op.getResults())
    define(result, slots.lookup(result));
}

/// `op` is a `dtensor.layout` or a `dtensor.relayout`. The members of a group
/// share a variable, which keeps the axes that propagation brought them.
void Solver::addPin(Operation *op) {
  Value value = op->getResult(0), leader = propagator.getLeader(value);
  auto constraint = op->getAttrOfType<LayoutAttr>("layout");
  if (op->hasAttr(DTensorDialect::kGroupAttr) && leader == value) {
    SmallVector<DimAttr> dims;
    Layout propagated = getPropagated(value);
    for (auto [given, axes] : llvm::zip(constraint.getDims(), propagated.dims))
      dims.push_back(DimAttr::get(mesh.getContext(), mesh.getAxisAttrs(axes),
                                  given.getKind()));
    groups[leader] =
        addConstrained(value, LayoutAttr::get(mesh.getContext(), mesh, dims,
                                              constraint.getPartialAxes(),
                                              constraint.getReduction(),
                                              constraint.getReplicatedAxes()));
  }
  Port pinned = groups.contains(leader) ? groups.lookup(leader)
                                        : addConstrained(value, constraint);
  use(op->getOperand(0), pinned);
  define(value, pinned);
}

/// An op with no rule keeps the layouts that propagation gave it.
void Solver::addUnknown(Operation *op) {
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
      addPin(&op);
    } else if (auto region = dyn_cast<ManualOp>(op)) {
      addManual(region);
    } else if (const OpRule *rule =
                   isa<SpmdExpander>(op) ? propagator.getRule(&op) : nullptr) {
      addOp(&op, *rule);
    } else {
      addUnknown(&op);
    }
  }
}

Solver::Solver(func::FuncOp function, MeshAttr mesh, Propagator &propagator,
               const SolverOptions &options)
    : function(function), mesh(mesh), propagator(propagator), options(options),
      model(mesh, options.machine) {
  if (model.isTimed()) {
    fusion.emplace(function);
    slack = findSlackValues(function);
  }
  for (BlockArgument argument : function.getArguments()) {
    if (!isTensor(argument))
      continue;
    Port port = addConstrained(argument,
                               getArgLayout(function, argument.getArgNumber()),
                               options.evenSignature);
    // The caller has had to write it, so it is not left whole only to be
    // sliced.
    variables[port.variable].trafficShare = 1;
    define(argument, port);
  }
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
