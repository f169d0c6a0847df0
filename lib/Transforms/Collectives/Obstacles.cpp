//===- Obstacles.cpp - What a reduction cannot move past ------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Obstacles.h"

#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Structured.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::dtensor;

static constexpr StringLiteral kNotLinear =
    "an op in between does not commute with the reduction";
static constexpr StringLiteral kMovesBlocks =
    "an op in between does not treat all the scattered blocks alike";

std::optional<LinearSet> dtensor::findLinearSet(OpOperand &use,
                                                const Reducer &reducer) {
  for (const LinearSet &set : getLinearSets(use.getOwner(), reducer.reduction))
    if (set.contains(use.getOperandNumber()))
      return set;
  return std::nullopt;
}

bool dtensor::isArithmetic(Operation *op) {
  return isa<arith::ArithDialect, complex::ComplexDialect>(op->getDialect());
}

bool dtensor::isElementwiseInit(linalg::LinalgOp op, OpOperand &use) {
  return op.getMatchingIndexingMap(&use).isPermutation();
}

OpOperand &dtensor::getAccumulatedTerm(linalg::LinalgOp op) {
  OpOperand &accumulator = *op.getRegionOutputArgs().front().use_begin();
  return accumulator.getOwner()->getOpOperand(1 -
                                              accumulator.getOperandNumber());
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

Obstacle Obstacles::checkParameters(Operation *op, const LinearSet &set) const {
  SmallVector<Value> parameters;
  visitUsedValuesDefinedAbove(op->getRegions(), [&](OpOperand *use) {
    parameters.push_back(use->get());
  });
  for (OpOperand &use : op->getOpOperands())
    if (!set.contains(use.getOperandNumber()))
      parameters.push_back(use.get());
  for (Value parameter : parameters) {
    if (!uniformity.isUniform(parameter, reducer.groups))
      return "a scale, mask or offset may differ within the group";
    if (reducer.scatters() && !isSameForAllElements(op, parameter))
      return kMovesBlocks;
  }
  return std::nullopt;
}

Obstacle Obstacles::checkRegrouping(Type type) const {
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

Obstacle Obstacles::checkUse(OpOperand &use) const {
  Operation *op = use.getOwner();
  std::optional<LinearSet> set = findLinearSet(use, reducer);
  if (!set)
    return isa<CastOpInterface>(op)
               ? "a cast in between does not commute with the reduction"
               : kNotLinear;
  bool keepsShape = isArithmetic(op) && !isa<arith::SelectOp>(op);
  if (!keepsShape && !hasStaticTensors(op))
    return "a shape is dynamic";
  if (reducer.scatters() && !isArithmetic(op))
    return kMovesBlocks;
  auto slice = dyn_cast<AllScatterOp>(op);
  if (slice && (slice.getMesh() != reducer.groups.getMesh() ||
                !reducer.groups.agreeAlong(slice.getSplit().getSplitAxes())))
    return "the members of the group keep different blocks";

  if (!set->isExact)
    if (Obstacle obstacle = checkRegrouping(use.get().getType()))
      return obstacle;
  if (Obstacle obstacle = checkParameters(op, *set))
    return obstacle;
  if (set->riskyScale && !isScaledByOneNumber(use))
    return "a scale may be infinite, or a divisor zero";
  return std::nullopt;
}

Obstacle Obstacles::checkEntry(linalg::LinalgOp op, OpOperand &use) const {
  if (!hasStaticTensors(op))
    return "a shape is dynamic";
  if (!hasNoEffects(op) ||
      op.getBlock()->getNumArguments() != op->getNumOperands())
    return kNotLinear;
  if (reducer.scatters() && op.payloadUsesValueFromOperand(&use) &&
      !op.getMatchingIndexingMap(&use).isIdentity())
    return kMovesBlocks;
  if (isInit(op, use) && !isElementwiseInit(op, use) && !passesToResult(op))
    return kNotLinear;
  return std::nullopt;
}

bool Obstacles::passesToResult(linalg::LinalgOp op) const {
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
