//===- AvoidUnsoundFolds.cpp - Ops that upstream folds wrongly ------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_AVOIDUNSOUNDFOLDS
#include "dtensor/Transforms/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;

/// Moves the origin to 1 or -1, by the sign of its `x`, which keeps the angle.
static void avoidOrigin(math::Atan2Op op) {
  // A value of dynamic shape is never a constant.
  auto shaped = dyn_cast<ShapedType>(op.getType());
  if (shaped && !shaped.hasStaticShape())
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  const llvm::fltSemantics &semantics =
      cast<FloatType>(getElementTypeOrSelf(op.getType())).getFloatSemantics();
  auto constant = [&](const APFloat &value) {
    return createScalarOrSplatConstant(b, op.getLoc(), op.getType(), value);
  };
  Value zero = constant(APFloat::getZero(semantics));
  Value one = constant(APFloat::getOne(semantics));
  Value y = op.getLhs(), x = op.getRhs();
  Value isOnAxis = arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, y, zero);
  Value isZero = arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, x, zero);
  Value isOrigin = arith::AndIOp::create(b, isOnAxis, isZero);
  Value unit = math::CopySignOp::create(b, one, x);
  op.getRhsMutable().assign(arith::SelectOp::create(b, isOrigin, unit, x));
}

/// Replaces a logarithm by that of the magnitude, and the angle.
static void expand(complex::LogOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value number = op.getComplex();
  Value real = complex::ReOp::create(b, number);
  Value imaginary = complex::ImOp::create(b, number);
  Value magnitude = math::LogOp::create(b, complex::AbsOp::create(b, number));
  auto angle = math::Atan2Op::create(b, imaginary, real);
  avoidOrigin(angle);
  op.replaceAllUsesWith(
      complex::CreateOp::create(b, op.getType(), magnitude, angle).getResult());
  op.erase();
}

namespace {
struct AvoidUnsoundFoldsPass
    : dtensor::impl::AvoidUnsoundFoldsBase<AvoidUnsoundFoldsPass> {
  void runOnOperation() override {
    getOperation()->walk([](Operation *op) {
      if (auto angle = dyn_cast<math::Atan2Op>(op))
        avoidOrigin(angle);
      else if (auto logarithm = dyn_cast<complex::LogOp>(op))
        expand(logarithm);
    });
  }
};
} // namespace
