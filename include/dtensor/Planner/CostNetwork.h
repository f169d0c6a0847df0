//===- CostNetwork.h - Least-cost labelling of a graph --------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_PLANNER_COSTNETWORK_H
#define DTENSOR_PLANNER_COSTNETWORK_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

namespace mlir::dtensor {

/// Variables that each take one of a few labels, at a cost for each label and
/// for each pair of labels on an edge. An infinite cost forbids a label; those
/// of edges are finite. To find the cheapest labels is MAP inference in a
/// pairwise Markov random field, which compilers know as PBQP.
class CostNetwork {
public:
  using Labels = llvm::SmallVector<unsigned, 0>;

  struct Edge {
    unsigned first, second;
    /// A row for each label of `first`. Edges may share a table.
    llvm::ArrayRef<double> table;
    double weight;
  };

  struct Solution {
    Labels labels;
    double cost;
    /// No labelling costs less.
    double lowerBound;
  };

  /// Returns the number of the variable.
  unsigned addVariable(llvm::ArrayRef<double> labelCosts);
  /// The table must outlive the network, and the ends must differ.
  void addEdge(const Edge &edge) { edges.push_back(edge); }

  unsigned getNumVariables() const { return starts.size() - 1; }
  llvm::ArrayRef<double> getCosts(unsigned variable) const {
    return llvm::ArrayRef(costs).slice(starts[variable],
                                       starts[variable + 1] - starts[variable]);
  }
  llvm::ArrayRef<Edge> getEdges() const { return edges; }

  double evaluate(const Labels &labels) const;

  /// Improves on `start`, whose cost is finite, and keeps its labels wherever
  /// others would gain less than `minGain`. The result is the optimum if the
  /// graph is series-parallel, and often otherwise.
  Solution solve(const Labels &start, double minGain = 0) const;

private:
  double getCost(const Edge &edge, unsigned first, unsigned second) const {
    return edge.weight *
           edge.table[first * getCosts(edge.second).size() + second];
  }
  Labels fuse(const Labels &start, const Labels &proposal,
              double minGain) const;

  llvm::SmallVector<double, 0> costs;
  llvm::SmallVector<size_t, 0> starts = {0};
  llvm::SmallVector<Edge, 0> edges;
};

} // namespace mlir::dtensor

#endif // DTENSOR_PLANNER_COSTNETWORK_H
