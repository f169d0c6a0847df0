//===- ChoosePlan.h - Finishing several plans, to keep one ----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_TRANSFORMS_CHOOSEPLAN_H
#define DTENSOR_TRANSFORMS_CHOOSEPLAN_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::dtensor {

/// What sets one plan for a program apart from another.
struct PlanSettings {
  /// Whether layouts are chosen by cost, and not by propagation alone.
  bool solves = true;
  /// The options of `--dtensor-solve-layouts` and `--dtensor-gather-again`.
  std::optional<double> growthPrice = std::nullopt;
  double memoryPrice = 0, regatheredShare = 0;
  /// A batch of collectives keeps all its values live at once.
  bool batches = true;
  /// The counts of `--dtensor-chunk`.
  SmallVector<int64_t, 2> chunks = {};
};

struct PlanSearch {
  /// Adds the passes from a global program to a finished per-device program.
  std::function<void(OpPassManager &, const PlanSettings &)> buildPlan;
  /// If there is one, adds the passes after which the arguments of a function
  /// are all its memory. They confirm that the chosen plan meets the limit.
  std::function<void(OpPassManager &)> buildLowering;
  bool solves;
  std::optional<int64_t> memoryLimit;
  /// The settings of the machine on which to compare times, if there is one.
  SmallVector<std::string> machine = {};
  /// Adds the passes that recompute at a price in a finished plan, and then
  /// batch its collectives if they are to.
  std::function<void(OpPassManager &, double price, bool batches)>
      buildRecomputation = nullptr;
  /// A plan fits if its predicted peak does, with this share of it added.
  double memoryMargin = 0;
  /// Whether the plan that holds least is kept if none fits.
  bool keepsSmallest = false;
  /// If the chunks are given, they and the price of memory are not searched.
  SmallVector<int64_t, 2> chunks = {};
  double memoryPrice = 0;
  bool reordersFloatSums = true;
};

/// Runs passes on a module that is nested in the one being planned.
using RunPipeline = function_ref<LogicalResult(OpPassManager &, ModuleOp)>;

/// Finishes some plans for each program of `module`, and keeps the one that
/// sends least, or on a machine is fastest, among those that fit. With no
/// limit, a plan fits if its peak is at most 1.1 times that of
/// propagation alone, or 1 MiB more.
LogicalResult choosePlans(ModuleOp module, const PlanSearch &search,
                          RunPipeline runPipeline);

} // namespace mlir::dtensor

#endif // DTENSOR_TRANSFORMS_CHOOSEPLAN_H
