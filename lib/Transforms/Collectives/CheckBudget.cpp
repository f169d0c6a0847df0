//===- CheckBudget.cpp - Fails a plan that sends too much -----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Analysis/Ranks.h"
#include "dtensor/Analysis/Report.h"
#include "dtensor/Dialect/DTensor/Reasons.h"
#include "dtensor/Transforms/Passes.h"

#include <cmath>
#include <map>

namespace mlir::dtensor {
#define GEN_PASS_DEF_CHECKBUDGET
#include "dtensor/Transforms/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

static constexpr size_t kNumNamed = 5;

static LogicalResult check(ArrayRef<func::FuncOp> functions, int64_t maxBytes) {
  Report report(functions);
  if (std::round(report.bytesSent) <= static_cast<double>(maxBytes))
    return success();
  InFlightDiagnostic error =
      emitError(functions.front()->getLoc())
      << "a device sends " << formatCount(report.bytesSent)
      << " bytes, which is more than the "
      << formatCount(static_cast<double>(maxBytes)) << " allowed";

  std::multimap<double, const Report::Collective *, std::greater<>> bySize;
  for (const Report::Collective &collective : report.collectives)
    bySize.emplace(collective.bytes * collective.frequency.times, &collective);
  for (auto [index, entry] : llvm::zip(llvm::seq(kNumNamed), bySize)) {
    Operation *op = entry.second->op;
    Diagnostic &note = error.attachNote(getOperandLoc(op, 0))
                       << summarize(*entry.second);
    if (ReasonAttr reason = getReason(op, 0))
      note << ", as " << reason.getWhy();
  }
  return error;
}

namespace {
struct CheckBudgetPass : dtensor::impl::CheckBudgetBase<CheckBudgetPass> {
  using Base::Base;

  void runOnOperation() override {
    markAllAnalysesPreserved();
    for (ArrayRef<func::FuncOp> functions : getPrograms(getOperation()))
      if (failed(check(functions, maxBytes)))
        return signalPassFailure();
  }
};
} // namespace
