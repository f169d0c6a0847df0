//===- Arithmetic.cpp - Elementwise ops as StableHLO ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// Upstream's integers are signless, and each op says how it reads them. In
// StableHLO the type says so, and a signless one is read as signed. So values
// stay signless, and an unsigned op is wrapped in bitcasts, which cost nothing.
//
//===----------------------------------------------------------------------===//

#include "Arithmetic.h"

#include "dtensor/Utils/Reductions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::dtensor;
using namespace mlir::dtensor::hlo;

namespace {
/// An op that is being computed.
struct Computation {
  HloBuilder &b;
  Operation *op;
  ValueRange inputs;
  RankedTensorType type;

  Value getNumber(double number) const { return b.createNumber(number, type); }
};

using Recipe = std::function<Value(const Computation &)>;
} // namespace

//===----------------------------------------------------------------------===//
// Integers
//===----------------------------------------------------------------------===//

static bool isBoolean(Value tensor) {
  return getElementTypeOrSelf(tensor).isInteger(1);
}

/// `tensor` in a type that StableHLO reads as the wanted numbers. Its booleans
/// are no numbers, so they become bytes; read as signed, true is -1.
static Value readAs(HloBuilder &b, Value tensor, bool isUnsigned) {
  auto integer = dyn_cast<IntegerType>(getElementTypeOrSelf(tensor));
  if (isBoolean(tensor)) {
    Value byte = b.createConvert(tensor, b.getI8Type());
    return isUnsigned ? byte : b.createMap("negate", byte);
  }
  if (!integer || !isUnsigned)
    return tensor;
  return b.createBitcast(
      tensor, b.getIntegerType(integer.getWidth(), /*isSigned=*/false));
}

/// The inverse of `readAs`.
static Value restore(HloBuilder &b, Value tensor, Type elementType) {
  if (!elementType.isInteger(1))
    return b.createBitcast(tensor, elementType);
  Value one = b.createInteger(1, tensor.getType());
  return b.createCompare("EQ", b.createMap("and", {tensor, one}), one);
}

/// An op that StableHLO has as it is.
static Recipe same(StringRef name) {
  return [=](const Computation &c) {
    return c.b.createValue(name, c.type, c.inputs);
  };
}

/// An op that StableHLO has for integers with a sign, or without one.
static Recipe onIntegers(StringRef name, bool isUnsigned = false) {
  return [=](const Computation &c) {
    auto operands = llvm::map_to_vector(
        c.inputs, [&](Value input) { return readAs(c.b, input, isUnsigned); });
    return restore(c.b, c.b.createMap(name, operands), c.type.getElementType());
  };
}

static Recipe convert(bool isFromUnsigned, bool isToUnsigned = false) {
  return [=](const Computation &c) {
    Value input = c.inputs[0];
    if (!isFromUnsigned || !isBoolean(input))
      input = readAs(c.b, input, isFromUnsigned);
    Type wanted = c.type.getElementType(), direct = wanted;
    if (wanted.isInteger(1))
      direct = c.b.getI8Type();
    else if (isToUnsigned)
      direct = c.b.getIntegerType(wanted.getIntOrFloatBitWidth(),
                                  /*isSigned=*/false);
    return restore(c.b, c.b.createConvert(input, direct), wanted);
  };
}

static Value countTrailingZeros(const Computation &c) {
  Value below = c.b.createMap("subtract", {c.inputs[0], c.getNumber(1)});
  return c.b.createMap(
      "popcnt",
      c.b.createMap("and", {below, c.b.createMap("not", c.inputs[0])}));
}

/// The float of which `key` is the rank in the total order, if it is one:
///
///   %bits = arith.bitcast %float
///   %key = arith.select (%bits < 0), (INT_MAX - %bits), %bits
static Value matchTotalOrderKey(Value key) {
  auto select = key.getDefiningOp<arith::SelectOp>();
  if (!select)
    return {};
  auto bits = select.getFalseValue().getDefiningOp<arith::BitcastOp>();
  auto sign = select.getCondition().getDefiningOp<arith::CmpIOp>();
  auto flipped = select.getTrueValue().getDefiningOp<arith::SubIOp>();
  APInt top;
  if (bits && sign && flipped &&
      isa<FloatType>(getElementTypeOrSelf(bits.getIn())) &&
      sign.getPredicate() == arith::CmpIPredicate::slt &&
      sign.getLhs() == bits && matchPattern(sign.getRhs(), m_Zero()) &&
      flipped.getRhs() == bits &&
      matchPattern(flipped.getLhs(), m_ConstantInt(&top)) &&
      top.isMaxSignedValue())
    return bits.getIn();
  return {};
}

/// Splits a predicate such as `ult` into its prefix, if it has one, and
/// StableHLO's direction.
static std::pair<StringRef, std::string> splitPredicate(StringRef name) {
  return {name.drop_back(2), name.take_back(2).upper()};
}

static Value compareIntegers(const Computation &c) {
  auto [sign, direction] =
      splitPredicate(stringifyEnum(cast<arith::CmpIOp>(c.op).getPredicate()));
  Value lhs = c.inputs[0], rhs = c.inputs[1];
  if (isa<FloatType>(getElementTypeOrSelf(lhs)))
    return c.b.createCompare(direction, lhs, rhs, /*isTotalOrder=*/true);
  if (!sign.empty()) {
    lhs = readAs(c.b, lhs, sign == "u");
    rhs = readAs(c.b, rhs, sign == "u");
  }
  return c.b.createCompare(direction, lhs, rhs);
}

//===----------------------------------------------------------------------===//
// Floats and complex numbers
//===----------------------------------------------------------------------===//

static Value createIsNaN(HloBuilder &b, Value tensor) {
  return b.createCompare("NE", tensor, tensor);
}

/// Of StableHLO's comparisons only `NE` holds for a NaN.
static Value compareFloats(HloBuilder &b, arith::CmpFPredicate predicate,
                           Value lhs, Value rhs) {
  using Predicate = arith::CmpFPredicate;
  auto createEither = [&](Value first, Value second) {
    return b.createMap("or", {first, second});
  };
  auto createNot = [&](Predicate opposite) {
    return b.createMap("not", compareFloats(b, opposite, lhs, rhs));
  };
  switch (predicate) {
  case Predicate::OEQ:
  case Predicate::OGT:
  case Predicate::OGE:
  case Predicate::OLT:
  case Predicate::OLE:
  case Predicate::UNE:
    return b.createCompare(splitPredicate(stringifyEnum(predicate)).second, lhs,
                           rhs);
  case Predicate::ONE: {
    Value isLess = b.createCompare("LT", lhs, rhs);
    return createEither(isLess, b.createCompare("GT", lhs, rhs));
  }
  case Predicate::UNO: {
    Value isNaN = createIsNaN(b, lhs);
    return lhs == rhs ? isNaN : createEither(isNaN, createIsNaN(b, rhs));
  }
  case Predicate::AlwaysFalse:
  case Predicate::AlwaysTrue:
    return b.createInteger(predicate == Predicate::AlwaysTrue,
                           RankedTensorType::get(getShape(lhs), b.getI1Type()));
  case Predicate::ORD:
    return createNot(Predicate::UNO);
  case Predicate::UEQ:
    return createNot(Predicate::ONE);
  case Predicate::UGT:
    return createNot(Predicate::OLE);
  case Predicate::UGE:
    return createNot(Predicate::OLT);
  case Predicate::ULT:
    return createNot(Predicate::OGE);
  case Predicate::ULE:
    return createNot(Predicate::OGT);
  }
  llvm_unreachable("unknown predicate");
}

/// An extremum that is NaN only if both operands are.
static Recipe ignoringNaN(StringRef name) {
  return [=](const Computation &c) {
    Value result = c.b.createMap(name, c.inputs);
    for (unsigned index : {0, 1})
      result = c.b.createSelect(createIsNaN(c.b, c.inputs[index]),
                                c.inputs[1 - index], result);
    return result;
  };
}

static Value createCopySign(HloBuilder &b, Value magnitude, Value sign) {
  Value bits = b.createBitcast(
      sign,
      b.getIntegerType(getElementTypeOrSelf(sign).getIntOrFloatBitWidth()));
  Value isNegative =
      b.createCompare("LT", bits, b.createInteger(0, bits.getType()));
  Value positive = b.createMap("abs", magnitude);
  return b.createSelect(isNegative, b.createMap("negate", positive), positive);
}

static Value truncate(const Computation &c) {
  Value whole = c.b.createMap("floor", c.b.createMap("abs", c.inputs[0]));
  return createCopySign(c.b, whole, c.inputs[0]);
}

static Recipe logarithm(double base) {
  return [=](const Computation &c) {
    return c.b.createMap("divide", {c.b.createMap("log", c.inputs[0]),
                                    c.getNumber(std::log(base))});
  };
}

static Value raiseToInteger(const Computation &c) {
  return c.b.createMap(
      "power",
      {c.inputs[0], c.b.createConvert(c.inputs[1], c.type.getElementType())});
}

static Value isInfinite(const Computation &c) {
  Value magnitude = c.b.createMap("abs", c.inputs[0]);
  return c.b.createCompare("EQ", magnitude,
                           c.b.createNumber(INFINITY, magnitude.getType()));
}

static Recipe compareComplex(StringRef direction) {
  return [=](const Computation &c) {
    return c.b.createCompare(direction, c.inputs[0], c.inputs[1]);
  };
}

static std::array<Value, 2> createParts(HloBuilder &b, Value number) {
  auto type = RankedTensorType::get(
      getShape(number),
      cast<ComplexType>(getElementTypeOrSelf(number)).getElementType());
  return {b.createValue("real", type, number),
          b.createValue("imag", type, number)};
}

//===----------------------------------------------------------------------===//
// The table
//===----------------------------------------------------------------------===//

static const Recipe *findRecipe(Operation *op) {
  constexpr bool kSigned = false, kUnsigned = true;
  static const llvm::StringMap<Recipe> recipes{
      {"arith.addf", same("add")},
      {"arith.addi", onIntegers("add")},
      {"arith.andi", same("and")},
      {"arith.bitcast",
       [](const Computation &c) {
         return c.b.createBitcast(c.inputs[0], c.type.getElementType());
       }},
      {"arith.cmpf",
       [](const Computation &c) {
         return compareFloats(c.b, cast<arith::CmpFOp>(c.op).getPredicate(),
                              c.inputs[0], c.inputs[1]);
       }},
      {"arith.cmpi", compareIntegers},
      {"arith.divf", same("divide")},
      {"arith.divsi", onIntegers("divide")},
      {"arith.divui", onIntegers("divide", kUnsigned)},
      {"arith.extf", same("convert")},
      {"arith.extsi", convert(kSigned)},
      {"arith.extui", convert(kUnsigned)},
      {"arith.fptosi", convert(kSigned)},
      {"arith.fptoui", convert(kSigned, kUnsigned)},
      {"arith.index_cast", convert(kSigned)},
      {"arith.index_castui", convert(kUnsigned)},
      {"arith.maximumf", same("maximum")},
      {"arith.maxnumf", ignoringNaN("maximum")},
      {"arith.maxsi", onIntegers("maximum")},
      {"arith.maxui", onIntegers("maximum", kUnsigned)},
      {"arith.minimumf", same("minimum")},
      {"arith.minnumf", ignoringNaN("minimum")},
      {"arith.minsi", onIntegers("minimum")},
      {"arith.minui", onIntegers("minimum", kUnsigned)},
      {"arith.mulf", same("multiply")},
      {"arith.muli", onIntegers("multiply")},
      {"arith.negf", same("negate")},
      {"arith.ori", same("or")},
      {"arith.remf", same("remainder")},
      {"arith.remsi", onIntegers("remainder")},
      {"arith.remui", onIntegers("remainder", kUnsigned)},
      {"arith.select", same("select")},
      {"arith.shli", onIntegers("shift_left")},
      {"arith.shrsi", onIntegers("shift_right_arithmetic")},
      {"arith.shrui", onIntegers("shift_right_logical")},
      {"arith.sitofp", convert(kSigned)},
      {"arith.subf", same("subtract")},
      {"arith.subi", onIntegers("subtract")},
      {"arith.truncf", same("convert")},
      {"arith.trunci", convert(kSigned)},
      {"arith.uitofp", convert(kUnsigned)},
      {"arith.xori", same("xor")},

      {"complex.abs", same("abs")},
      {"complex.add", same("add")},
      {"complex.angle",
       [](const Computation &c) {
         auto [real, imaginary] = createParts(c.b, c.inputs[0]);
         return c.b.createMap("atan2", {imaginary, real});
       }},
      {"complex.atan2", same("atan2")},
      {"complex.conj",
       [](const Computation &c) {
         auto [real, imaginary] = createParts(c.b, c.inputs[0]);
         return c.b.createValue("complex", c.type,
                                {real, c.b.createMap("negate", imaginary)});
       }},
      {"complex.cos", same("cosine")},
      {"complex.create", same("complex")},
      {"complex.div", same("divide")},
      {"complex.eq", compareComplex("EQ")},
      {"complex.exp", same("exponential")},
      {"complex.expm1", same("exponential_minus_one")},
      {"complex.im", same("imag")},
      {"complex.log", same("log")},
      {"complex.log1p", same("log_plus_one")},
      {"complex.mul", same("multiply")},
      {"complex.neg", same("negate")},
      {"complex.neq", compareComplex("NE")},
      {"complex.pow", same("power")},
      {"complex.powi", raiseToInteger},
      {"complex.re", same("real")},
      {"complex.rsqrt", same("rsqrt")},
      {"complex.sign", same("sign")},
      {"complex.sin", same("sine")},
      {"complex.sqrt", same("sqrt")},
      {"complex.sub", same("subtract")},
      {"complex.tan", same("tan")},
      {"complex.tanh", same("tanh")},

      {"math.absf", same("abs")},
      {"math.absi", onIntegers("abs")},
      {"math.acos", same("chlo.acos")},
      {"math.acosh", same("chlo.acosh")},
      {"math.asin", same("chlo.asin")},
      {"math.asinh", same("chlo.asinh")},
      {"math.atan", same("chlo.atan")},
      {"math.atan2", same("atan2")},
      {"math.atanh", same("chlo.atanh")},
      {"math.cbrt", same("cbrt")},
      {"math.ceil", same("ceil")},
      {"math.clampf",
       [](const Computation &c) {
         return c.b.createMap("clamp", {c.inputs[1], c.inputs[0], c.inputs[2]});
       }},
      {"math.copysign",
       [](const Computation &c) {
         return createCopySign(c.b, c.inputs[0], c.inputs[1]);
       }},
      {"math.cos", same("cosine")},
      {"math.cosh", same("chlo.cosh")},
      {"math.ctlz", same("count_leading_zeros")},
      {"math.ctpop", same("popcnt")},
      {"math.cttz", countTrailingZeros},
      {"math.erf", same("chlo.erf")},
      {"math.erfc", same("chlo.erfc")},
      {"math.exp", same("exponential")},
      {"math.exp2",
       [](const Computation &c) {
         return c.b.createMap("power", {c.getNumber(2), c.inputs[0]});
       }},
      {"math.expm1", same("exponential_minus_one")},
      {"math.floor", same("floor")},
      {"math.fma",
       [](const Computation &c) {
         Value product = c.b.createMap("multiply", c.inputs.take_front(2));
         return c.b.createMap("add", {product, c.inputs[2]});
       }},
      {"math.fpowi", raiseToInteger},
      {"math.ipowi", onIntegers("power")},
      {"math.isfinite", same("is_finite")},
      {"math.isinf", isInfinite},
      {"math.isnan",
       [](const Computation &c) { return createIsNaN(c.b, c.inputs[0]); }},
      {"math.log", same("log")},
      {"math.log10", logarithm(10)},
      {"math.log1p", same("log_plus_one")},
      {"math.log2", logarithm(2)},
      {"math.powf", same("power")},
      {"math.round", same("round_nearest_afz")},
      {"math.roundeven", same("round_nearest_even")},
      {"math.rsqrt", same("rsqrt")},
      {"math.sin", same("sine")},
      {"math.sinh", same("chlo.sinh")},
      {"math.sqrt", same("sqrt")},
      {"math.tan", same("tan")},
      {"math.tanh", same("tanh")},
      {"math.trunc", truncate},
  };
  auto found = recipes.find(op->getName().getStringRef());
  return found == recipes.end() ? nullptr : &found->second;
}

bool hlo::isArithmetic(Operation *op) {
  // StableHLO rounds only to the nearest even number.
  if (auto rounding = dyn_cast<arith::ArithRoundingModeInterface>(op))
    if (arith::RoundingModeAttr mode = rounding.getRoundingModeAttr();
        mode && mode.getValue() != arith::RoundingMode::to_nearest_even)
      return false;
  return findRecipe(op) != nullptr;
}

SmallVector<Value, 3> hlo::getArithmeticInputs(Operation *op) {
  // XLA has kernels for sorts whose comparator is one comparison of floats.
  if (auto compare = dyn_cast<arith::CmpIOp>(op);
      compare && !stringifyEnum(compare.getPredicate()).starts_with("u")) {
    Value lhs = matchTotalOrderKey(compare.getLhs()),
          rhs = matchTotalOrderKey(compare.getRhs());
    if (lhs && rhs && lhs.getType() == rhs.getType())
      return {lhs, rhs};
  }
  return op->getOperands();
}

Value hlo::createArithmetic(HloBuilder &b, Operation *op, ValueRange inputs) {
  RankedTensorType type =
      convertType(op->getResult(0).getType()).clone(getShape(inputs.back()));
  return (*findRecipe(op))({b, op, inputs, type});
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

static StringRef getCombinerName(Reduction reduction, Value operand) {
  switch (reduction) {
  case Reduction::Sum:
  case Reduction::Mean:
    return "add";
  case Reduction::Prod:
    return "multiply";
  case Reduction::Min:
  case Reduction::UMin:
  case Reduction::All:
    return isBoolean(operand) ? "and" : "minimum";
  case Reduction::Max:
  case Reduction::UMax:
  case Reduction::Any:
    return isBoolean(operand) ? "or" : "maximum";
  }
  llvm_unreachable("unknown reduction");
}

/// `tensor` with the sign by which `reduction` compares it.
static Value readFor(HloBuilder &b, Reduction reduction, Value tensor) {
  return isBoolean(tensor) ? tensor : readAs(b, tensor, isUnsigned(reduction));
}

Value hlo::createCombine(HloBuilder &b, Reduction reduction, Value lhs,
                         Value rhs) {
  Value result =
      b.createMap(getCombinerName(reduction, lhs),
                  {readFor(b, reduction, lhs), readFor(b, reduction, rhs)});
  return b.createBitcast(result, getElementTypeOrSelf(lhs));
}

Value hlo::createReduction(HloBuilder &b, Reduction reduction,
                           ValueRange operands, CreateReductionFn create) {
  auto typed = llvm::map_to_vector(
      operands, [&](Value operand) { return readFor(b, reduction, operand); });
  Operation *op = create(typed);
  Type scalar = convertType(getElementTypeOrSelf(typed.front()));
  b.addBody(op->getRegion(0), {scalar, scalar},
            [&](ValueRange pair) -> SmallVector<Value> {
              return {b.createMap(getCombinerName(reduction, pair[0]), pair)};
            });
  return b.createBitcast(op->getResult(0), getElementTypeOrSelf(operands[0]));
}
