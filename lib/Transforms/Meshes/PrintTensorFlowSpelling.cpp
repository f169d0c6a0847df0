//===- PrintTensorFlowSpelling.cpp - Switches the printer -----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Transforms/Passes.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_PRINTTENSORFLOWSPELLING
#include "dtensor/Transforms/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

namespace {
/// A pass, and not a flag of the tool, so that it reaches `mlir-opt` too.
struct PrintTensorFlowSpellingPass
    : dtensor::impl::PrintTensorFlowSpellingBase<PrintTensorFlowSpellingPass> {
  void runOnOperation() override {
    getContext().getLoadedDialect<DTensorDialect>()->usesTensorFlowSpelling =
        true;
    markAllAnalysesPreserved();
  }
};
} // namespace
