//===- CostNetworkTest.cpp - The solver against exhaustive search ---------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Planner/CostNetwork.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <random>

using namespace mlir::dtensor;
using Labels = CostNetwork::Labels;
using Graph = std::vector<std::pair<unsigned, unsigned>>;

static constexpr unsigned kNumSeeds = 300, kNumVariables = 8;
static constexpr double kRounding = 1e-6;

namespace {
/// A network with whole costs, so that they add up exactly.
struct RandomNetwork {
  /// One in `forbiddenOdds` of the labels outside `start` is forbidden.
  RandomNetwork(const Graph &graph, std::mt19937 &random,
                unsigned forbiddenOdds = 6) {
    auto drawCosts = [&](size_t count) {
      std::vector<double> costs(count);
      for (double &cost : costs)
        cost = static_cast<double>(random() % 20);
      return costs;
    };
    for (unsigned variable = 0; variable < kNumVariables; ++variable) {
      std::vector<double> costs = drawCosts(1 + random() % 4);
      start.push_back(random() % costs.size());
      for (size_t label = 0; label < costs.size(); ++label)
        if (label != start.back() && random() % forbiddenOdds == 0)
          costs[label] = INFINITY;
      network.addVariable(costs);
    }
    for (auto [first, second] : graph) {
      if (random() % 2)
        std::swap(first, second);
      tables.push_back(drawCosts(network.getCosts(first).size() *
                                 network.getCosts(second).size()));
      network.addEdge(
          {first, second, tables.back(), static_cast<double>(random() % 4)});
    }
  }

  std::deque<std::vector<double>> tables;
  CostNetwork network;
  Labels start;
};
} // namespace

static double findOptimum(const CostNetwork &network) {
  Labels labels(network.getNumVariables());
  auto advance = [&] {
    for (unsigned variable = 0; variable < labels.size(); ++variable) {
      if (++labels[variable] < network.getCosts(variable).size())
        return true;
      labels[variable] = 0;
    }
    return false;
  };
  double least = network.evaluate(labels);
  while (advance())
    least = std::min(least, network.evaluate(labels));
  return least;
}

static Graph drawForest(std::mt19937 &random) {
  Graph graph;
  for (unsigned variable = 1; variable < kNumVariables; ++variable)
    if (random() % 8 != 0)
      graph.emplace_back(random() % variable, variable);
  return graph;
}

/// Each new variable makes a path beside an edge, or in its place.
static Graph drawSeriesParallel(std::mt19937 &random) {
  Graph graph{{0, 1}, {0, 1}};
  for (unsigned variable = 2; variable < kNumVariables; ++variable) {
    size_t index = random() % graph.size();
    auto [first, second] = graph[index];
    if (random() % 3 == 0)
      graph.erase(graph.begin() + static_cast<ptrdiff_t>(index));
    graph.emplace_back(first, variable);
    graph.emplace_back(variable, second);
  }
  return graph;
}

static Graph drawDense(std::mt19937 &random) {
  Graph graph;
  for (unsigned first = 0; first < kNumVariables; ++first)
    for (unsigned second = 0; second < first; ++second)
      if (random() % 5 != 0)
        graph.emplace_back(first, second);
  return graph;
}

static void expectExact(Graph (*draw)(std::mt19937 &)) {
  for (unsigned seed = 0; seed < kNumSeeds; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    RandomNetwork problem(draw(random), random);
    CostNetwork::Solution solution = problem.network.solve(problem.start);
    double optimum = findOptimum(problem.network);
    ASSERT_EQ(problem.network.evaluate(solution.labels), optimum);
    ASSERT_EQ(solution.cost, optimum);
    ASSERT_EQ(solution.lowerBound, optimum);
  }
}

TEST(CostNetwork, AddsLabelsAndWeightedEdges) {
  CostNetwork network;
  unsigned first = network.addVariable({1, 2});
  unsigned second = network.addVariable({10, 20, 30});
  std::vector<double> table{100, 200, 300, 400, 500, 600};
  network.addEdge({first, second, table, 2});
  EXPECT_EQ(network.evaluate({0, 2}), 631);
  EXPECT_EQ(network.evaluate({1, 0}), 812);
}

TEST(CostNetwork, SolvesAnEmptyNetwork) {
  CostNetwork::Solution solution = CostNetwork().solve({});
  EXPECT_TRUE(solution.labels.empty());
  EXPECT_EQ(solution.cost, 0);
  EXPECT_EQ(solution.lowerBound, 0);
}

TEST(CostNetwork, IsExactOnForests) { expectExact(drawForest); }

TEST(CostNetwork, IsExactOnSeriesParallelGraphs) {
  expectExact(drawSeriesParallel);
}

TEST(CostNetwork, BoundsTheOptimumOfDenseGraphsAndMostlyFindsIt) {
  unsigned numOptimal = 0, numProved = 0;
  for (unsigned seed = 0; seed < kNumSeeds; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    RandomNetwork problem(drawDense(random), random);
    CostNetwork::Solution solution = problem.network.solve(problem.start);
    double optimum = findOptimum(problem.network);
    ASSERT_EQ(solution.cost, problem.network.evaluate(solution.labels));
    ASSERT_LE(solution.lowerBound, optimum + kRounding);
    ASSERT_LE(solution.cost, problem.network.evaluate(problem.start));
    numOptimal += solution.cost == optimum;
    numProved += solution.cost - solution.lowerBound < 1;
  }
  EXPECT_GE(numOptimal, kNumSeeds * 9 / 10);
  EXPECT_GE(numProved, kNumSeeds / 2);
}

TEST(CostNetwork, TakesNoForbiddenLabel) {
  for (unsigned seed = 0; seed < kNumSeeds; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    RandomNetwork problem(drawDense(random), random, /*forbiddenOdds=*/2);
    CostNetwork::Solution solution = problem.network.solve(problem.start);
    ASSERT_TRUE(std::isfinite(problem.network.evaluate(solution.labels)));
    ASSERT_TRUE(std::isfinite(solution.lowerBound));
    ASSERT_LE(solution.lowerBound, findOptimum(problem.network) + kRounding);
  }
}

TEST(CostNetwork, KeepsTheStartWhereLittleIsGained) {
  CostNetwork network;
  network.addVariable({0, 0});
  network.addVariable({0, 1});
  network.addVariable({0, 5});
  EXPECT_EQ(network.solve({1, 1, 1}).labels, (Labels{1, 0, 0}));

  CostNetwork::Solution solution = network.solve({1, 1, 1}, /*minGain=*/2);
  EXPECT_EQ(solution.labels, (Labels{1, 1, 0}));
  EXPECT_EQ(solution.cost, 1);
  EXPECT_EQ(solution.lowerBound, 0);
}

TEST(CostNetwork, IsDeterministic) {
  for (unsigned seed = 0; seed < kNumSeeds; ++seed) {
    std::mt19937 random(seed), same(seed);
    RandomNetwork problem(drawDense(random), random),
        copy(drawDense(same), same);
    CostNetwork::Solution first = problem.network.solve(problem.start),
                          second = copy.network.solve(copy.start);
    ASSERT_EQ(first.labels, second.labels) << "seed " << seed;
    ASSERT_EQ(first.lowerBound, second.lowerBound) << "seed " << seed;
  }
}
