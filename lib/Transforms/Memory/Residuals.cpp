//===- Residuals.cpp - What to keep, and what to compute again ------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Residuals.h"
#include "dtensor/Analysis/Frequency.h"
#include "dtensor/Analysis/Time.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Planner/MinCut.h"

#include "mlir/Transforms/RegionUtils.h"

#include <cmath>

using namespace mlir;
using namespace mlir::dtensor;

/// A cut counts in whole ticks. No real cost reaches the most.
static constexpr double kTicksPerSecond = 1e12, kMostTicks = 1e18;

SetVector<Value> dtensor::getInputs(Operation *op) {
  SetVector<Value> inputs(llvm::from_range, op->getOperands());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return inputs;
}

ResidualChooser::ResidualChooser(func::FuncOp function, const Machine &machine,
                                 double price)
    : machine(machine), price(price), seconds(priceOps(function, machine)) {}

/// To run a loop again would bring back all its stacks at once. A kernel for
/// attention has none.
double ResidualChooser::getRepeatCost(Operation *op) const {
  if (!isMemoryEffectFree(op) || op->hasAttr(DTensorDialect::kRecomputedAttr) ||
      (isa<LoopLikeOpInterface>(op) &&
       !op->hasAttr(DTensorDialect::kAttentionAttr)))
    return INFINITY;
  return seconds.lookup(op);
}

DenseSet<Operation *>
ResidualChooser::choose(ArrayRef<Operation *> ops, ArrayRef<Value> needed,
                        function_ref<double(Value)> getCopies) const {
  double times = getFrequency(ops.front()).getExpected();
  auto toTicks = [](double cost) {
    return MinCut::Cost(
        std::llround(std::clamp(cost * kTicksPerSecond, 1.0, kMostTicks)));
  };
  MinCut graph;
  DenseMap<Value, unsigned> nodes;
  auto addValue = [&](Value value, unsigned maker) {
    unsigned node = nodes[value] = graph.addNode();
    auto type = dyn_cast<RankedTensorType>(value.getType());
    double copies = getCopies(value), cost = copies == 0 ? 0 : INFINITY;
    // What is kept is also written once and read once.
    if (copies != 0 && type && type.hasStaticShape())
      cost = price * copies * getTensorBytes(type) +
             times * machine.getTrafficSeconds(2 * getTensorBytes(type));
    graph.addEdge(maker, node, toTicks(cost));
  };

  SmallVector<unsigned> opNodes;
  for (Operation *op : ops) {
    unsigned node = opNodes.emplace_back(graph.addNode());
    graph.addEdge(MinCut::kSource, node, toTicks(times * getRepeatCost(op)));
    for (Value input : getInputs(op)) {
      if (!nodes.contains(input))
        addValue(input, MinCut::kSource);
      graph.addEdge(nodes.at(input), node);
    }
    for (Value result : op->getResults())
      addValue(result, node);
  }
  for (Value value : needed)
    if (nodes.contains(value))
      graph.addEdge(nodes.at(value), MinCut::kSink);

  llvm::BitVector isKept = graph.solve();
  DenseSet<Operation *> repeated;
  for (auto [op, node] : llvm::zip_equal(ops, opNodes)) {
    if (isKept[node])
      continue;
    // Only a price beyond all reason makes the cut take an impossible edge.
    if (std::isinf(getRepeatCost(op)))
      return {};
    repeated.insert(op);
  }
  return repeated;
}

Value dtensor::createRepeated(OpBuilder &builder, Value value,
                              const DenseSet<Operation *> &repeated,
                              IRMapping &mapping,
                              function_ref<Value(Value)> getKept) {
  SetVector<Operation *> missing;
  auto require = [&](Value input) {
    if (mapping.contains(input))
      return;
    if (repeated.contains(input.getDefiningOp()))
      missing.insert(input.getDefiningOp());
    else
      mapping.map(input, getKept(input));
  };
  require(value);
  for (size_t next = 0; next < missing.size(); ++next)
    llvm::for_each(getInputs(missing[next]), require);

  SmallVector<Operation *> ordered = llvm::to_vector(missing);
  llvm::sort(ordered, std::mem_fn(&Operation::isBeforeInBlock));
  for (Operation *op : ordered)
    builder.clone(*op, mapping)
        ->setDiscardableAttr(DTensorDialect::kRecomputedAttr,
                             builder.getUnitAttr());
  return mapping.lookup(value);
}
