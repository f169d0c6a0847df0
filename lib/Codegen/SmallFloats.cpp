//===- SmallFloats.cpp - Narrow floats, in software -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "SmallFloats.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Builders.h"

#include <cmath>

using namespace mlir;
using namespace mlir::dtensor;
using Predicate = arith::CmpIPredicate;

namespace {
/// The encoding of a float: a sign, if it has one, then a biased exponent and
/// the fraction. The small formats differ in which values they give up for more
/// numbers.
struct Format {
  explicit Format(FloatType type);

  int64_t numFractionBits, minExponent, bias;
  /// The bits of these values, or none if the format lacks them.
  int64_t largest;
  std::optional<int64_t> sign, infinity, nan;
  /// Whether the lowest exponent stands for zero and the subnormal numbers.
  bool hasZero;
};

/// Computes on the bits of an `f32` or an `f64`.
class BitsBuilder : public ImplicitLocOpBuilder {
public:
  BitsBuilder(Operation *op, FloatType wideType)
      : ImplicitLocOpBuilder(op->getLoc(), op), wideType(wideType),
        bitsType(getIntegerType(wideType.getWidth())), wide(wideType) {}

  Value widen(Value small);
  Value round(Value value, FloatType type);

private:
  /// Whether `format` is the wide one with a shorter fraction, as `bf16` is.
  bool isPrefix(const Format &format) const {
    return format.bias == wide.bias && format.infinity;
  }
  Value dropBits(Value bits, int64_t shift, bool hasFraction);

  Value constant(int64_t number) {
    return arith::ConstantOp::create(*this, getIntegerAttr(bitsType, number));
  }
  Value real(double number) {
    return arith::ConstantOp::create(*this, getFloatAttr(wideType, number));
  }
  Value toBits(Value value) {
    return arith::BitcastOp::create(*this, bitsType, value);
  }
  template <typename OpT>
  Value apply(Value bits, int64_t number) {
    return OpT::create(*this, bits, constant(number));
  }
  Value test(Value bits, Predicate predicate, int64_t number) {
    return arith::CmpIOp::create(*this, predicate, bits, constant(number));
  }
  Value select(Value condition, Value ifTrue, Value ifFalse) {
    return arith::SelectOp::create(*this, condition, ifTrue, ifFalse);
  }

  FloatType wideType;
  IntegerType bitsType;
  Format wide;
};
} // namespace

Format::Format(FloatType type) {
  const llvm::fltSemantics &semantics = type.getFloatSemantics();
  auto getBits = [](const APFloat &value) -> int64_t {
    return value.bitcastToAPInt().getZExtValue();
  };
  numFractionBits = APFloat::semanticsPrecision(semantics) - 1;
  minExponent = APFloat::semanticsMinExponent(semantics);
  hasZero = APFloat::semanticsHasZero(semantics);
  bias = hasZero - minExponent;
  largest = getBits(APFloat::getLargest(semantics));
  if (APFloat::semanticsHasSignedRepr(semantics))
    sign = uint64_t{1} << (type.getWidth() - 1);
  if (APFloat::semanticsHasInf(semantics))
    infinity = getBits(APFloat::getInf(semantics));
  if (APFloat::semanticsHasNaN(semantics))
    nan = getBits(APFloat::getQNaN(semantics));
}

Value BitsBuilder::widen(Value small) {
  auto type = cast<FloatType>(small.getType());
  Format format(type);
  Value bits = arith::ExtUIOp::create(
      *this, bitsType,
      arith::BitcastOp::create(*this, getIntegerType(type.getWidth()), small));
  if (isPrefix(format))
    return arith::BitcastOp::create(
        *this, wideType,
        apply<arith::ShLIOp>(bits, wideType.getWidth() - type.getWidth()));
  Value magnitude = apply<arith::AndIOp>(bits, ~format.sign.value_or(0));

  // A normal number moves its fraction up, and changes its bias.
  Value result = apply<arith::AddIOp>(
      apply<arith::ShLIOp>(magnitude,
                           wide.numFractionBits - format.numFractionBits),
      (wide.bias - format.bias) << wide.numFractionBits);
  Value step = real(std::ldexp(1, format.minExponent - format.numFractionBits));
  Value lowest =
      format.hasZero
          ? arith::MulFOp::create(
                *this, arith::SIToFPOp::create(*this, wideType, magnitude),
                step)
          : step;
  result = select(test(magnitude, Predicate::slt, 1 << format.numFractionBits),
                  toBits(lowest), result);

  result = select(test(magnitude, Predicate::sgt, format.largest),
                  constant(*wide.nan), result);
  if (format.infinity)
    result = select(test(magnitude, Predicate::eq, *format.infinity),
                    constant(*wide.infinity), result);
  // A format with no negative zero has its NaN there.
  if (format.nan)
    result = select(test(bits, Predicate::eq, *format.nan), constant(*wide.nan),
                    result);
  if (format.sign)
    result = arith::OrIOp::create(
        *this, result,
        apply<arith::ShLIOp>(apply<arith::AndIOp>(bits, *format.sign),
                             wideType.getWidth() - type.getWidth()));
  return arith::BitcastOp::create(*this, wideType, result);
}

/// Shifts `bits` right by `shift`, rounding to nearest and ties to even: adding
/// just under half a step, and the last bit that stays, does so.
Value BitsBuilder::dropBits(Value bits, int64_t shift, bool hasFraction) {
  Value isOdd =
      hasFraction ? apply<arith::AndIOp>(apply<arith::ShRUIOp>(bits, shift), 1)
                  : constant(1);
  Value raised = arith::AddIOp::create(
      *this, apply<arith::AddIOp>(bits, (int64_t{1} << (shift - 1)) - 1),
      isOdd);
  return apply<arith::ShRUIOp>(raised, shift);
}

/// Rounds to nearest, and ties to even. What is too large becomes infinite, or
/// else NaN, or else the largest number.
Value BitsBuilder::round(Value value, FloatType type) {
  Format format(type);
  int64_t shift = wide.numFractionBits - format.numFractionBits;
  auto narrow = [&](Value bits) -> Value {
    return arith::BitcastOp::create(
        *this, type,
        arith::TruncIOp::create(*this, getIntegerType(type.getWidth()), bits));
  };
  if (isPrefix(format)) {
    Value bits = toBits(value);
    Value isNaN =
        arith::CmpFOp::create(*this, arith::CmpFPredicate::UNO, value, value);
    Value quiet =
        apply<arith::OrIOp>(apply<arith::ShRUIOp>(bits, shift), *format.nan);
    return narrow(
        select(isNaN, quiet, dropBits(bits, shift, /*hasFraction=*/true)));
  }

  Value absolute = math::AbsFOp::create(*this, value),
        magnitude = toBits(absolute);
  Value result = apply<arith::SubIOp>(
      dropBits(magnitude, shift, format.numFractionBits != 0),
      (wide.bias - format.bias) << format.numFractionBits);
  if (format.hasZero) {
    // Floats as large as `base` are as far apart as the subnormal numbers, so
    // adding it rounds, and leaves their count in the last bits.
    Value base = real(std::ldexp(1, format.minExponent + shift));
    Value count = arith::SubIOp::create(
        *this, toBits(arith::AddFOp::create(*this, absolute, base)),
        toBits(base));
    result = select(test(result, Predicate::slt, 1 << format.numFractionBits),
                    count, result);
  } else {
    result = apply<arith::MaxSIOp>(result, 0);
  }

  int64_t nan = format.nan.value_or(format.largest);
  result = select(test(result, Predicate::sgt, format.largest),
                  constant(format.infinity.value_or(nan)), result);
  result = select(test(magnitude, Predicate::sgt, *wide.infinity),
                  constant(nan), result);
  if (format.sign) {
    Value isNegative = test(toBits(value), Predicate::slt, 0);
    if (format.nan == format.sign)
      isNegative = arith::AndIOp::create(*this, isNegative,
                                         test(result, Predicate::ne, 0));
    result =
        select(isNegative, apply<arith::OrIOp>(result, *format.sign), result);
  } else {
    result =
        select(test(toBits(value), Predicate::sle, 0), constant(nan), result);
  }
  return narrow(result);
}

static Value convertFloat(OpBuilder &builder, Value value, Type type) {
  if (value.getType() == type)
    return value;
  if (value.getType().getIntOrFloatBitWidth() < type.getIntOrFloatBitWidth())
    return arith::ExtFOp::create(builder, value.getLoc(), type, value);
  return arith::TruncFOp::create(builder, value.getLoc(), type, value);
}

static void emulate(Operation *op, function_ref<bool(Type)> isSmallFloat) {
  bool isCast = isa<arith::ExtFOp, arith::TruncFOp>(op);
  Builder types(op->getContext());
  // Going through `f32` would round an `f64` twice.
  BitsBuilder b(op, isCast && op->getOperand(0).getType().isF64()
                        ? types.getF64Type()
                        : types.getF32Type());
  for (OpOperand &operand : op->getOpOperands())
    if (isSmallFloat(operand.get().getType()))
      operand.set(b.widen(operand.get()));

  Value result = op->getResult(0);
  Type type = result.getType();
  if (isCast) {
    Value input = op->getOperand(0);
    if (isSmallFloat(type) && input.getType().getIntOrFloatBitWidth() < 32)
      input = convertFloat(b, input, b.getF32Type());
    result.replaceAllUsesWith(isSmallFloat(type)
                                  ? b.round(input, cast<FloatType>(type))
                                  : convertFloat(b, input, type));
    op->erase();
  } else if (isSmallFloat(type)) {
    auto uses = llvm::to_vector(llvm::make_pointer_range(result.getUses()));
    result.setType(b.getF32Type());
    b.setInsertionPointAfter(op);
    Value rounded = b.round(result, cast<FloatType>(type));
    for (OpOperand *use : uses)
      use->set(rounded);
  }
}

void dtensor::emulateSmallFloats(Operation *root, bool includesBFloat16) {
  root->walk([&](Operation *op) {
    auto isSmallFloat = [&](Type type) {
      // LLVM knows the other ways to round.
      if (auto cast = dyn_cast<arith::TruncFOp>(op); type.isBF16())
        return includesBFloat16 && !(cast && cast.getRoundingmode());
      return isa<FloatType>(type) && type.getIntOrFloatBitWidth() <= 8;
    };
    if (isa_and_present<arith::ArithDialect, math::MathDialect>(
            op->getDialect()) &&
        !isa<arith::BitcastOp, arith::ConstantOp, arith::SelectOp>(op) &&
        op->getNumResults() == 1 &&
        (llvm::any_of(op->getOperandTypes(), isSmallFloat) ||
         isSmallFloat(op->getResult(0).getType())))
      emulate(op, isSmallFloat);
  });
}
