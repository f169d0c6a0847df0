//===- Linearity.cpp - The ops that a reduction can pass ------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Linearity.h"

#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::dtensor;

static constexpr StringLiteral kNotLinear =
    "an op in between does not commute with the reduction";
static constexpr StringLiteral kMovesBlocks =
    "an op in between does not treat all the scattered blocks alike";

MutableArrayRef<OpOperand> dtensor::getTerms(Operation *op,
                                             const Reducer &reducer) {
  if (isa<arith::SelectOp>(op))
    return op->getOpOperands().drop_front();
  bool subtracts = isa<arith::SubFOp, arith::SubIOp, complex::SubOp>(op);
  if ((subtracts ? Reduction::Sum : matchCombine(op)) == reducer.getCombine())
    return op->getOpOperands();
  return {};
}

bool dtensor::isElementwiseInit(linalg::LinalgOp op, OpOperand &use) {
  return op.getMatchingIndexingMap(&use).isPermutation();
}

OpOperand &dtensor::getAccumulatedTerm(linalg::LinalgOp op) {
  OpOperand &accumulator = *op.getRegionOutputArgs().front().use_begin();
  return accumulator.getOwner()->getOpOperand(1 -
                                              accumulator.getOperandNumber());
}

Value dtensor::lookThroughBody(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value))
    if (auto op =
            dyn_cast<linalg::LinalgOp>(argument.getOwner()->getParentOp()))
      return op.getMatchingOpOperand(argument)->get();
  return value;
}

/// Whether the owner of `use` multiplies a whole tensor by one real number,
/// which can then be tested at run time. In the body of a structured op, this
/// must be all that is done with that tensor.
static bool isScaledByOneNumber(OpOperand &use) {
  auto product = dyn_cast<arith::MulFOp>(use.getOwner());
  if (!product)
    return false;
  Value scale =
      lookThroughBody(product->getOperand(1 - use.getOperandNumber()));
  Value scaled = lookThroughBody(use.get());
  if (auto op = dyn_cast<linalg::LinalgOp>(product->getParentOp()))
    if (scaled == use.get() || !use.get().hasOneUse() ||
        llvm::count(op->getOperands(), scaled) != 1 ||
        scale.getParentBlock() == op.getBlock())
      return false;
  return isRepeated(scale);
}

/// Whether `parameter` is the same for all the elements that `op` works on.
static bool isSameForAllElements(Operation *op, Value parameter) {
  auto structured = dyn_cast<linalg::LinalgOp>(op->getParentOp());
  SetVector<Value> inputs;
  inputs.insert(parameter);
  for (size_t next = 0; next < inputs.size(); ++next) {
    Value value = inputs[next];
    Operation *producer = value.getDefiningOp();
    if (!structured || !producer || producer->getParentOp() != structured) {
      if (!isRepeated(lookThroughBody(value)))
        return false;
    } else if (isa<linalg::IndexOp>(producer) || producer->getNumRegions()) {
      return false;
    } else {
      // A tensor that the body captures is not indexed by the op itself.
      inputs.insert_range(
          llvm::make_filter_range(producer->getOperands(), [](Value operand) {
            return !isa<ShapedType>(operand.getType());
          }));
    }
  }
  return true;
}

Obstacle Linearity::checkParameters(Operation *op,
                                    ValueRange parameters) const {
  for (Value parameter : parameters) {
    if (!uniformity.isUniform(parameter, reducer.groups))
      return "a scale, mask or offset may differ within the group";
    if (reducer.scatters() && !isSameForAllElements(op, parameter))
      return kMovesBlocks;
  }
  return std::nullopt;
}

Obstacle Linearity::checkRegrouping(Type type) const {
  Type element = getElementTypeOrSelf(type);
  if (!isDefinedOn(reducer.reduction, element) || element.isSignedInteger() ||
      element.isUnsignedInteger())
    return kNotLinear;
  if (reducer.reduction == Reduction::Mean && element.isIntOrIndex())
    return "each integer mean rounds on its own";
  if (!mayReorderFloats && dependsOnOrder(reducer.reduction, element))
    return "that would reorder a float sum, and reorder-float-sums is off";
  return std::nullopt;
}

Obstacle Linearity::checkUse(OpOperand &use) const {
  Operation *op = use.getOwner();
  bool isFirst = use.getOperandNumber() == 0;
  if (op->getNumResults() != 1)
    return kNotLinear;
  bool keepsShape =
      op->hasTrait<OpTrait::Elementwise>() && !isa<arith::SelectOp>(op);
  if (!keepsShape && !hasStaticTensors(op))
    return "a shape is dynamic";

  if (isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp, tensor::ReshapeOp,
          tensor::CastOp, tensor::ExtractSliceOp, AllScatterOp>(op) &&
      isFirst) {
    if (reducer.scatters())
      return kMovesBlocks;
    auto slice = dyn_cast<AllScatterOp>(op);
    if (slice && (slice.getMesh() != reducer.groups.getMesh() ||
                  !reducer.groups.agreeAlong(slice.getSplit().getSplitAxes())))
      return "the members of the group keep different blocks";
    return checkParameters(op, op->getOperands().drop_front());
  }

  if (isa<arith::ArithDialect>(op->getDialect()) && isa<CastOpInterface>(op)) {
    if (!commutes(op, reducer.reduction))
      return "a cast in between does not commute with the reduction";
    return std::nullopt;
  }

  MutableArrayRef<OpOperand> terms = getTerms(op, reducer);
  bool isTerm = !terms.empty() && &use >= terms.begin();
  bool isDivision = isa<arith::DivFOp>(op);
  bool isScaled =
      reducer.getCombine() == Reduction::Sum &&
      (matchCombine(op) == Reduction::Prod ||
       (isFirst &&
        (isDivision || isa<arith::NegFOp, complex::NegOp, arith::ShLIOp>(op))));
  if (!isTerm && !isScaled)
    return kNotLinear;
  if (Obstacle obstacle = checkRegrouping(use.get().getType()))
    return obstacle;
  if (isTerm)
    return checkParameters(op, op->getOperands().drop_back(terms.size()));
  if (op->getNumOperands() == 1)
    return std::nullopt;
  Value scale = op->getOperand(isFirst ? 1 : 0);
  if (Obstacle obstacle = checkParameters(op, scale))
    return obstacle;
  if (!isHarmlessScale(scale, isDivision) && !isScaledByOneNumber(use))
    return "a scale may be infinite, or a divisor zero";
  return std::nullopt;
}

Obstacle Linearity::checkEntry(linalg::LinalgOp op, OpOperand &use) const {
  if (!hasStaticTensors(op))
    return "a shape is dynamic";
  if (!isMemoryEffectFree(op) ||
      op.getBlock()->getNumArguments() != op->getNumOperands())
    return kNotLinear;
  if (reducer.scatters() && op.payloadUsesValueFromOperand(&use) &&
      !op.getMatchingIndexingMap(&use).isIdentity())
    return kMovesBlocks;
  if (op.isDpsInit(&use) && !isElementwiseInit(op, use) && !passesToResult(op))
    return kNotLinear;
  return std::nullopt;
}

bool Linearity::passesToResult(linalg::LinalgOp op) const {
  if (op->getNumResults() != 1)
    return false;
  AffineMap map = op.getIndexingMapsArray().back();
  if (reducer.scatters())
    return map.isIdentity();
  if (map.isPermutation())
    return true;
  Value accumulator = op.getRegionOutputArgs().front();
  return map.isProjectedPermutation() &&
         !checkRegrouping(accumulator.getType()) &&
         matchAccumulation(accumulator,
                           op.getBlock()->getTerminator()->getOperand(0)) ==
             reducer.getCombine();
}
