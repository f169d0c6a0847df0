//===- PlanArena.cpp - All buffers in one arena ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Analysis/Liveness.h"
#include "dtensor/Codegen/Passes.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Support/Limits.h"
#include "dtensor/Utils/Buffers.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_PLANARENA
#include "dtensor/Codegen/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

/// Far more than any machine has, and far less than would overflow.
static constexpr double kMaxTotalBytes = limits::kBytes;

/// The first and the last of the ops in the block of `buffer` that touch its
/// memory, or hold ops that do.
static std::pair<Operation *, Operation *>
getAccessors(Value buffer, const Timeline &timeline) {
  SmallVector<Operation *> ops;
  for (OpOperand *use : getAliasUses(buffer))
    if (!isa<ViewLikeOpInterface>(use->getOwner()))
      ops.push_back(
          buffer.getParentBlock()->findAncestorOpInBlock(*use->getOwner()));
  if (ops.empty())
    ops.push_back(buffer.getDefiningOp());
  auto [first, last] = std::minmax_element(
      ops.begin(), ops.end(), [&](Operation *lhs, Operation *rhs) {
        return timeline.getBegin(lhs) < timeline.getBegin(rhs);
      });
  return {*first, *last};
}

namespace {
struct PlanArenaPass : dtensor::impl::PlanArenaBase<PlanArenaPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.isExternal())
      return;
    auto refuseInternal = [](func::CallOp call) -> WalkResult {
      auto callee = SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(
          call, call.getCalleeAttr());
      if (callee.isExternal())
        return WalkResult::advance();
      return call.emitOpError(
          "cannot pass an arena; run --dtensor-inline-calls first");
    };
    if (function.walk(refuseInternal).wasInterrupted())
      return signalPassFailure();

    Timeline timeline(function);

    IRRewriter rewriter(&getContext());
    SmallVector<memref::AllocOp> allocs;
    SmallVector<Lifetime> lifetimes;
    double totalBytes = 0;
    function.walk([&](memref::AllocOp alloc) {
      auto [first, last] = getAccessors(alloc, timeline);
      if (!alloc.getType().hasStaticShape() ||
          !alloc.getType().getLayout().isIdentity()) {
        rewriter.setInsertionPointAfter(last);
        memref::DeallocOp::create(rewriter, alloc.getLoc(), alloc);
        return;
      }
      double bytes = getTensorBytes(alloc.getType());
      if ((totalBytes += bytes) > kMaxTotalBytes)
        return;
      allocs.push_back(alloc);
      lifetimes.push_back({timeline.getBegin(first), timeline.getEnd(last),
                           alloc.getType().getNumElements() *
                               getElementBytes(alloc.getType())});
    });
    if (totalBytes > kMaxTotalBytes) {
      function.emitError("needs more memory than can be addressed");
      return signalPassFailure();
    }

    ArenaPlan plan = planArena(lifetimes);
    if (failed(function.insertArgument(
            function.getNumArguments(),
            MemRefType::get(plan.size, rewriter.getI8Type()), nullptr,
            function.getLoc())))
      return signalPassFailure();
    for (auto [alloc, offset] : llvm::zip_equal(allocs, plan.offsets)) {
      rewriter.setInsertionPoint(alloc);
      rewriter.replaceOpWithNewOp<memref::ViewOp>(
          alloc, alloc.getType(), function.getArguments().back(),
          arith::ConstantIndexOp::create(rewriter, alloc.getLoc(), offset),
          ValueRange());
    }
  }
};
} // namespace
