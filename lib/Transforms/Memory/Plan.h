//===- Plan.h - One way to partition some functions -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_TRANSFORMS_MEMORY_PLAN_H
#define DTENSOR_LIB_TRANSFORMS_MEMORY_PLAN_H

#include "dtensor/Analysis/Memory.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::dtensor {

/// Partitioned copies of some functions, what they cost, and what the passes
/// had to say of them.
class Plan {
public:
  /// Runs the passes of a plan on a module that is nested in the pass's own.
  using Run = function_ref<LogicalResult(ModuleOp)>;

  /// Null if the passes fail, whose errors are then emitted.
  static std::unique_ptr<Plan> create(ArrayRef<func::FuncOp> functions,
                                      Run run);

  /// Whether this sends no more than `other`, be it in one trip of a loop of
  /// unknown length or in many. At equal cost, the lower peak wins.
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
  /// For each program, if the solver minimized its bytes.
  SmallVector<std::optional<double>, 1> lowerBounds;
  /// Of the program that needs most, which `largest` is a function of.
  ProgramMemory memory;
  func::FuncOp largest;

private:
  void emitDiagnostics();

  std::vector<Diagnostic> diagnostics;
};

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_TRANSFORMS_MEMORY_PLAN_H
