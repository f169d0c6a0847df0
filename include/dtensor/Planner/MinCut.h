//===- MinCut.h - The cheapest cut of a graph -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_PLANNER_MINCUT_H
#define DTENSOR_PLANNER_MINCUT_H

#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/DynamicAPInt.h"
#include "llvm/ADT/SmallVector.h"

namespace mlir::dtensor {

/// Finds the cheapest set of edges that parts a source from a sink.
///
/// This is push-relabel (Goldberg and Tarjan, "A new approach to the
/// maximum-flow problem", 1988), in waves with global relabelling. It keeps a
/// preflow: no edge carries more than its cost, and no node gives more than it
/// gets. Each wave labels the nodes with their distance to the sink, then
/// pushes all the excess that it can downhill. A tree takes two waves, so its
/// time is linear, where augmenting one path at a time would be quadratic.
class MinCut {
public:
  using Cost = llvm::DynamicAPInt;
  static constexpr unsigned kSource = 0, kSink = 1;

  unsigned addNode();
  /// An edge with no cost cannot be cut. Those that leave the source need one.
  void addEdge(unsigned from, unsigned to, std::optional<Cost> cost = {});

  /// The nodes on the source's side. Of all the cheapest cuts, this is the one
  /// nearest to the source.
  llvm::BitVector solve();

private:
  /// Arcs `2i` and `2i + 1` are an edge and its reverse.
  struct Arc {
    unsigned to;
    Cost room;
    bool isUnbounded;

    bool isOpen() const { return isUnbounded || room > 0; }
  };
  struct Node {
    llvm::SmallVector<unsigned, 3> arcs;
    Cost excess;
  };

  void push(unsigned arc, const Cost &amount);
  /// Returns whether any flow moved.
  bool runWave();

  llvm::SmallVector<Node, 0> nodes{2};
  llvm::SmallVector<Arc, 0> arcs;
};

} // namespace mlir::dtensor

#endif // DTENSOR_PLANNER_MINCUT_H
