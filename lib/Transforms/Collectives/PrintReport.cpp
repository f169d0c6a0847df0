//===- PrintReport.cpp - Explains a per-device program --------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Analysis/Memory.h"
#include "dtensor/Analysis/Ranks.h"
#include "dtensor/Analysis/Report.h"
#include "dtensor/Analysis/Time.h"
#include "dtensor/Dialect/DTensor/Functions.h"
#include "dtensor/Transforms/Passes.h"
#include "dtensor/Utils/Files.h"

#include "llvm/Support/FormatVariadic.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_PRINTREPORT
#include "dtensor/Transforms/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

namespace {
struct PrintReportPass : dtensor::impl::PrintReportBase<PrintReportPass> {
  using Base::Base;

  void runOnOperation() override;
};
} // namespace

void PrintReportPass::runOnOperation() {
  markAllAnalysesPreserved();
  FailureOr<Machine> parsed = Machine::parse(machine, getOperation().getLoc());
  if (failed(parsed))
    return signalPassFailure();
  std::string text;
  llvm::raw_string_ostream os(text);
  llvm::json::Array entries;
  SmallVector<SmallVector<func::FuncOp>> programs;
  getOperation().walk(
      [&](ModuleOp module) { programs.append(getPrograms(module)); });
  for (ArrayRef<func::FuncOp> functions : programs) {
    Report report(functions);
    std::optional<ProgramMemory> memory = ProgramMemory::get(functions);
    if (MeshAttr mesh = getOwnMesh(functions.front());
        mesh && failed(parsed->verifyFor(functions.front(), mesh)))
      return signalPassFailure();
    std::optional<Schedule> schedule = Schedule::get(functions, *parsed);
    StringRef name = getProgramName(functions.front());
    if (json) {
      llvm::json::Value entry = toJSON(report);
      (*entry.getAsObject())["name"] = toText(name);
      (*entry.getAsObject())["memory"] = memory ? toJSON(*memory) : nullptr;
      (*entry.getAsObject())["time"] = schedule ? toJSON(*schedule) : nullptr;
      entries.push_back(std::move(entry));
      continue;
    }
    print(report, os << "@" << name << ", for each device and call:\n");
    os << "  peak memory: "
       << (memory ? formatCount(static_cast<double>(memory->peakBytes)) +
                        " (predicted)"
                  : "unknown")
       << "\n";
    if (schedule)
      os << llvm::formatv("  seconds: {0}{1:e2} (predicted)\n",
                          schedule->isExact ? "" : "~",
                          schedule->time.getTotal());
    else if (*parsed)
      os << "  seconds: unknown\n";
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
