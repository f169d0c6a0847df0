//===- Remarks.cpp - Explaining rewrites on request -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Remarks.h"

#include "dtensor/Analysis/Ranks.h"
#include "dtensor/Analysis/Report.h"
#include "dtensor/Dialect/DTensor/Reasons.h"
#include "dtensor/Support/Debug.h"
#include "dtensor/Transforms/Passes.h"

#include "mlir/IR/Remarks.h"

#include <mutex>

namespace mlir::dtensor {
#define GEN_PASS_DEF_RECORDPLAN
#include "dtensor/Transforms/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

/// The metadata of a remark is this tag, the name of its function, whether it
/// is of a miss, and whether it is shown.
static constexpr StringLiteral kTag = "dtensor.remark";

static remark::RemarkOpts getOptions(StringRef name, StringRef function) {
  return remark::RemarkOpts::name(name).category("dtensor").function(function);
}

void dtensor::releaseDiagnostic(Diagnostic diagnostic) {
  Location loc = diagnostic.getLocation();
  SmallVectorImpl<DiagnosticArgument> &metadata = diagnostic.getMetadata();
  if (metadata.size() == 4 &&
      metadata[0].getKind() ==
          DiagnosticArgument::DiagnosticArgumentKind::String &&
      metadata[0].getAsString() == kTag) {
    // Passes run on several functions at once, and the engine has no lock.
    static std::mutex mutex;
    std::lock_guard lock(mutex);
    auto options = getOptions("Rewrite", metadata[1].getAsString());
    (metadata[2].getAsInteger() != 0 ? remark::missed(loc, options)
                                     : remark::passed(loc, options))
        << StringRef(diagnostic.str());
    if (metadata[3].getAsInteger() == 0)
      return;
    metadata.clear();
  }
  loc.getContext()->getDiagEngine().emit(std::move(diagnostic));
}

Remark::~Remark() {
  if (diagnostic && isOnTrial)
    diagnostic->getLocation().getContext()->getDiagEngine().emit(
        std::move(*diagnostic));
  else if (diagnostic)
    releaseDiagnostic(std::move(*diagnostic));
}

Remarks::Remarks(Operation *function, bool areShown)
    : name(SymbolTable::getSymbolName(function)), areShown(areShown),
      areRecorded(function->getContext()->getRemarkEngine() != nullptr) {
  auto module = function->getParentOfType<ModuleOp>();
  module = module ? module->getParentOfType<ModuleOp>() : module;
  isOnTrial = module && module.getSymName() == StringRef(kTrialModule);
}

Remark Remarks::create(Location loc, bool isMissed) const {
  std::optional<Diagnostic> diagnostic;
  if (*this)
    diagnostic.emplace(loc, DiagnosticSeverity::Remark)
        .getMetadata()
        .append({DiagnosticArgument(StringRef(kTag)),
                 DiagnosticArgument(name.getValue()),
                 DiagnosticArgument(int64_t{isMissed}),
                 DiagnosticArgument(int64_t{areShown})});
  return {std::move(diagnostic), isOnTrial};
}

static void record(const Report &report, StringRef program) {
  DTENSOR_DEBUG(Statistics)
      << "@" << program << ": " << report.collectives.size()
      << " collectives send " << formatCount(report.bytesSent) << " bytes";
  for (const Report::Collective &collective : report.collectives) {
    std::string text = summarize(collective);
    if (ReasonAttr reason = getReason(collective.op, 0))
      text += ", because " + reason.getWhy().str();
    remark::analysis(collective.op->getLoc(), getOptions("Collective", program))
        << StringRef(text);
  }
}

namespace {
struct RecordPlanPass : dtensor::impl::RecordPlanBase<RecordPlanPass> {
  void runOnOperation() override {
    markAllAnalysesPreserved();
    if (!getContext().getRemarkEngine() && !isWatched(Topic::Statistics))
      return;
    for (ArrayRef<func::FuncOp> functions : getPrograms(getOperation()))
      record(Report(functions), getProgramName(functions.front()));
  }
};
} // namespace
