//===- CheckLimits.cpp - Refuses programs past the limits -----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Support/Limits.h"
#include "dtensor/Transforms/Passes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_CHECKLIMITS
#include "dtensor/Transforms/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

static LogicalResult checkType(Type type, Location loc) {
  auto shaped = dyn_cast<ShapedType>(type);
  if (!shaped || !shaped.hasRank())
    return success();
  if (shaped.getRank() > limits::kRank)
    return emitError(loc) << "a tensor has " << shaped.getRank()
                          << " dims, and the limit is " << limits::kRank;
  // The strides of an empty tensor must not overflow either.
  auto bytes = static_cast<double>(getElementBytes(type));
  for (int64_t size : shaped.getShape())
    bytes *= static_cast<double>(std::max<int64_t>(size, 1));
  if (bytes > static_cast<double>(limits::kBytes))
    return emitError(loc) << type << " is past the limit of 2^"
                          << limits::kLog2Bytes << " bytes";
  return success();
}

static LogicalResult checkDepth(Operation *loop) {
  unsigned depth = 0;
  for (Operation *op = loop; op; op = op->getParentOp())
    depth += isa<scf::ForOp, scf::WhileOp>(op);
  if (depth > limits::kLoopDepth)
    return emitError(loop->getLoc())
           << "loops nest more than " << limits::kLoopDepth << " deep";
  return success();
}

namespace {
struct CheckLimitsPass : dtensor::impl::CheckLimitsBase<CheckLimitsPass> {
  void runOnOperation() override {
    auto check = [](Operation *op) -> WalkResult {
      auto fits = [&](Type type) {
        return succeeded(checkType(type, op->getLoc()));
      };
      if (auto function = dyn_cast<func::FuncOp>(op))
        return success(llvm::all_of(function.getArgumentTypes(), fits) &&
                       llvm::all_of(function.getResultTypes(), fits));
      if (isa<scf::ForOp, scf::WhileOp>(op) && failed(checkDepth(op)))
        return failure();
      return success(llvm::all_of(op->getResultTypes(), fits));
    };
    if (getOperation().walk<WalkOrder::PreOrder>(check).wasInterrupted())
      return signalPassFailure();
    markAllAnalysesPreserved();
  }
};
} // namespace
