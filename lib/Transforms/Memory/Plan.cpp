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

#include "mlir/Pass/Pass.h"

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

/// Copies the functions into the module of a plan, and finishes it. As a pass,
/// it lets the pass manager spread the plans over its threads.
class Plan::Trial : public PassWrapper<Trial, OperationPass<ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Trial)

  Trial(ArrayRef<func::FuncOp> functions, ArrayRef<std::shared_ptr<Plan>> plans,
        MutableArrayRef<OpPassManager> pipelines, const Machine &machine)
      : functions(functions), plans(plans), pipelines(pipelines),
        machine(machine) {}

  StringRef getName() const override { return "FinishPlan"; }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    for (auto [plan, pipeline] : llvm::zip_equal(plans, pipelines)) {
      if (*plan->module != module)
        continue;
      for (func::FuncOp function : functions)
        module.push_back(function.clone());
      plan->hasFailed = failed(holdDiagnostics(
          &getContext(), plan->diagnostics,
          [&, &passes = pipeline] { return runPipeline(passes, module); }));
      if (!plan->hasFailed)
        plan->measure(module, machine);
    }
  }

private:
  ArrayRef<func::FuncOp> functions;
  ArrayRef<std::shared_ptr<Plan>> plans;
  MutableArrayRef<OpPassManager> pipelines;
  const Machine &machine;
};

SmallVector<std::shared_ptr<Plan>, 2>
Plan::create(ModuleOp parent, ArrayRef<func::FuncOp> functions,
             const Machine &machine, MutableArrayRef<OpPassManager> pipelines,
             RunPipeline run) {
  OwningOpRef<ModuleOp> all = ModuleOp::create(parent.getLoc());
  SmallVector<std::shared_ptr<Plan>, 2> plans(pipelines.size());
  for (std::shared_ptr<Plan> &plan : plans) {
    plan = std::make_shared<Plan>();
    plan->module = ModuleOp::create(parent.getLoc());
    for (Operation &op : *parent.getBody())
      if (isa<SymbolOpInterface>(op) && !isa<func::FuncOp, ModuleOp>(op))
        plan->module->push_back(op.clone());
    all->push_back(*plan->module);
  }

  OpPassManager pm(ModuleOp::getOperationName());
  pm.addNestedPass<ModuleOp>(
      std::make_unique<Trial>(functions, plans, pipelines, machine));
  all->setSymName(kTrialModule);
  parent.push_back(*all);
  LogicalResult status = run(pm, *all);
  (*all)->remove();
  for (std::shared_ptr<Plan> &plan : plans)
    (*plan->module)->remove();
  const auto *broken = llvm::find_if(
      plans, [](const std::shared_ptr<Plan> &plan) { return plan->hasFailed; });
  if (broken != plans.end())
    (*broken)->emitDiagnostics();
  if (failed(status) || broken != plans.end())
    plans.clear();
  return plans;
}

void Plan::measure(ModuleOp finished, const Machine &machine) {
  seconds = 0;
  for (ArrayRef<func::FuncOp> program : getPrograms(finished)) {
    std::optional<Schedule> schedule = Schedule::get(program, machine);
    roughSeconds += schedule ? schedule->time.getTotal() : 0;
    if (seconds && schedule && schedule->isExact)
      *seconds += schedule->time.getTotal();
    else
      seconds.reset();
    Report report(program);
    bytesSent += std::round(report.bytesSent);
    expectedBytes += std::round(report.expectedBytes);
    lowerBounds.push_back(report.lowerBound);
    std::optional<ProgramMemory> own = ProgramMemory::get(program);
    if (own && own->peakBytes >= memory.peakBytes) {
      memory = std::move(*own);
      largest = program.front();
    }
  }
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
