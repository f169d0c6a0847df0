//===- MessagePassing.cpp - Approximate labelling, with a bound -----------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "MessagePassing.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

#include <cmath>

using namespace mlir::dtensor;
using llvm::seq;

static constexpr unsigned kMaxRounds = 200;
/// The search ends after this many rounds in a row that each close less than
/// this share of the gap between the bounds.
static constexpr unsigned kPatience = 8;
static constexpr double kMinProgress = 1e-3;
/// A gap of this share of the cost is rounding.
static constexpr double kTolerance = 1e-9;

MessagePassing::MessagePassing(const CostNetwork &network)
    : network(network), arcs(network.getNumVariables()) {
  for (const CostNetwork::Edge &edge : network.getEdges()) {
    size_t rows = network.getCosts(edge.first).size(),
           columns = network.getCosts(edge.second).size();
    size_t toFirst = messages.size(), toSecond = toFirst + rows;
    messages.append(rows + columns, 0);
    arcs[edge.first].push_back({edge.second, edge.table.data(), edge.weight,
                                columns, 1, toFirst, toSecond});
    arcs[edge.second].push_back({edge.first, edge.table.data(), edge.weight, 1,
                                 columns, toSecond, toFirst});
  }
}

/// Subtracts the least of `costs` from all, and returns it.
static double normalize(llvm::MutableArrayRef<double> costs) {
  double least = *llvm::min_element(costs);
  for (double &cost : costs)
    cost -= least;
  return least;
}

double MessagePassing::update(unsigned variable, bool toLater) {
  Costs belief(network.getCosts(variable));
  size_t numLater = 0;
  for (const Arc &arc : arcs[variable]) {
    numLater += arc.other > variable;
    for (auto [label, cost] : llvm::enumerate(belief))
      cost += messages[arc.incoming + label];
  }
  double bound = normalize(belief);
  double share =
      1 / static_cast<double>(std::max(
              {numLater, arcs[variable].size() - numLater, size_t(1)}));
  Costs own(belief.size());
  for (const Arc &arc : arcs[variable]) {
    if ((arc.other > variable) != toLater)
      continue;
    llvm::MutableArrayRef<double> message(&messages[arc.outgoing],
                                          network.getCosts(arc.other).size());
    for (size_t label : seq(own.size()))
      own[label] = share * belief[label] - messages[arc.incoming + label];
    for (size_t otherLabel : seq(message.size())) {
      double least = INFINITY;
      for (size_t label : seq(own.size()))
        least = std::min(least, own[label] + arc.getCost(label, otherLabel));
      message[otherLabel] = least;
    }
    bound += normalize(message);
  }
  return bound;
}

/// Each variable takes its best label, given those of the earlier ones and the
/// messages of the later ones.
MessagePassing::Labels MessagePassing::decode() const {
  Labels labels;
  for (unsigned variable : seq(network.getNumVariables())) {
    Costs costs(network.getCosts(variable));
    for (const Arc &arc : arcs[variable])
      for (auto [label, cost] : llvm::enumerate(costs))
        cost += arc.other < variable ? arc.getCost(label, labels[arc.other])
                                     : messages[arc.incoming + label];
    labels.push_back(llvm::min_element(costs) - costs.begin());
  }
  return labels;
}

double
MessagePassing::run(llvm::function_ref<double(const Labels &)> consider) {
  double lowerBound = -INFINITY, gap = INFINITY;
  for (unsigned round = 0, numIdle = 0;
       round < kMaxRounds && numIdle < kPatience; ++round) {
    for (unsigned variable : seq(network.getNumVariables()))
      update(variable, /*toLater=*/true);
    double bound = 0;
    for (unsigned variable : llvm::reverse(seq(network.getNumVariables())))
      bound += update(variable, /*toLater=*/false);
    lowerBound = std::max(lowerBound, bound);

    double cost = consider(decode());
    numIdle = cost - lowerBound > (1 - kMinProgress) * gap ? numIdle + 1 : 0;
    gap = cost - lowerBound;
    if (gap <= kTolerance * std::abs(cost))
      break;
  }
  return lowerBound;
}

void MessagePassing::polish(Labels &labels) const {
  for (bool changed = true; std::exchange(changed, false);) {
    for (auto [variable, own] : llvm::enumerate(labels)) {
      Costs costs(network.getCosts(variable));
      for (const Arc &arc : arcs[variable])
        for (auto [label, cost] : llvm::enumerate(costs))
          cost += arc.getCost(label, labels[arc.other]);
      const double *best = llvm::min_element(costs);
      if (costs[own] - *best > kTolerance * std::abs(costs[own])) {
        own = best - costs.begin();
        changed = true;
      }
    }
  }
}
