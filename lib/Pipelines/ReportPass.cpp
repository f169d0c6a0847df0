//===- ReportPass.cpp - Explains a per-device program ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Memory.h"
#include "dtensor/Analysis/Ranks.h"
#include "dtensor/Analysis/Report.h"
#include "dtensor/Utils/Files.h"

#include "mlir/Pass/Pass.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::dtensor;

namespace {
struct ReportPass : PassWrapper<ReportPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ReportPass)

  ReportPass() = default;
  ReportPass(const ReportPass &other) : PassWrapper(other) {}

  StringRef getArgument() const override { return "dtensor-report"; }
  StringRef getDescription() const override {
    return "List the collectives of a per-device program, with their reasons, "
           "and its costs";
  }
  void getDependentDialects(DialectRegistry &registry) const override {
    addProfilingDialects(registry);
  }
  void runOnOperation() override;

  Option<bool> json{
      *this, "json",
      llvm::cl::desc("Write JSON, with an entry for each program")};
  Option<std::string> file{
      *this, "file",
      llvm::cl::desc(
          "Where to write; - is standard output (default: standard error)")};
};
} // namespace

/// A program that cannot be compiled, as with dynamic shapes, has no peak.
static std::optional<ProgramMemory>
tryProfiling(ArrayRef<func::FuncOp> functions) {
  ScopedDiagnosticHandler silencer(functions.front()->getContext(),
                                   [](Diagnostic &) {});
  return profileMemory(functions);
}

void ReportPass::runOnOperation() {
  markAllAnalysesPreserved();
  std::string text;
  llvm::raw_string_ostream os(text);
  llvm::json::Array entries;
  for (ArrayRef<func::FuncOp> functions : getPrograms(getOperation())) {
    Report report(functions);
    std::optional<ProgramMemory> memory = tryProfiling(functions);
    StringRef name = getProgramName(functions.front());
    if (json) {
      llvm::json::Value entry = toJSON(report);
      (*entry.getAsObject())["name"] =
          llvm::json::isUTF8(name) ? name.str() : llvm::json::fixUTF8(name);
      (*entry.getAsObject())["memory"] = memory ? toJSON(*memory) : nullptr;
      entries.push_back(std::move(entry));
      continue;
    }
    print(report, os << "@" << name << ", for each device and call:\n");
    os << "  peak memory: "
       << (memory ? formatCount(static_cast<double>(memory->peakBytes))
                  : "unknown")
       << "\n";
  }
  if (json)
    os << llvm::formatv("{0:2}\n", llvm::json::Value(std::move(entries)));

  if (file.empty()) {
    llvm::errs() << text;
    return;
  }
  if (llvm::Error error = writeWhole(file, text)) {
    emitError(getOperation().getLoc(), "cannot write the report: ")
        << llvm::toString(std::move(error));
    signalPassFailure();
  }
}

std::unique_ptr<Pass> dtensor::createReport() {
  return std::make_unique<ReportPass>();
}
