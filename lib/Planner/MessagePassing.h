//===- MessagePassing.h - Approximate labelling, with a bound -------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_PLANNER_MESSAGEPASSING_H
#define DTENSOR_LIB_PLANNER_MESSAGEPASSING_H

#include "dtensor/Planner/CostNetwork.h"

#include "llvm/ADT/STLFunctionalExtras.h"

namespace mlir::dtensor {

/// Sequential tree-reweighted message passing (Kolmogorov, "Convergent
/// tree-reweighted message passing for energy minimization", 2006).
class MessagePassing {
public:
  using Labels = CostNetwork::Labels;

  explicit MessagePassing(const CostNetwork &network);

  /// Offers a labelling after each round to `consider`, which returns the least
  /// cost so far. Returns a lower bound once that meets it, or stops rising.
  double run(llvm::function_ref<double(const Labels &)> consider);

  /// Changes single labels for as long as that helps.
  void polish(Labels &labels) const;

private:
  /// An edge as one of its ends sees it.
  struct Arc {
    unsigned other;
    const double *table;
    double weight;
    size_t stride, otherStride;
    /// Where the messages to this end and to the other are.
    size_t incoming, outgoing;

    double getCost(size_t label, size_t otherLabel) const {
      return weight * table[label * stride + otherLabel * otherStride];
    }
  };
  using Costs = llvm::SmallVector<double, 8>;

  /// Sends messages to the later or the earlier neighbours. Summed over a
  /// sweep, the results are a lower bound.
  double update(unsigned variable, bool toLater);
  Labels decode() const;

  const CostNetwork &network;
  llvm::SmallVector<llvm::SmallVector<Arc, 0>, 0> arcs;
  llvm::SmallVector<double, 0> messages;
};

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_PLANNER_MESSAGEPASSING_H
