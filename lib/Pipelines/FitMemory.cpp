//===- FitMemory.cpp - Partitions under a memory limit --------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Memory.h"
#include "dtensor/Analysis/Ranks.h"
#include "dtensor/Analysis/Report.h"

#include "mlir/Pass/PassManager.h"

using namespace mlir;
using namespace mlir::dtensor;

/// The prices of memory to try, in bytes sent for each byte held.
static constexpr double kMemoryPrices[] = {0, 1.0 / 16, 1, 16};
/// How often the range of the share to gather again is halved.
static constexpr unsigned kNumBisections = 4;

namespace {
/// A plan, and the program of the module that needs most under it.
struct Trial {
  Thrift thrift;
  double bytesSent = 0;
  std::optional<Location> loc;
  ProgramMemory memory;
};

class FitMemoryPass
    : public PassWrapper<FitMemoryPass, OperationPass<ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(FitMemoryPass)

  explicit FitMemoryPass(const PartitionOptions &given) {
    options.copyOptionValuesFrom(given);
  }
  FitMemoryPass(const FitMemoryPass &other) : FitMemoryPass(other.options) {}

  StringRef getName() const override { return "FitMemory"; }
  void getDependentDialects(DialectRegistry &registry) const override;
  void runOnOperation() override;

private:
  FailureOr<Trial> measure(Thrift thrift);
  /// Keeps the trial if it is the best so far, and returns whether it fits.
  FailureOr<bool> attempt(Thrift thrift);
  LogicalResult search();
  void reportNoFit();

  PartitionOptions options;
  std::optional<Trial> cheapest, smallest;
};
} // namespace

void FitMemoryPass::getDependentDialects(DialectRegistry &registry) const {
  OpPassManager pm(ModuleOp::getOperationName());
  buildPlanPipeline(pm, options, {});
  pm.getDependentDialects(registry);
  addProfilingDialects(registry);
}

FailureOr<Trial> FitMemoryPass::measure(Thrift thrift) {
  // Only the plan that is chosen has its say.
  ScopedDiagnosticHandler silencer(&getContext(), [](Diagnostic &diagnostic) {
    return success(diagnostic.getSeverity() != DiagnosticSeverity::Error);
  });
  OwningOpRef<ModuleOp> module = getOperation().clone();
  PassManager pm(&getContext());
  pm.enableVerifier(false);
  buildPlanPipeline(pm, options, thrift);
  if (failed(pm.run(*module)))
    return failure();

  Trial trial{thrift, 0, std::nullopt, {}};
  for (ArrayRef<func::FuncOp> functions : getPrograms(*module)) {
    FailureOr<ProgramMemory> memory = profileMemory(functions);
    if (failed(memory))
      return failure();
    trial.bytesSent += Report(functions).bytesSent;
    if (memory->peakBytes > trial.memory.peakBytes) {
      trial.loc = functions.front()->getLoc();
      trial.memory = std::move(*memory);
    }
  }
  return trial;
}

FailureOr<bool> FitMemoryPass::attempt(Thrift thrift) {
  FailureOr<Trial> trial = measure(thrift);
  if (failed(trial))
    return failure();
  bool fits = trial->memory.peakBytes <= options.memoryLimit;
  if (!smallest || trial->memory.peakBytes < smallest->memory.peakBytes)
    smallest = *trial;
  if (fits && (!cheapest || trial->bytesSent < cheapest->bytesSent))
    cheapest = *trial;
  return fits;
}

/// At the lowest price that lets anything fit, gathers again as little as will.
LogicalResult FitMemoryPass::search() {
  if (FailureOr<bool> fits = attempt({}); failed(fits) || *fits)
    return fits;
  for (double price :
       ArrayRef(kMemoryPrices)
           .take_front(options.solve ? std::size(kMemoryPrices) : 1)) {
    double low = 0, high = 1;
    for (double share : {low, high}) {
      FailureOr<bool> fits = attempt({price, share, /*batches=*/false});
      if (failed(fits) || (*fits && share == low))
        return fits;
    }
    for (unsigned step = 0; cheapest && step < kNumBisections; ++step) {
      double share = (low + high) / 2;
      FailureOr<bool> fits = attempt({price, share, /*batches=*/false});
      if (failed(fits))
        return failure();
      (*fits ? high : low) = share;
    }
    if (cheapest)
      break;
  }
  return success();
}

void FitMemoryPass::reportNoFit() {
  auto format = [](int64_t bytes) {
    return formatCount(static_cast<double>(bytes));
  };
  InFlightDiagnostic error = emitError(*smallest->loc)
                             << "no plan fits the memory limit of "
                             << format(options.memoryLimit)
                             << " bytes; the smallest peak found is "
                             << format(smallest->memory.peakBytes) << " bytes";
  const MemoryProfile &worst = *llvm::max_element(
      smallest->memory.stages, [](const auto &lhs, const auto &rhs) {
        return lhs.peakBytes < rhs.peakBytes;
      });
  for (const MemoryProfile::Buffer &buffer : worst.largest)
    error.attachNote(buffer.loc)
        << "live at the peak: " << format(buffer.bytes) << " bytes of "
        << (buffer.isBoundary ? "an argument or a result, " : "")
        << RankedTensorType::get(buffer.type.getShape(),
                                 buffer.type.getElementType());
}

void FitMemoryPass::runOnOperation() {
  cheapest = smallest = std::nullopt;
  if (failed(search()))
    return signalPassFailure();
  if (!cheapest) {
    reportNoFit();
    return signalPassFailure();
  }
  OpPassManager pm(ModuleOp::getOperationName());
  buildPlanPipeline(pm, options, cheapest->thrift);
  if (failed(runPipeline(pm, getOperation())))
    signalPassFailure();
}

std::unique_ptr<Pass>
dtensor::createFitMemory(const PartitionOptions &options) {
  return std::make_unique<FitMemoryPass>(options);
}
