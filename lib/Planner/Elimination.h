//===- Elimination.h - Exact reduction of a cost network ------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_PLANNER_ELIMINATION_H
#define DTENSOR_LIB_PLANNER_ELIMINATION_H

#include "dtensor/Planner/CostNetwork.h"

#include "llvm/ADT/DenseMap.h"

namespace mlir::dtensor {

/// Removes variables with at most two neighbours, until none is left, by
/// folding the best label of each into its neighbours' costs. That loses
/// nothing. These are the reductions R0, RI and RII of Scholz and Eckstein,
/// "Register allocation for irregular architectures", 2002.
class Elimination {
public:
  using Labels = CostNetwork::Labels;

  explicit Elimination(const CostNetwork &network);

  /// The network of the variables that remain.
  const CostNetwork &getCore() const { return core; }
  /// The least cost of the parts that have vanished altogether.
  double getSettledCost() const { return settledCost; }

  /// The labels of the core among `labels`.
  Labels restrict(const Labels &labels) const;
  /// The best labels for all variables, given those of the core.
  Labels extend(const Labels &coreLabels) const;

private:
  /// An edge, with its table in `pool`.
  struct Link {
    unsigned first, second;
    size_t table;
    bool isGone = false;

    unsigned getOther(unsigned end) const {
      return end == first ? second : first;
    }
  };
  struct Variable {
    llvm::SmallVector<double, 6> costs;
    /// Once it is removed, those that it had then.
    llvm::SmallVector<unsigned, 4> links = {};
    unsigned degree = 0;
    bool isGone = false;
  };

  /// The cost on `link` when `end` has `label` and the other end `otherLabel`.
  double &at(const Link &link, unsigned end, unsigned label,
             unsigned otherLabel) {
    return pool[locate(link, end, label, otherLabel)];
  }
  size_t locate(const Link &link, unsigned end, unsigned label,
                unsigned otherLabel) const;
  Link getOrAddLink(unsigned first, unsigned second);
  void remove(unsigned variable);
  void addNetwork(const CostNetwork &network);
  void buildCore();

  llvm::SmallVector<Variable, 0> variables;
  llvm::SmallVector<Link, 0> links;
  llvm::DenseMap<std::pair<unsigned, unsigned>, unsigned> linkOf;
  llvm::SmallVector<double, 0> pool;

  llvm::SmallVector<unsigned, 0> removed, kept;
  double settledCost = 0;
  CostNetwork core;
};

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_PLANNER_ELIMINATION_H
