//===- Plan.cpp - One way to partition some functions ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Plan.h"
#include "../Collectives/Remarks.h"
#include "dtensor/Analysis/Ranks.h"
#include "dtensor/Analysis/Report.h"
#include "dtensor/Analysis/Time.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"

#include "llvm/Support/Threading.h"

using namespace mlir;
using namespace mlir::dtensor;

/// Runs `action`, and keeps its diagnostics. Other threads may be at work on
/// other modules, and theirs go on.
static LogicalResult holdDiagnostics(MLIRContext *context,
                                     std::vector<Diagnostic> &held,
                                     function_ref<LogicalResult()> action) {
  ScopedDiagnosticHandler handler(
      context, [&, thread = llvm::get_threadid()](Diagnostic &diagnostic) {
        if (thread != llvm::get_threadid())
          return failure();
        held.push_back(std::move(diagnostic));
        return success();
      });
  return action();
}

void Plan::emitDiagnostics() {
  if (base)
    base->emitDiagnostics();
  for (Diagnostic &diagnostic : diagnostics)
    releaseDiagnostic(std::move(diagnostic));
  diagnostics.clear();
}

std::unique_ptr<Plan> Plan::create(ModuleOp parent,
                                   ArrayRef<func::FuncOp> functions,
                                   const Machine &machine, Run run) {
  auto plan = std::make_unique<Plan>();
  ModuleOp module = *(plan->module = ModuleOp::create(parent.getLoc(),
                                                      StringRef(kTrialModule)));
  for (Operation &op : *parent.getBody())
    if (isa<SymbolOpInterface>(op) && !isa<func::FuncOp, ModuleOp>(op))
      module.push_back(op.clone());
  for (func::FuncOp function : functions)
    module.push_back(function.clone());

  parent.push_back(module);
  LogicalResult status = holdDiagnostics(module.getContext(), plan->diagnostics,
                                         [&] { return run(module); });
  module->remove();
  if (failed(status)) {
    plan->emitDiagnostics();
    return nullptr;
  }

  plan->seconds = 0;
  for (ArrayRef<func::FuncOp> program : getPrograms(module)) {
    std::optional<Schedule> schedule = Schedule::get(program, machine);
    plan->roughSeconds += schedule ? schedule->time.getTotal() : 0;
    if (plan->seconds && schedule && schedule->isExact)
      *plan->seconds += schedule->time.getTotal();
    else
      plan->seconds.reset();
    Report report(program);
    plan->bytesSent += std::round(report.bytesSent);
    plan->expectedBytes += std::round(report.expectedBytes);
    plan->lowerBounds.push_back(report.lowerBound);
    std::optional<ProgramMemory> memory = ProgramMemory::get(program);
    if (memory && memory->peakBytes >= plan->memory.peakBytes) {
      plan->memory = std::move(*memory);
      plan->largest = program.front();
    }
  }
  return plan;
}

bool Plan::beats(const Plan &other) const {
  if (seconds && other.seconds && *seconds != *other.seconds)
    return *seconds < *other.seconds;
  if (bytesSent == other.bytesSent && expectedBytes == other.expectedBytes)
    return memory.peakBytes <= other.memory.peakBytes;
  return bytesSent <= other.bytesSent && expectedBytes <= other.expectedBytes;
}

int64_t Plan::measurePeak(function_ref<void(OpPassManager &)> lowering) const {
  int64_t peak = 0;
  for (ArrayRef<func::FuncOp> program : getPrograms(*module)) {
    OwningOpRef<ModuleOp> lowered = extractStages(program);
    PassManager pm(lowered->getContext());
    pm.enableVerifier(false);
    lowering(pm);
    std::vector<Diagnostic> ignored;
    if (failed(holdDiagnostics(pm.getContext(), ignored,
                               [&] { return pm.run(*lowered); })))
      return memory.peakBytes;

    DeviceTally devices;
    for (auto [function, stage] :
         llvm::zip_equal(program, lowered->getOps<func::FuncOp>()))
      devices.add(
          function,
          llvm::sum_of(
              llvm::map_range(stage.getArgumentTypes(), getTensorBytes), 0.0));
    peak = std::max(peak, static_cast<int64_t>(devices.getMost()));
  }
  return peak;
}

void Plan::inheritBound(const Plan &solved) {
  for (auto [program, bound] :
       llvm::zip_equal(getPrograms(*module), solved.lowerBounds)) {
    if (!bound || this == &solved)
      continue;
    for (func::FuncOp function : program)
      function->removeAttr(DTensorDialect::kSearchGapAttr);
    double gap = std::max(0.0, Report(program).bytesSent - *bound);
    program.front()->setAttr(DTensorDialect::kSearchGapAttr,
                             Builder(*module).getF64FloatAttr(gap));
  }
}

void Plan::commit(ArrayRef<func::FuncOp> functions) {
  emitDiagnostics();
  llvm::StringMap<func::FuncOp> finished;
  for (auto function : module->getOps<func::FuncOp>())
    finished[function.getName()] = function;
  for (func::FuncOp function : functions) {
    if (func::FuncOp own = finished.lookup(function.getName()))
      own->moveBefore(function);
    function.erase();
  }
}
