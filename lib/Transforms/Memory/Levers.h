//===- Levers.h - The fastest way to fit a memory limit -------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_TRANSFORMS_MEMORY_LEVERS_H
#define DTENSOR_LIB_TRANSFORMS_MEMORY_LEVERS_H

#include "Plan.h"
#include "dtensor/Transforms/ChoosePlan.h"

namespace mlir::dtensor {

/// Memory has four levers: to split a value, to gather it again, to compute it
/// again, and to work in chunks. The first answers to the solver's price of
/// memory, the next two to that of `--dtensor-recompute`, and the last to a
/// count. This climbs through the count and the first price, and bisects the
/// second in each plan that it finishes.
class LeverSearch {
public:
  /// Returns null after an error.
  using Finish = function_ref<std::shared_ptr<Plan>(const PlanSettings &)>;
  using Recompute = function_ref<std::shared_ptr<Plan>(
      const std::shared_ptr<Plan> &, double price, bool batches)>;

  LeverSearch(const PlanSearch &search, int64_t limit, Finish finish,
              Recompute recompute)
      : search(search), limit(limit), finish(finish), recompute(recompute) {}

  /// `functions` is the global program, and `plain` its plan with no lever.
  LogicalResult run(ArrayRef<func::FuncOp> functions, const Plan &plain,
                    const Machine &machine);

  /// Tries one count of chunks and one price of memory.
  LogicalResult attempt(ArrayRef<int64_t> chunks, double memoryPrice);

  /// The fastest plan that fits, if any does, and the one that holds least.
  std::shared_ptr<Plan> fastest, smallest;

private:
  bool consider(const std::shared_ptr<Plan> &plan);

  const PlanSearch &search;
  int64_t limit;
  Finish finish;
  Recompute recompute;
};

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_TRANSFORMS_MEMORY_LEVERS_H
