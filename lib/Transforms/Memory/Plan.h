//===- Plan.h - One way to partition some functions -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_TRANSFORMS_MEMORY_PLAN_H
#define DTENSOR_LIB_TRANSFORMS_MEMORY_PLAN_H

#include "dtensor/Analysis/Machine.h"
#include "dtensor/Analysis/Memory.h"
#include "dtensor/Transforms/ChoosePlan.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::dtensor {

/// Partitioned copies of some functions, what they cost, and what the passes
/// had to say of them.
class Plan {
public:
  /// Runs each of `pipelines` on its own copy of `functions`, all at once if
  /// the context has threads. `run` runs passes on a module nested in `parent`.
  /// The result is empty if a pipeline fails, whose errors are then emitted.
  static SmallVector<std::shared_ptr<Plan>, 2>
  create(ModuleOp parent, ArrayRef<func::FuncOp> functions,
         const Machine &machine, MutableArrayRef<OpPassManager> pipelines,
         RunPipeline run);

  /// Whether this is faster than `other`. If that is not known, whether it
  /// sends no more, be it in one trip of a loop of unknown length or in many.
  /// At equal cost, the lower peak wins.
  bool beats(const Plan &other) const;

  /// The peak once `lowering` has planned the buffers. A program that cannot be
  /// lowered will not run there, and keeps its predicted peak.
  int64_t measurePeak(function_ref<void(OpPassManager &)> lowering) const;

  /// Reports the lower bound that the search for `solved` arrived at.
  void inheritBound(const Plan &solved);

  /// Puts the plan in the place of `functions`, and emits its diagnostics.
  void commit(ArrayRef<func::FuncOp> functions);

  OwningOpRef<ModuleOp> module;
  /// Summed over the programs, as in a `Report`.
  double bytesSent = 0, expectedBytes = 0;
  /// Likewise, if there is a machine and the time of each is known.
  std::optional<double> seconds;
  /// The same with any loop of unknown length counted once, or else zero.
  double roughSeconds = 0;
  /// The plan that this one was made from, whose diagnostics are its own too.
  std::shared_ptr<Plan> base;
  /// For each program, if the solver minimized its bytes.
  SmallVector<std::optional<double>, 1> lowerBounds;
  /// Of the program that needs most, which `largest` is a function of.
  ProgramMemory memory;
  func::FuncOp largest;

private:
  class Trial;

  void measure(ModuleOp finished, const Machine &machine);
  void emitDiagnostics();

  std::vector<Diagnostic> diagnostics;
  bool hasFailed = false;
};

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_TRANSFORMS_MEMORY_PLAN_H
