//===- Unpartition.cpp - Removing layouts ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Dialect/DTensor/Functions.h"
#include "dtensor/Transforms/Passes.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_UNPARTITION
#include "dtensor/Transforms/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

static void unpartition(func::FuncOp function) {
  BoundaryAttrs boundary(function);
  for (NamedAttrList &attrs :
       llvm::concat<NamedAttrList>(boundary.arguments, boundary.results))
    attrs.erase(DTensorDialect::kLayoutAttr);
  boundary.applyTo(function);

  function.walk([](Operation *op) {
    op->removeAttr(DTensorDialect::kMeshAttr);
    if (isa<LayoutOp, RelayoutOp>(op)) {
      op->replaceAllUsesWith(op->getOperands());
      op->erase();
    }
  });
}

namespace {
struct UnpartitionPass : dtensor::impl::UnpartitionBase<UnpartitionPass> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (!isPerDevice(function))
        unpartition(function);
  }
};
} // namespace
