//===- WidenSums.cpp - Sums of 16-bit floats, held in f32 -----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Dialect/DTensor/Functions.h"
#include "dtensor/Transforms/Passes.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/IR/TypeUtilities.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_WIDENSUMS
#include "dtensor/Transforms/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

/// Makes a scatter or a scan work in `f32`, if its combiner adds `f16`.
static void widenCombiner(RewriterBase &rewriter, Operation *op) {
  Block &body = op->getRegion(0).front();
  auto sum = dyn_cast_if_present<arith::AddFOp>(matchCommutativeOp(body));
  if (!sum || !sum.getType().isF16() || !llvm::hasNItems(body, 2))
    return;
  Location loc = op->getLoc();
  Type narrow = sum.getType(), wide = rewriter.getF32Type();
  rewriter.setInsertionPoint(op);
  for (OpOperand &operand : op->getOpOperands()) {
    Value value = operand.get();
    if (value.getType() == narrow)
      operand.set(rewriter.createOrFold<arith::ExtFOp>(loc, wide, value));
    else if (getElementTypeOrSelf(value) == narrow)
      operand.set(createFloatCast(rewriter, loc, value, wide));
  }
  for (Value scalar : SmallVector<Value>{sum.getLhs(), sum.getRhs(), sum})
    scalar.setType(wide);

  Value result = op->getResult(0);
  result.setType(op->getOperand(0).getType());
  rewriter.setInsertionPointAfter(op);
  Value rounded = createFloatCast(rewriter, loc, result, narrow);
  result.replaceAllUsesExcept(rounded, rounded.getDefiningOp());
}

namespace {
struct WidenSumsPass : dtensor::impl::WidenSumsBase<WidenSumsPass> {
  using Base::Base;

  bool shouldWiden(linalg::LinalgOp op, unsigned result) {
    Type type = getElementTypeOrSelf(op->getResult(result));
    return isNarrowSum(op, result) &&
           (type.isF16() || (bf16Products && isSumOfProducts(op)));
  }

  void runOnOperation() override {
    if (isPerDevice(getOperation()))
      return;
    IRRewriter rewriter(&getContext());
    getOperation().walk([&](Operation *op) {
      if (isa<ScatterOp, ScanOp>(op))
        widenCombiner(rewriter, op);
    });
    getOperation().walk([&](linalg::LinalgOp op) {
      for (unsigned result : llvm::seq(op->getNumResults())) {
        if (!shouldWiden(op, result))
          continue;
        linalg::GenericOp generic = generalize(rewriter, op);
        widenSum(rewriter, generic, result);
        op = generic;
      }
    });
  }
};
} // namespace
