//===- ScalarizeReducers.cpp - Reducers on scalars ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Reducers.h"
#include "dtensor/Conversion/Passes.h"
#include "dtensor/Dialect/LMHLO/LMHLO.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/StringSwitch.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_SCALARIZEREDUCERS
#include "dtensor/Conversion/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

namespace {
/// Builds the `arith` and `complex` ops that an `mhlo` op stands for. A method
/// returns null if the op is not well formed.
class MHLOTranslator {
public:
  MHLOTranslator(OpBuilder &builder, Operation *op, ValueRange operands)
      : b(op->getLoc(), builder), op(op), operands(operands),
        resultType(lmhlo::getScalarType(op->getResult(0).getType())) {
    if (operands.empty())
      return;
    type = operands.back().getType();
    Type stored = getElementTypeOrSelf(op->getOperands().back());
    isUnsigned = stored.isUnsignedInteger() || stored.isInteger(1);
  }

  Value translate();

private:
  Value translateBinary(StringRef name);
  Value createExtremum(bool isMax);
  Value createCompare();
  Value createConvert();

  ImplicitLocOpBuilder b;
  Operation *op;
  ValueRange operands;
  /// Those of the result and of the last operand.
  Type resultType, type;
  bool isUnsigned = false;
};
} // namespace

/// Complex numbers are ordered by their real parts, then their imaginary ones.
Value MHLOTranslator::createExtremum(bool isMax) {
  Value lhs = operands[0], rhs = operands[1];
  if (!isa<ComplexType>(type)) {
    Reduction max = isUnsigned ? Reduction::UMax : Reduction::Max;
    Reduction min = isUnsigned ? Reduction::UMin : Reduction::Min;
    return createCombine(b, b.getLoc(), isMax ? max : min, lhs, rhs);
  }
  auto beats = isMax ? arith::CmpFPredicate::OGT : arith::CmpFPredicate::OLT;
  Value lhsRe = complex::ReOp::create(b, lhs),
        lhsIm = complex::ImOp::create(b, lhs);
  Value rhsRe = complex::ReOp::create(b, rhs),
        rhsIm = complex::ImOp::create(b, rhs);
  Value isTie =
      arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, lhsRe, rhsRe);
  Value byIm = arith::CmpFOp::create(b, beats, lhsIm, rhsIm);
  Value byRe = arith::CmpFOp::create(b, beats, lhsRe, rhsRe);
  Value wins = arith::SelectOp::create(b, isTie, byIm, byRe);
  return arith::SelectOp::create(b, wins, lhs, rhs);
}

Value MHLOTranslator::createCompare() {
  // The direction is a string, or the end of `#mhlo<comparison_direction GT>`.
  Attribute attr = op->getAttr("comparison_direction");
  StringRef direction;
  if (auto text = dyn_cast_if_present<StringAttr>(attr))
    direction = text;
  else if (auto opaque = dyn_cast_if_present<OpaqueAttr>(attr))
    direction = opaque.getAttrData().trim("\" ").take_back(2);
  std::string name = direction.lower();
  bool isEquality = name == "eq" || name == "ne";

  if (isa<FloatType>(type)) {
    auto predicate =
        arith::symbolizeCmpFPredicate((name == "ne" ? "u" : "o") + name);
    return predicate
               ? arith::CmpFOp::create(b, *predicate, operands[0], operands[1])
               : Value();
  }
  auto predicate = arith::symbolizeCmpIPredicate((isEquality   ? ""
                                                  : isUnsigned ? "u"
                                                               : "s") +
                                                 name);
  if (!predicate || !type.isInteger())
    return {};
  return arith::CmpIOp::create(b, *predicate, operands[0], operands[1]);
}

Value MHLOTranslator::createConvert() {
  if (!type.isIntOrFloat() || !resultType.isIntOrFloat())
    return {};
  if (resultType.isInteger(1)) {
    Value zero = createZero(b, b.getLoc(), type);
    if (type.isInteger())
      return arith::CmpIOp::create(b, arith::CmpIPredicate::ne, operands[0],
                                   zero);
    return arith::CmpFOp::create(b, arith::CmpFPredicate::UNE, operands[0],
                                 zero);
  }
  bool toUnsigned = getElementTypeOrSelf(op->getResult(0)).isUnsignedInteger();
  return convertScalarToDtype(b, b.getLoc(), operands[0], resultType,
                              type.isInteger() ? isUnsigned : toUnsigned);
}

Value MHLOTranslator::translateBinary(StringRef name) {
  Value lhs = operands[0], rhs = operands[1];
  if (type.isInteger(1))
    name = llvm::StringSwitch<StringRef>(name)
               .Cases({"add", "maximum"}, "or")
               .Cases({"multiply", "minimum"}, "and")
               .Default(name);
  if (name == "add" || name == "multiply")
    return createCombine(b, b.getLoc(),
                         name == "add" ? Reduction::Sum : Reduction::Prod, lhs,
                         rhs);
  if (name == "maximum" || name == "minimum")
    return createExtremum(name == "maximum");
  if (name == "subtract" && isa<ComplexType>(type))
    return complex::SubOp::create(b, lhs, rhs);
  if (name == "subtract")
    return ArithBuilder(b, b.getLoc()).sub(lhs, rhs);
  if (name == "divide" && isa<FloatType>(type))
    return arith::DivFOp::create(b, lhs, rhs);
  if (!type.isInteger())
    return {};
  if (name == "and")
    return arith::AndIOp::create(b, lhs, rhs);
  if (name == "or")
    return arith::OrIOp::create(b, lhs, rhs);
  return name == "xor" ? arith::XOrIOp::create(b, lhs, rhs) : Value();
}

Value MHLOTranslator::translate() {
  StringRef name = op->getName().stripDialect();
  if (name == "convert" && operands.size() == 1)
    return createConvert();
  if (name == "select" && operands.size() == 3 &&
      operands[0].getType().isInteger(1) && operands[1].getType() == type)
    return arith::SelectOp::create(b, operands[0], operands[1], operands[2]);
  if (operands.size() != 2 || operands[0].getType() != type)
    return {};
  return name == "compare" ? createCompare() : translateBinary(name);
}

static Value createConstant(OpBuilder &builder, Operation *op,
                            DenseElementsAttr value) {
  Type type = lmhlo::getScalarType(value.getType());
  auto scalar = value.getSplatValue<Attribute>();
  if (auto integer = dyn_cast<IntegerAttr>(scalar))
    scalar = IntegerAttr::get(type, integer.getValue());
  return createScalar(builder, op->getLoc(), scalar, type);
}

/// Builds the ops of `block` on scalars, and returns what it yields.
static FailureOr<Value> scalarize(OpBuilder &builder, Block &block,
                                  ValueRange arguments);

static FailureOr<Value> scalarize(OpBuilder &builder, Operation *op,
                                  ValueRange operands) {
  StringRef name = op->getName().getStringRef();
  if (name == "mhlo.fusion" && op->getNumRegions() == 1 &&
      op->getRegion(0).hasOneBlock() &&
      op->getRegion(0).getNumArguments() == operands.size())
    return scalarize(builder, op->getRegion(0).front(), operands);

  auto value = op->getAttrOfType<DenseElementsAttr>("value");
  if ((name == "mhlo.constant" || isa<arith::ConstantOp>(op)) && value &&
      value.isSplat())
    return createConstant(builder, op, value);
  if (op->getName().getDialectNamespace() == "mhlo")
    return MHLOTranslator(builder, op, operands).translate();
  if (!op->hasTrait<OpTrait::Scalarizable>() &&
      !op->hasTrait<OpTrait::ConstantLike>())
    return Value();
  Operation *copy = builder.clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(getElementTypeOrSelf(op->getResult(0)));
  return copy->getResult(0);
}

static FailureOr<Value> scalarize(OpBuilder &builder, Block &block,
                                  ValueRange arguments) {
  IRMapping mapping;
  mapping.map(block.getArguments(), arguments);
  for (Operation &op : block) {
    auto operands = llvm::map_to_vector(op.getOperands(), [&](Value value) {
      return mapping.lookupOrNull(value);
    });
    if (llvm::is_contained(operands, Value()))
      return op.emitOpError("uses a value from outside its reducer");
    if (&op == &block.back() && operands.size() == 1 && op.getNumResults() == 0)
      return operands.front();

    bool isScalar =
        op.getNumResults() == 1 && getRank(op.getResult(0).getType()) == 0;
    FailureOr<Value> result =
        isScalar ? scalarize(builder, &op, operands) : Value();
    if (failed(result))
      return failure();
    if (!*result ||
        result->getType() != lmhlo::getScalarType(op.getResult(0).getType()))
      return op.emitOpError(
          "is not supported in a reducer, or not with these types");
    mapping.map(op.getResult(0), *result);
  }
  return block.getParentOp()->emitOpError("has a region that returns no value");
}

LogicalResult dtensor::scalarizeReducers(Operation *root) {
  WalkResult result = root->walk([](Operation *op) -> WalkResult {
    if (!isa<lmhlo::AllReduceOp, lmhlo::ReduceScatterOp>(op))
      return WalkResult::advance();
    Block &old = op->getRegion(0).front();
    Type type = lmhlo::getScalarType(old.getArgument(0).getType());
    if (old.getArgument(0).getType() == type &&
        isa<lmhlo::ReturnOp>(old.back()))
      return WalkResult::advance();

    OpBuilder builder(op);
    Location loc = op->getLoc();
    Block *block = builder.createBlock(
        &op->getRegion(0), op->getRegion(0).end(), {type, type}, {loc, loc});
    FailureOr<Value> yielded = scalarize(builder, old, block->getArguments());
    if (succeeded(yielded))
      lmhlo::ReturnOp::create(builder, loc, *yielded);
    (succeeded(yielded) ? &old : block)->erase();
    return LogicalResult(yielded);
  });
  return failure(result.wasInterrupted());
}

namespace {
struct ScalarizeReducersPass
    : dtensor::impl::ScalarizeReducersBase<ScalarizeReducersPass> {
  void runOnOperation() override {
    if (failed(scalarizeReducers(getOperation())))
      signalPassFailure();
  }
};
} // namespace
