//===- CostNetwork.cpp - Least-cost labelling of a graph ------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Planner/CostNetwork.h"
#include "Elimination.h"
#include "MessagePassing.h"

#include "llvm/ADT/IntEqClasses.h"
#include "llvm/ADT/STLExtras.h"

using namespace mlir::dtensor;

unsigned CostNetwork::addVariable(llvm::ArrayRef<double> labelCosts) {
  llvm::append_range(costs, labelCosts);
  starts.push_back(costs.size());
  return getNumVariables() - 1;
}

double CostNetwork::evaluate(const Labels &labels) const {
  double total = 0;
  for (auto [variable, label] : llvm::enumerate(labels))
    total += getCosts(variable)[label];
  for (const Edge &edge : edges)
    total += getCost(edge, labels[edge.first], labels[edge.second]);
  return total;
}

/// The connected regions in which the two labellings differ do not affect each
/// other, so each takes the better of the two.
CostNetwork::Labels CostNetwork::fuse(const Labels &start,
                                      const Labels &proposal,
                                      double minGain) const {
  auto differs = [&](unsigned variable) {
    return start[variable] != proposal[variable];
  };
  llvm::IntEqClasses regions(start.size());
  for (const Edge &edge : edges)
    if (differs(edge.first) && differs(edge.second))
      regions.join(edge.first, edge.second);
  regions.compress();

  llvm::SmallVector<double, 0> gains(regions.getNumClasses());
  for (auto [variable, label] : llvm::enumerate(start))
    gains[regions[variable]] +=
        getCosts(variable)[label] - getCosts(variable)[proposal[variable]];
  for (const Edge &edge : edges)
    gains[regions[differs(edge.first) ? edge.first : edge.second]] +=
        getCost(edge, start[edge.first], start[edge.second]) -
        getCost(edge, proposal[edge.first], proposal[edge.second]);

  Labels fused = start;
  for (auto [variable, label] : llvm::enumerate(fused))
    if (gains[regions[variable]] > minGain)
      label = proposal[variable];
  return fused;
}

CostNetwork::Solution CostNetwork::solve(const Labels &start,
                                         double minGain) const {
  Elimination elimination(*this);
  const CostNetwork &core = elimination.getCore();
  MessagePassing passing(core);

  Labels best = elimination.restrict(start);
  double lowerBound = passing.run([&](const Labels &proposal) {
    best = core.fuse(best, proposal, /*minGain=*/0);
    return core.evaluate(best);
  });
  passing.polish(best);

  Labels labels = fuse(start, elimination.extend(best), minGain);
  double cost = evaluate(labels);
  return {std::move(labels), cost,
          std::min(cost, lowerBound + elimination.getSettledCost())};
}
