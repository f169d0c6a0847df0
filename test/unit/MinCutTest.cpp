//===- MinCutTest.cpp - Tests of the cheapest cut -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Planner/MinCut.h"

#include "gtest/gtest.h"

#include <random>

using namespace mlir::dtensor;

namespace {
struct Edge {
  unsigned from, to;
  int64_t cost;
};
} // namespace

static constexpr unsigned kNodes = 9;
static constexpr int64_t kUncuttable = 1000;

static int64_t getCost(const std::vector<Edge> &edges, unsigned side) {
  int64_t cost = 0;
  for (const Edge &edge : edges)
    if ((side >> edge.from & 1) && !(side >> edge.to & 1))
      cost += edge.cost;
  return cost;
}

/// The nodes that all the cheapest cuts leave on the source's side.
static unsigned searchAllCuts(const std::vector<Edge> &edges) {
  unsigned common = 1;
  int64_t least = getCost(edges, common);
  for (unsigned side = 1; side < 1U << kNodes; side += 4) {
    int64_t cost = getCost(edges, side);
    if (cost <= least)
      common = cost < least ? side : common & side;
    least = std::min(least, cost);
  }
  return common;
}

TEST(MinCut, FindsTheCheapestCutNearestTheSource) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    MinCut graph;
    for (unsigned node = 2; node < kNodes; ++node)
      graph.addNode();
    std::vector<Edge> edges;
    for (int count = 0; count < 20; ++count) {
      unsigned from = random() % kNodes, to = 1 + random() % (kNodes - 1);
      if (from != MinCut::kSource && random() % 3 == 0) {
        edges.push_back({from, to, kUncuttable});
        graph.addEdge(from, to);
      } else {
        edges.push_back({from, to, static_cast<int64_t>(1 + random() % 5)});
        graph.addEdge(from, to, MinCut::Cost(edges.back().cost));
      }
    }
    llvm::BitVector side = graph.solve();
    ASSERT_EQ(side.getData().front(), searchAllCuts(edges)) << trial;
  }
}
