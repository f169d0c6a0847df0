//===- Elimination.cpp - Exact reduction of a cost network ----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Elimination.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringRef.h"

#include <cmath>

using namespace mlir::dtensor;
using llvm::seq;

size_t Elimination::locate(const Link &link, unsigned end, unsigned label,
                           unsigned otherLabel) const {
  if (end != link.first)
    std::swap(label, otherLabel);
  return link.table + label * variables[link.second].costs.size() + otherLabel;
}

Elimination::Link Elimination::getOrAddLink(unsigned first, unsigned second) {
  auto [entry, isNew] =
      linkOf.try_emplace(std::minmax(first, second), links.size());
  if (!isNew)
    return links[entry->second];
  for (unsigned end : {first, second}) {
    variables[end].links.push_back(links.size());
    ++variables[end].degree;
  }
  links.push_back({first, second, pool.size()});
  pool.append(variables[first].costs.size() * variables[second].costs.size(),
              0);
  return links.back();
}

void Elimination::remove(unsigned index) {
  Variable &variable = variables[index];
  variable.isGone = true;
  removed.push_back(index);
  llvm::erase_if(variable.links,
                 [&](unsigned link) { return links[link].isGone; });
  for (unsigned link : variable.links) {
    links[link].isGone = true;
    --variables[links[link].getOther(index)].degree;
  }
  if (variable.links.empty()) {
    settledCost += *llvm::min_element(variable.costs);
    return;
  }

  Link left = links[variable.links.front()],
       right = links[variable.links.back()];
  unsigned first = left.getOther(index), second = right.getOther(index);
  bool isLeaf = first == second;
  Link joined = isLeaf ? left : getOrAddLink(first, second);
  llvm::SmallVector<double, 8> partial(variable.costs.size());
  for (unsigned firstLabel : seq(variables[first].costs.size())) {
    for (auto [label, cost] : llvm::enumerate(variable.costs))
      partial[label] = cost + at(left, index, label, firstLabel);
    if (isLeaf) {
      variables[first].costs[firstLabel] += *llvm::min_element(partial);
      continue;
    }
    for (unsigned secondLabel : seq(variables[second].costs.size())) {
      double least = INFINITY;
      for (auto [label, cost] : llvm::enumerate(partial))
        least = std::min(least, cost + at(right, index, label, secondLabel));
      at(joined, first, firstLabel, secondLabel) += least;
    }
  }
}

void Elimination::addNetwork(const CostNetwork &network) {
  // Each removal adds at most one link.
  size_t maxLinks = network.getEdges().size() + network.getNumVariables();
  variables.reserve(network.getNumVariables());
  links.reserve(maxLinks);
  linkOf.reserve(network.getEdges().size());
  size_t numEntries = 0;
  for (const CostNetwork::Edge &edge : network.getEdges())
    numEntries += edge.table.size();
  pool.reserve(2 * numEntries);

  for (unsigned index : seq(network.getNumVariables()))
    variables.push_back({llvm::to_vector<6>(network.getCosts(index))});
  for (const CostNetwork::Edge &edge : network.getEdges()) {
    auto &firstCosts = variables[edge.first].costs,
         &secondCosts = variables[edge.second].costs;
    // An end that has no choice leaves only a cost on the other.
    if (firstCosts.size() == 1 || secondCosts.size() == 1) {
      for (auto [cost, extra] : llvm::zip_equal(
               firstCosts.size() == 1 ? secondCosts : firstCosts, edge.table))
        cost += edge.weight * extra;
      continue;
    }
    Link link = getOrAddLink(edge.first, edge.second);
    const double *entry = edge.table.data();
    for (unsigned first : seq(firstCosts.size()))
      for (unsigned second : seq(secondCosts.size()))
        at(link, edge.first, first, second) += edge.weight * *entry++;
  }
}

/// The core is swept many times, so it is laid out for the cache: edges go in
/// the order of their variables, and equal tables, as of repeated layers, are
/// shared.
void Elimination::buildCore() {
  llvm::SmallVector<unsigned, 0> numbers(variables.size());
  for (auto [index, variable] : llvm::enumerate(variables)) {
    if (!variable.isGone) {
      numbers[index] = core.addVariable(variable.costs);
      kept.push_back(index);
    }
  }
  llvm::DenseMap<llvm::StringRef, llvm::ArrayRef<double>> tables;
  for (unsigned index : kept) {
    for (unsigned number : variables[index].links) {
      const Link &link = links[number];
      if (link.isGone || link.getOther(index) < index)
        continue;
      llvm::ArrayRef table(&pool[link.table],
                           variables[link.first].costs.size() *
                               variables[link.second].costs.size());
      llvm::StringRef bytes(reinterpret_cast<const char *>(table.data()),
                            table.size() * sizeof(double));
      core.addEdge({numbers[link.first], numbers[link.second],
                    tables.try_emplace(bytes, table).first->second, 1});
    }
  }
}

Elimination::Elimination(const CostNetwork &network) {
  addNetwork(network);
  auto worklist =
      llvm::to_vector(llvm::reverse(seq(network.getNumVariables())));
  while (!worklist.empty()) {
    unsigned index = worklist.pop_back_val();
    if (variables[index].isGone || variables[index].degree > 2)
      continue;
    remove(index);
    for (unsigned link : variables[index].links)
      worklist.push_back(links[link].getOther(index));
  }
  buildCore();
}

Elimination::Labels Elimination::restrict(const Labels &labels) const {
  return llvm::to_vector<0>(
      llvm::map_range(kept, [&](unsigned index) { return labels[index]; }));
}

Elimination::Labels Elimination::extend(const Labels &coreLabels) const {
  Labels labels(variables.size());
  for (auto [index, label] : llvm::zip_equal(kept, coreLabels))
    labels[index] = label;
  for (unsigned index : llvm::reverse(removed)) {
    llvm::SmallVector<double, 6> costs = variables[index].costs;
    for (unsigned link : variables[index].links)
      for (auto [label, cost] : llvm::enumerate(costs))
        cost += pool[locate(links[link], index, label,
                            labels[links[link].getOther(index)])];
    labels[index] = llvm::min_element(costs) - costs.begin();
  }
  return labels;
}
