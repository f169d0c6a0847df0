//===- Reductions.cpp - Reductions as scalar ops --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Utils/Reductions.h"

#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Utils/Indices.h"
#include "dtensor/Utils/Structured.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::dtensor;

static APFloat getFloatIdentity(Reduction reduction,
                                const llvm::fltSemantics &semantics) {
  if (reduction == Reduction::Prod)
    return APFloat::getOne(semantics);
  if (reduction != Reduction::Min && reduction != Reduction::Max)
    return APFloat::getZero(semantics, /*Negative=*/true);
  bool isNegative = reduction == Reduction::Max;
  return APFloat::semanticsHasInf(semantics)
             ? APFloat::getInf(semantics, isNegative)
             : APFloat::getLargest(semantics, isNegative);
}

static APInt getIntegerIdentity(Reduction reduction, unsigned width,
                                bool isUnsigned) {
  switch (reduction) {
  case Reduction::Prod:
    return {width, 1};
  case Reduction::Min:
    return isUnsigned ? APInt::getMaxValue(width)
                      : APInt::getSignedMaxValue(width);
  case Reduction::Max:
    return isUnsigned ? APInt::getZero(width) : APInt::getSignedMinValue(width);
  case Reduction::All:
  case Reduction::UMin:
    return APInt::getAllOnes(width);
  case Reduction::Sum:
  case Reduction::Mean:
  case Reduction::Any:
  case Reduction::UMax:
    return APInt::getZero(width);
  }
  llvm_unreachable("unknown reduction");
}

Attribute dtensor::getIdentity(Reduction reduction, Type type) {
  if (auto complex = dyn_cast<ComplexType>(type)) {
    Type part = complex.getElementType();
    return ArrayAttr::get(
        type.getContext(),
        {getIdentity(reduction, part), getIdentity(Reduction::Sum, part)});
  }
  if (auto real = dyn_cast<FloatType>(type))
    return FloatAttr::get(
        type, getFloatIdentity(reduction, real.getFloatSemantics()));
  unsigned width = type.isIndex() ? IndexType::kInternalStorageBitWidth
                                  : type.getIntOrFloatBitWidth();
  return IntegerAttr::get(
      type, getIntegerIdentity(reduction, width, type.isUnsignedInteger()));
}

bool dtensor::isIdentity(Reduction reduction, Attribute value, Type type) {
  if (!value)
    return false;
  if (auto parts = dyn_cast<ArrayAttr>(value)) {
    Type part = cast<ComplexType>(type).getElementType();
    return isIdentity(reduction, parts[0], part) &&
           isIdentity(Reduction::Sum, parts[1], part);
  }
  Attribute identity = getIdentity(reduction, type);
  if (auto real = dyn_cast<FloatAttr>(value))
    return real.getValue() == cast<FloatAttr>(identity).getValue();
  return value == identity;
}

std::optional<Reduction> dtensor::getMaskingReduction(Type type) {
  Reduction reduction = type.isInteger(1) ? Reduction::Any : Reduction::Sum;
  if (!isDefinedOn(reduction, type) || type.isSignedInteger() ||
      type.isUnsignedInteger())
    return std::nullopt;
  if (auto real = dyn_cast<FloatType>(type);
      real && !APFloat::semanticsHasZero(real.getFloatSemantics()))
    return std::nullopt;
  return reduction;
}

bool dtensor::isIdempotent(Reduction reduction) {
  return !llvm::is_contained({Reduction::Sum, Reduction::Prod, Reduction::Mean},
                             reduction);
}

static StringRef getCombineName(Reduction reduction, Type type) {
  bool isFloat = isa<FloatType>(type), isComplex = isa<ComplexType>(type);
  switch (reduction) {
  case Reduction::Sum:
  case Reduction::Mean:
    return isComplex ? complex::AddOp::getOperationName()
           : isFloat ? arith::AddFOp::getOperationName()
                     : arith::AddIOp::getOperationName();
  case Reduction::Prod:
    return isComplex ? complex::MulOp::getOperationName()
           : isFloat ? arith::MulFOp::getOperationName()
                     : arith::MulIOp::getOperationName();
  case Reduction::Min:
    return isFloat ? arith::MinimumFOp::getOperationName()
                   : arith::MinSIOp::getOperationName();
  case Reduction::Max:
    return isFloat ? arith::MaximumFOp::getOperationName()
                   : arith::MaxSIOp::getOperationName();
  case Reduction::Any:
    return arith::OrIOp::getOperationName();
  case Reduction::All:
    return arith::AndIOp::getOperationName();
  case Reduction::UMin:
    return arith::MinUIOp::getOperationName();
  case Reduction::UMax:
    return arith::MaxUIOp::getOperationName();
  }
  llvm_unreachable("unknown reduction");
}

Value dtensor::createCombine(OpBuilder &builder, Location loc,
                             Reduction reduction, Value lhs, Value rhs) {
  Type type = lhs.getType();
  StringRef name = getCombineName(reduction, getElementTypeOrSelf(type));
  return builder.create(loc, builder.getStringAttr(name), {lhs, rhs}, type)
      ->getResult(0);
}

Value dtensor::createPart(OpBuilder &builder, Location loc, Value whole,
                          MeshAttr mesh, ArrayRef<Axis> axes,
                          Reduction reduction) {
  Type type = getTensorType(whole).getElementType();
  if (isIdempotent(reduction) || isIdentity(reduction, matchSplat(whole), type))
    return whole;
  Value isFirst = createIsBelow(
      builder, loc, CoordinateOp::create(builder, loc, mesh, axes), 1);
  Value identity =
      createScalar(builder, loc, getIdentity(reduction, type), type);
  auto keepOnFirst = [&](OpBuilder &nested, ValueRange elements) {
    return arith::SelectOp::create(nested, loc, isFirst, elements[0], identity);
  };
  return createElementwise(builder, loc, whole, type, keepOnFirst);
}

static Value createDivide(OpBuilder &builder, Location loc, Value scalar,
                          int64_t count) {
  Type type = scalar.getType();
  if (isa<ComplexType>(type)) {
    Value re = complex::ReOp::create(builder, loc, scalar);
    Value im = complex::ImOp::create(builder, loc, scalar);
    re = createDivide(builder, loc, re, count);
    im = createDivide(builder, loc, im, count);
    return complex::CreateOp::create(builder, loc, type, re, im);
  }
  if (type.isIndex())
    return arith::DivSIOp::create(
        builder, loc, scalar,
        arith::ConstantIndexOp::create(builder, loc, count));

  // The count may not fit a narrow type.
  bool isFloat = isa<FloatType>(type);
  TypedAttr divisor = builder.getI64IntegerAttr(count);
  if (isFloat)
    divisor = builder.getFloatAttr(type.isF64() ? type : builder.getF32Type(),
                                   static_cast<double>(count));
  auto convert = [&](Value value, Type to) {
    return convertScalarToDtype(builder, loc, value, to,
                                /*isUnsignedCast=*/false);
  };
  Value lhs = convert(scalar, divisor.getType());
  Value rhs = arith::ConstantOp::create(builder, loc, divisor);
  if (isFloat)
    return convert(arith::DivFOp::create(builder, loc, lhs, rhs), type);
  return convert(arith::DivSIOp::create(builder, loc, lhs, rhs), type);
}

Value dtensor::createMeanOfSum(OpBuilder &builder, Location loc, Value sum,
                               int64_t count) {
  return createElementwise(builder, loc, sum, getElementTypeOrSelf(sum),
                           [&](OpBuilder &nested, ValueRange elements) {
                             return createDivide(nested, loc, elements[0],
                                                 count);
                           });
}

std::optional<Reduction> dtensor::matchCombine(Operation *op) {
  auto reduction = TypeSwitch<Operation *, std::optional<Reduction>>(op)
                       .Case<arith::AddFOp, arith::AddIOp, complex::AddOp>(
                           [](auto) { return Reduction::Sum; })
                       .Case<arith::MulFOp, arith::MulIOp, complex::MulOp>(
                           [](auto) { return Reduction::Prod; })
                       .Case<arith::MinimumFOp, arith::MinSIOp>(
                           [](auto) { return Reduction::Min; })
                       .Case<arith::MaximumFOp, arith::MaxSIOp>(
                           [](auto) { return Reduction::Max; })
                       .Case([](arith::MinUIOp) { return Reduction::UMin; })
                       .Case([](arith::MaxUIOp) { return Reduction::UMax; })
                       .Case([](arith::OrIOp) { return Reduction::Any; })
                       .Case([](arith::AndIOp) { return Reduction::All; })
                       .Default(std::nullopt);
  if (reduction &&
      isDefinedOn(*reduction, getElementTypeOrSelf(op->getResult(0))))
    return reduction;
  return std::nullopt;
}

Operation *dtensor::matchCommutativeOp(Block &body) {
  ValueRange yielded = body.getTerminator()->getOperands();
  Operation *op = yielded.size() == 1 ? yielded[0].getDefiningOp() : nullptr;
  return op && (op->hasTrait<OpTrait::IsCommutative>() || matchCombine(op)) &&
                 std::is_permutation(op->operand_begin(), op->operand_end(),
                                     body.args_begin(), body.args_end())
             ? op
             : nullptr;
}

std::optional<Reduction> dtensor::matchStep(Operation *op, Value accumulator) {
  if (isa<arith::SubFOp, arith::SubIOp, complex::SubOp>(op) &&
      op->getOperand(0) == accumulator &&
      isDefinedOn(Reduction::Sum, getElementTypeOrSelf(accumulator)))
    return Reduction::Sum;
  return matchCombine(op);
}

std::optional<Reduction> dtensor::matchAccumulation(Value accumulator,
                                                    Value yielded) {
  Operation *op = yielded.getDefiningOp();
  if (!accumulator.hasOneUse() || !yielded.hasOneUse() ||
      *accumulator.user_begin() != op)
    return std::nullopt;
  return matchStep(op, accumulator);
}

static Value skipNumericCast(Value value) {
  Operation *op = value.getDefiningOp();
  if (isa_and_present<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp,
                      arith::TruncFOp, arith::TruncIOp, arith::SIToFPOp,
                      arith::UIToFPOp>(op))
    return op->getOperand(0);
  return value;
}

Operation *dtensor::getProduct(linalg::LinalgOp op) {
  Block *body = op.getBlock();
  if (getNumInputs(op) != 2 || op->getNumOperands() != 3 ||
      body->getNumArguments() != 3)
    return nullptr;
  Value accumulator = body->getArgument(2);
  Operation *sum = body->getTerminator()->getOperand(0).getDefiningOp();
  if (!sum || matchCombine(sum) != Reduction::Sum ||
      !matchAccumulation(accumulator, sum->getResult(0)))
    return nullptr;
  Operation *product =
      sum->getOperand(sum->getOperand(0) == accumulator).getDefiningOp();
  if (!product || matchCombine(product) != Reduction::Prod)
    return nullptr;
  auto factors = llvm::map_to_vector(product->getOperands(), skipNumericCast);
  return llvm::is_contained(factors, body->getArgument(0)) &&
                 llvm::is_contained(factors, body->getArgument(1))
             ? product
             : nullptr;
}

bool dtensor::isSumOfProducts(linalg::LinalgOp op) {
  return getProduct(op) != nullptr;
}

bool dtensor::isNarrowSum(linalg::LinalgOp op, unsigned index) {
  if (op.getNumReductionLoops() == 0 || !op.hasPureTensorSemantics())
    return false;
  Value accumulator = op.getRegionOutputArgs()[index];
  Value sum = op.getBlock()->getTerminator()->getOperand(index);
  return isNarrowFloat(sum.getType()) &&
         matchAccumulation(accumulator, sum) == Reduction::Sum;
}

void dtensor::widenSum(RewriterBase &rewriter, linalg::GenericOp op,
                       unsigned index) {
  Location loc = op.getLoc();
  OpOperand *init = op.getDpsInitOperand(index);
  BlockArgument accumulator = op.getMatchingBlockArgument(init);
  Type narrow = accumulator.getType(), wide = rewriter.getF32Type();
  Operation *sum = *accumulator.user_begin(), *product = getProduct(op);

  rewriter.setInsertionPoint(op);
  init->set(createFloatCast(rewriter, loc, init->get(), wide));
  accumulator.setType(wide);

  auto widenArithmetic = [&](Operation *scalar) {
    rewriter.setInsertionPoint(scalar);
    for (OpOperand &operand : scalar->getOpOperands())
      if (operand.get().getType() != wide)
        operand.set(arith::ExtFOp::create(rewriter, loc, wide, operand.get()));
    scalar->getResult(0).setType(wide);
  };
  if (product && product->hasOneUse() && product->getParentOp() == op)
    widenArithmetic(product);
  widenArithmetic(sum);

  Value result = op.getResult(index);
  auto uses = llvm::to_vector(llvm::make_pointer_range(result.getUses()));
  result.setType(init->get().getType());
  rewriter.setInsertionPointAfter(op);
  Value rounded = createFloatCast(rewriter, loc, result, narrow);
  for (OpOperand *use : uses)
    use->set(rounded);
}
