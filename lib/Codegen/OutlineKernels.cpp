//===- OutlineKernels.cpp - Structured ops as functions of loops ----------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "KernelTable.h"
#include "LoopOrder.h"
#include "dtensor/Codegen/Passes.h"
#include "dtensor/Utils/Buffers.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_OUTLINEKERNELS
#include "dtensor/Codegen/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

/// A strided copy is a kernel like any other; the rest become `memcpy`.
static void lowerStridedCopy(RewriterBase &rewriter, memref::CopyOp copy) {
  MemRefType source = getBufferType(copy.getSource());
  if (source.hasStaticShape() && source.getLayout().isIdentity() &&
      source == copy.getTarget().getType())
    return;
  replaceByMappedCopy(rewriter, copy);
}

namespace {
struct OutlineKernelsPass
    : dtensor::impl::OutlineKernelsBase<OutlineKernelsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    IRRewriter rewriter(&getContext());
    module.walk([&](memref::CopyOp copy) { lowerStridedCopy(rewriter, copy); });

    SmallVector<linalg::LinalgOp> ops;
    module.walk([&](linalg::LinalgOp op) { ops.push_back(op); });
    SymbolTable symbols(module);
    KernelTable kernels(symbols, "kernel.");
    for (linalg::LinalgOp op : ops) {
      if (!op.hasPureBufferSemantics()) {
        op->emitOpError("works on tensors; run --dtensor-to-lmhlo first");
        return signalPassFailure();
      }
      if (llvm::is_contained(op.getStaticLoopRanges(), 0)) {
        rewriter.eraseOp(op);
        continue;
      }
      // An op on scalars is less work than a call.
      if (op.getNumLoops() == 0)
        continue;
      SmallVector<Value> arguments;
      rewriter.setInsertionPoint(op);
      if (func::FuncOp kernel = kernels.add(op, arguments))
        rewriter.replaceOpWithNewOp<func::CallOp>(op, kernel, arguments);
    }

    WalkResult result = module.walk([&](linalg::LinalgOp op) -> WalkResult {
      Location loc = op.getLoc();
      if (failed(lowerToOrderedLoops(rewriter, generalize(rewriter, op))))
        return emitError(loc, "cannot lower this op to loops");
      return success();
    });
    if (result.wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
