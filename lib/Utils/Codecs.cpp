//===- Codecs.cpp - Numbers as a reduction sends them ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Utils/Codecs.h"

#include "dtensor/Utils/Reductions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::dtensor;

/// Wrapping sums and products, and extrema, survive a detour through `i32`.
static Codec getWideningCodec(Type type, Type wide, bool isUnsigned) {
  auto encode = [=](ImplicitLocOpBuilder &b, Value narrow) -> Value {
    if (isUnsigned)
      return arith::ExtUIOp::create(b, wide, narrow);
    return arith::ExtSIOp::create(b, wide, narrow);
  };
  auto decode = [=](ImplicitLocOpBuilder &b, Value value) -> Value {
    return arith::TruncIOp::create(b, type, value);
  };
  return {wide, encode, decode};
}

/// The extrema of NCCL and XLA may drop a NaN. So floats travel as integers in
/// the same order, with NaN as the one that always wins.
static Codec getOrderingCodec(Type type, Type key, bool isMax) {
  Builder types(type.getContext());
  unsigned width = key.getIntOrFloatBitWidth();
  Type wide = width == 32 ? types.getF32Type() : types.getF64Type();
  APInt top = APInt::getSignedMaxValue(width);
  auto constant = [=](ImplicitLocOpBuilder &b, const APInt &value) -> Value {
    return arith::ConstantOp::create(b, b.getIntegerAttr(key, value));
  };
  // Reverses the order of the negative numbers; it is its own inverse.
  auto flip = [=](ImplicitLocOpBuilder &b, Value bits) -> Value {
    Value sign =
        arith::ShRSIOp::create(b, bits, constant(b, APInt(width, width - 1)));
    return arith::XOrIOp::create(
        b, bits, arith::AndIOp::create(b, sign, constant(b, top)));
  };
  auto encode = [=](ImplicitLocOpBuilder &b, Value number) -> Value {
    if (type != wide)
      number = arith::ExtFOp::create(b, wide, number);
    Value isNan =
        arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, number, number);
    Value ordered = flip(b, arith::BitcastOp::create(b, key, number));
    return arith::SelectOp::create(b, isNan, constant(b, isMax ? top : ~top),
                                   ordered);
  };
  auto decode = [=](ImplicitLocOpBuilder &b, Value ordered) -> Value {
    Value number = arith::BitcastOp::create(b, wide, flip(b, ordered));
    return type == wide ? number : arith::TruncFOp::create(b, type, number);
  };
  return {key, encode, decode};
}

Codec dtensor::getCodec(Reduction reduction, Type type) {
  Type wireType = getWireType(reduction, type);
  if (!wireType || wireType == type)
    return {};
  if (isa<FloatType>(type))
    return getOrderingCodec(type, wireType, reduction == Reduction::Max);
  return getWideningCodec(type, wireType, isUnsigned(reduction));
}
