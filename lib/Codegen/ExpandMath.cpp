//===- ExpandMath.cpp - Scalar ops that LLVM would handle badly -----------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "SmallFloats.h"
#include "dtensor/Codegen/Passes.h"

#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/DialectConversion.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_EXPANDMATH
#include "dtensor/Codegen/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

/// Makes `op` divide by 1 where it would trap: by zero, or the smallest signed
/// number by -1. The result is undefined there, so any will do.
static void guardDivisor(Operation *op) {
  Value lhs = op->getOperand(0), rhs = op->getOperand(1);
  APInt known;
  if (!lhs.getType().isIntOrIndex() ||
      (matchPattern(rhs, m_ConstantInt(&known)) && known.isStrictlyPositive()))
    return;
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Type type = lhs.getType();
  unsigned width = type.isIndex() ? IndexType::kInternalStorageBitWidth
                                  : type.getIntOrFloatBitWidth();
  auto constant = [&](const APInt &value) -> Value {
    return arith::ConstantOp::create(b, b.getIntegerAttr(type, value));
  };
  auto equals = [&](Value value, const APInt &other) -> Value {
    return arith::CmpIOp::create(b, arith::CmpIPredicate::eq, value,
                                 constant(other));
  };

  // Padding may be undefined, which no guard would catch.
  auto freeze = [&](Value value) -> Value {
    return type.isIndex() ? value : LLVM::FreezeOp::create(b, value);
  };
  lhs = freeze(lhs);
  rhs = freeze(rhs);
  Value traps = equals(rhs, APInt::getZero(width));
  if (!isa<arith::DivUIOp, arith::RemUIOp, arith::CeilDivUIOp>(op)) {
    Value isMin = equals(lhs, APInt::getSignedMinValue(width));
    Value overflows =
        arith::AndIOp::create(b, isMin, equals(rhs, APInt::getAllOnes(width)));
    traps = arith::OrIOp::create(b, traps, overflows);
  }
  op->setOperands(
      {lhs, arith::SelectOp::create(b, traps, constant(APInt(width, 1)), rhs)});
}

/// Converting NaN or a large float to an integer gives poison, which would
/// spoil all that is computed from it. The polynomial for `exp` does so, and
/// padding may.
static void freezeResult(Operation *conversion) {
  Value result = conversion->getResult(0);
  if (!LLVM::isCompatibleType(result.getType()))
    return;
  ImplicitLocOpBuilder b(conversion->getLoc(), conversion->getContext());
  b.setInsertionPointAfter(conversion);
  auto frozen = LLVM::FreezeOp::create(b, result);
  result.replaceAllUsesExcept(frozen, frozen);
}

/// Replaces `maxnumf` or `minnumf` by comparisons. The loop vectorizer of LLVM
/// 22 drops the last elements of a reduction by their intrinsics.
static void expandExtreme(Operation *op) {
  using Predicate = arith::CmpFPredicate;
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Value lhs = op->getOperand(0), rhs = op->getOperand(1);
  Value isBeyond = arith::CmpFOp::create(
      b, isa<arith::MaxNumFOp>(op) ? Predicate::OGT : Predicate::OLT, lhs, rhs);
  Value isUnopposed = arith::CmpFOp::create(b, Predicate::UNO, rhs, rhs);
  Value wins = arith::OrIOp::create(b, isBeyond, isUnopposed);
  op->replaceAllUsesWith(arith::SelectOp::create(b, wins, lhs, rhs));
  op->erase();
}

/// Upstream has no lowering of `math.isinf`.
static LogicalResult expandIsInf(math::IsInfOp op, PatternRewriter &rewriter) {
  Location loc = op.getLoc();
  Type type = op.getOperand().getType();
  Value infinity = createScalarOrSplatConstant(
      rewriter, loc, type,
      APFloat::getInf(
          cast<FloatType>(getElementTypeOrSelf(type)).getFloatSemantics()));
  Value magnitude = math::AbsFOp::create(rewriter, loc, op.getOperand());
  rewriter.replaceOpWithNewOp<arith::CmpFOp>(op, arith::CmpFPredicate::OEQ,
                                             magnitude, infinity);
  return success();
}

/// LLVM has no intrinsic for these, or MLIR would compute them imprecisely.
static LogicalResult convertToLibm(ModuleOp module) {
  ConversionTarget target(*module.getContext());
  target.markUnknownOpDynamicallyLegal([](Operation *op) {
    return !isa<math::AcoshOp, math::AsinhOp, math::AtanhOp, math::CbrtOp,
                math::ErfOp, math::ErfcOp, math::ExpM1Op, math::Log1pOp>(op);
  });
  RewritePatternSet patterns(module.getContext());
  populateMathToLibmConversionPatterns(patterns);
  return applyPartialConversion(module, target, std::move(patterns));
}

namespace {
struct ExpandMathPass : dtensor::impl::ExpandMathBase<ExpandMathPass> {
  using Base::Base;

  LogicalResult initialize(MLIRContext *context) override {
    auto isApproximated = [&](StringRef name) {
      return approximates && (name == math::ExpOp::getOperationName() ||
                              name == math::TanhOp::getOperationName());
    };
    RewritePatternSet set(context);
    populateMathF32ExpansionPatterns(set, isApproximated);
    populateMathPolynomialApproximationPatterns(set, isApproximated);
    math::populateExpansionPatterns(set, {"clampf"});
    arith::populateCeilFloorDivExpandOpsPatterns(set);
    set.add(expandIsInf);
    patterns = std::move(set);
    return success();
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto refuseTensors = [](Operation *op) -> WalkResult {
      if (isa_and_present<math::MathDialect>(op->getDialect()) &&
          llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>))
        return op->emitOpError(
            "works on tensors; run --dtensor-to-lmhlo first");
      return WalkResult::advance();
    };
    if (module.walk(refuseTensors).wasInterrupted())
      return signalPassFailure();
    emulateSmallFloats(module, emulatesBFloat16);
    module.walk([](Operation *op) {
      if (isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
              arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp>(op))
        guardDivisor(op);
    });
    if (failed(applyPatternsGreedily(module, patterns)) ||
        failed(convertToLibm(module)))
      return signalPassFailure();
    module.walk([](Operation *op) {
      if (isa<arith::FPToSIOp, arith::FPToUIOp>(op))
        freezeResult(op);
      else if (isa<arith::MaxNumFOp, arith::MinNumFOp>(op))
        expandExtreme(op);
    });
  }

  FrozenRewritePatternSet patterns;
};
} // namespace
