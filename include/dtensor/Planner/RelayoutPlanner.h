//===- RelayoutPlanner.h - Cheapest change of sharding --------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_PLANNER_RELAYOUTPLANNER_H
#define DTENSOR_PLANNER_RELAYOUTPLANNER_H

#include "dtensor/Support/Sharding.h"

#include <unordered_map>

namespace mlir::dtensor {

/// One collective, or local slice, of a relayout.
struct RelayoutStep {
  enum class Kind {
    /// Appends unused axes to dims. Local.
    Slice,
    /// Removes axes from the ends of dims.
    Gather,
    /// Moves axes from the end of one dim to the end of another.
    AllToAll,
    /// Changes the axes but not the number of shards of each dim.
    Permute,
    /// Removes partial axes.
    Reduce,
    /// Moves partial axes to the ends of dims.
    ReduceScatter,
    /// Makes unused axes partial. Local.
    Unreduce,
  };

  Kind kind;
  /// The sharding after the step.
  Sharding result;
};

struct RelayoutPlan {
  llvm::SmallVector<RelayoutStep, 2> steps;
  /// The elements that one device sends, under the ring model.
  double elementsSent = 0;
};

/// Finds the steps from one sharding to another that send the fewest elements,
/// and among those the fewest collectives, by a shortest-path search.
///
/// No step leaves a dim in blocks other than `getBlockSize` gives. Where the
/// blocks before and after a step do not nest, the step moves their boundaries
/// on its coarser side, and pays for it.
class RelayoutPlanner {
public:
  /// The plan stays valid as long as the planner. `shape` is the global one.
  const RelayoutPlan &plan(llvm::ArrayRef<int64_t> shape, const Sharding &from,
                           const Sharding &to);

private:
  struct Problem {
    Shape shape;
    Sharding from, to;

    bool operator==(const Problem &other) const {
      return shape == other.shape && from == other.from && to == other.to;
    }
  };
  struct ProblemHash {
    size_t operator()(const Problem &problem) const;
  };

  std::unordered_map<Problem, RelayoutPlan, ProblemHash> plans;
  /// Of the normal forms that problems share, whose axes are of no real mesh.
  std::unordered_map<Problem, RelayoutPlan, ProblemHash> normalPlans;
  unsigned numLongSearches = 0;
};

/// The elements that one device sends in a step of `kind` from `from` to `to`.
double getStepCost(RelayoutStep::Kind kind, llvm::ArrayRef<int64_t> shape,
                   const Sharding &from, const Sharding &to);

/// The local shape that a collective between `self` and `other` has on the side
/// of `self`: on each dim, a whole number of the finer of the two blocks.
Shape getNestedShape(llvm::ArrayRef<int64_t> shape, const Sharding &self,
                     const Sharding &other);

/// Whether to change the blocks of `sharding` from one shape to another sends
/// anything. A dim that is whole is only padded or trimmed.
bool movesBoundaries(const Sharding &sharding, llvm::ArrayRef<int64_t> from,
                     llvm::ArrayRef<int64_t> to);

} // namespace mlir::dtensor

#endif // DTENSOR_PLANNER_RELAYOUTPLANNER_H
