//===- MinCut.cpp - The cheapest cut of a graph ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Planner/MinCut.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace mlir::dtensor;

unsigned MinCut::addNode() {
  nodes.emplace_back();
  return nodes.size() - 1;
}

void MinCut::addEdge(unsigned from, unsigned to, std::optional<Cost> cost) {
  assert((cost || from != kSource) && "the flow must be bounded");
  nodes[from].arcs.push_back(arcs.size());
  arcs.push_back({to, cost.value_or(Cost()), !cost});
  nodes[to].arcs.push_back(arcs.size());
  arcs.push_back({from, Cost(), false});
}

void MinCut::push(unsigned arc, const Cost &amount) {
  Arc &forward = arcs[arc], &reverse = arcs[arc ^ 1];
  forward.room -= amount;
  reverse.room += amount;
  nodes[forward.to].excess += amount;
  nodes[reverse.to].excess -= amount;
}

bool MinCut::runWave() {
  constexpr unsigned kUnreached = ~0U;
  SmallVector<unsigned> distances(nodes.size(), kUnreached), order{kSink};
  distances[kSink] = 0;
  for (size_t next = 0; next < order.size(); ++next) {
    unsigned node = order[next];
    for (unsigned arc : nodes[node].arcs) {
      unsigned from = arcs[arc].to;
      if (distances[from] == kUnreached && arcs[arc ^ 1].isOpen()) {
        distances[from] = distances[node] + 1;
        order.push_back(from);
      }
    }
  }

  bool moved = false;
  for (unsigned node : reverse(drop_begin(order))) {
    for (unsigned index : nodes[node].arcs) {
      const Arc &arc = arcs[index];
      Cost amount = nodes[node].excess;
      if (amount <= 0)
        break;
      if (!arc.isOpen() || distances[arc.to] != distances[node] - 1)
        continue;
      if (!arc.isUnbounded && arc.room < amount)
        amount = arc.room;
      push(index, amount);
      moved = true;
    }
  }
  return moved;
}

BitVector MinCut::solve() {
  for (unsigned arc : nodes[kSource].arcs)
    push(arc, Cost(arcs[arc].room));
  while (runWave())
    ;

  // Flow that is stuck could go back to the source, which would then reach it.
  BitVector reached(nodes.size());
  SmallVector<unsigned> worklist;
  auto reach = [&](unsigned node) {
    if (!reached.test(node))
      worklist.push_back(node);
    reached.set(node);
  };
  reach(kSource);
  for (auto [index, node] : enumerate(nodes))
    if (index != kSink && node.excess > 0)
      reach(index);
  while (!worklist.empty())
    for (unsigned arc : nodes[worklist.pop_back_val()].arcs)
      if (arcs[arc].isOpen())
        reach(arcs[arc].to);
  return reached;
}
