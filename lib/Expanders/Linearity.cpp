//===- Linearity.cpp - The operands in which an op is linear --------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Expanders/Linearity.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Dialect/DTensor/SpmdExpander.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Structured.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::dtensor;
using Scaling = OpRule::Scaling;

/// A structured op that reads more tensors than this is tested for being linear
/// in all of them, and not in each subset.
static constexpr size_t kMaxSubsetOperands = 4;

Value dtensor::lookThroughBody(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value))
    if (auto op =
            dyn_cast<linalg::LinalgOp>(argument.getOwner()->getParentOp()))
      return op.getMatchingOpOperand(argument)->get();
  return value;
}

bool dtensor::mayNotOverflow(Operation *op) {
  auto flagged = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(op);
  return flagged && (flagged.hasNoSignedWrap() || flagged.hasNoUnsignedWrap());
}

bool dtensor::dependsOnOrder(Reduction reduction, Type elementType) {
  return !isIdempotent(reduction) && isa<FloatType, ComplexType>(elementType);
}

bool dtensor::commutes(Operation *cast, Reduction reduction) {
  Type from = getElementTypeOrSelf(cast->getOperand(0));
  Type to = getElementTypeOrSelf(cast->getResult(0));
  if (!isDefinedOn(reduction, from) || !isDefinedOn(reduction, to))
    return false;

  // A float type with no infinity turns what is too large into NaN.
  auto real = dyn_cast<FloatType>(to);
  if (real && !APFloat::semanticsHasInf(real.getFloatSemantics()))
    return false;

  bool isSigned = reduction == Reduction::Min || reduction == Reduction::Max;
  bool isUnsigned =
      reduction == Reduction::UMin || reduction == Reduction::UMax;
  return TypeSwitch<Operation *, bool>(cast)
      .Case([&](arith::TruncIOp) {
        return reduction == Reduction::Sum || reduction == Reduction::Prod;
      })
      .Case([&](arith::TruncFOp op) {
        return isSigned && !op.getRoundingmodeAttr();
      })
      .Case<arith::ExtFOp, arith::SIToFPOp>([&](auto) { return isSigned; })
      .Case([&](arith::ExtSIOp) { return isSigned || isUnsigned; })
      .Case([&](arith::ExtUIOp) { return isUnsigned; })
      .Default(false);
}

/// Whether `scale` is evidently finite, and not zero if it is a divisor.
static bool isHarmlessScale(Value scale, bool isDivisor) {
  if (getElementTypeOrSelf(scale).isIntOrIndex())
    return !isDivisor;
  while (auto widened = scale.getDefiningOp<arith::ExtFOp>())
    scale = widened.getIn();
  if (auto argument = dyn_cast<BlockArgument>(scale))
    if (auto op =
            dyn_cast<linalg::LinalgOp>(argument.getOwner()->getParentOp()))
      if (OpOperand *operand = op.getMatchingOpOperand(argument);
          !isInit(op, *operand))
        scale = operand->get();

  auto isHarmless = [&](const APFloat &number) {
    return number.isFinite() && (!isDivisor || !number.isZero());
  };
  Attribute repeated = matchSplat(scale);
  if (auto splat = dyn_cast_if_present<FloatAttr>(repeated))
    return isHarmless(splat.getValue());
  if (DenseFPElementsAttr elements; matchPattern(scale, m_Constant(&elements)))
    return llvm::all_of(elements, isHarmless);

  if (isDivisor)
    return false;
  if (auto parts = dyn_cast_if_present<ArrayAttr>(repeated))
    return llvm::all_of(parts.getAsValueRange<FloatAttr>(), isHarmless);

  // A mask that was made of booleans.
  auto op = scale.getDefiningOp<linalg::GenericOp>();
  if (op && op->getNumResults() == 1)
    scale = op.getBody()->getTerminator()->getOperand(0);
  auto cast = scale.getDefiningOp<arith::UIToFPOp>();
  return cast && getElementTypeOrSelf(cast.getIn()).isInteger(1) &&
         (!op || op.getIndexingMapsArray().back().isPermutation());
}

//===----------------------------------------------------------------------===//
// Single ops
//===----------------------------------------------------------------------===//

/// The set of a binary op that scales operand `part` by the other.
static LinearSet getScaled(Operation *op, unsigned part, Scaling scaling) {
  if (isHarmlessScale(op->getOperand(1 - part), scaling == Scaling::Divides))
    return {{part}};
  return {{part}, /*isExact=*/false, 1 - part, scaling};
}

static SmallVector<LinearSet, 2> getScalarSets(Operation *op,
                                               Reduction reduction) {
  Reduction combine = reduction == Reduction::Mean ? Reduction::Sum : reduction;
  if (isa<arith::SelectOp>(op))
    return {LinearSet{{1, 2}}};
  if (isa_and_present<arith::ArithDialect>(op->getDialect()) &&
      isa<CastOpInterface>(op) && commutes(op, reduction))
    return {LinearSet{{0}, /*isExact=*/true}};
  if (matchCombine(op) == combine)
    return {LinearSet{{0, 1}}};
  if (combine != Reduction::Sum)
    return {};

  if (isa<arith::SubFOp, arith::SubIOp, complex::SubOp, complex::CreateOp>(op))
    return {LinearSet{{0, 1}}};
  // To widen the parts of a float sum only removes roundings. They are never
  // narrowed, nor made integers.
  if (isa<arith::ExtFOp, arith::NegFOp, arith::ShLIOp, complex::ConjOp,
          complex::ImOp, complex::NegOp, complex::ReOp>(op))
    return {LinearSet{{0}}};
  // Programs often divide by zeros, and then select the other elements. So only
  // a divisor that is one number is expected not to be zero.
  if (isa<arith::DivFOp>(op)) {
    LinearSet set = getScaled(op, 0, Scaling::Divides);
    if (!set.riskyScale || isRepeated(lookThroughBody(op->getOperand(1))))
      return {set};
  }
  if (matchCombine(op) == Reduction::Prod)
    return {getScaled(op, 0, Scaling::Multiplies),
            getScaled(op, 1, Scaling::Multiplies)};
  return {};
}

SmallVector<LinearSet, 2> dtensor::getLinearSets(Operation *op,
                                                 Reduction reduction) {
  if (op->getNumResults() != 1)
    return {};
  if (isa_and_present<arith::ArithDialect, complex::ComplexDialect>(
          op->getDialect()))
    return getScalarSets(op, reduction);
  // Only per-device programs have this op, so it has no rule.
  if (isa<AllScatterOp>(op))
    return {LinearSet{{0}, /*isExact=*/true}};

  std::optional<OpRule> rule = findRule(op);
  if (!rule || (!rule->movesElements && reduction != Reduction::Sum &&
                reduction != Reduction::Mean))
    return {};
  SmallVector<LinearSet, 2> sets;
  for (const auto &operands : rule->linearSets) {
    LinearSet &set = sets.emplace_back(
        LinearSet{operands, rule->movesElements && operands.size() == 1});
    for (auto [index, operand] : llvm::enumerate(rule->operands))
      if (operand.scaling != Scaling::Harmless && !set.contains(index))
        std::tie(set.riskyScale, set.scaling) =
            std::pair(index, operand.scaling);
  }
  return sets;
}

//===----------------------------------------------------------------------===//
// Rules
//===----------------------------------------------------------------------===//

/// Adds a set whose parts the operands `scales` multiply or divide, unless
/// expansion could not test those.
static void addSet(OpRule &rule, Operation *op, ArrayRef<unsigned> operands,
                   ArrayRef<std::pair<unsigned, Scaling>> scales) {
  for (auto [index, scaling] : scales) {
    Scaling &known = rule.operands[index].scaling;
    if (!isa<FloatType>(getElementTypeOrSelf(op->getOperand(index))) ||
        (known != Scaling::Harmless && known != scaling))
      return;
    known = scaling;
  }
  rule.linearSets.emplace_back(operands);
}

void dtensor::addElementwiseSets(OpRule &rule, Operation *op) {
  if (op->getNumResults() != 1 || mayNotOverflow(op))
    return;
  for (const LinearSet &set : getScalarSets(op, Reduction::Sum)) {
    if (set.riskyScale)
      addSet(rule, op, set.operands, std::pair(*set.riskyScale, set.scaling));
    else
      addSet(rule, op, set.operands, {});
  }
}

static bool isZero(Value value) {
  return isIdentity(Reduction::Sum, matchSplat(value), value.getType());
}

/// The sets of each op in the body of a structured op, but its terminator.
using BodySets = SmallVector<SmallVector<LinearSet, 2>, 2>;

/// Adds `operands` as a set if the body of `op`, given parts for them, yields a
/// part. It follows the parts forward. With `{%a, %acc}`:
///
///     %0 = arith.extf %a          a part
///     %1 = arith.extf %b          no part
///     %2 = arith.mulf %0, %1      a part, which %b scales
///     %3 = arith.addf %acc, %2    a part; without %acc in the set, not linear
static void addIfLinear(OpRule &rule, linalg::LinalgOp op,
                        const BodySets &bodySets, ArrayRef<unsigned> operands) {
  Block *body = op.getBlock();
  llvm::SmallDenseSet<Value, 8> parts;
  for (BlockArgument argument : body->getArguments())
    if (llvm::is_contained(operands, argument.getArgNumber()))
      parts.insert(argument);
  auto isPart = [&](Value value) { return parts.contains(value); };

  SmallVector<std::pair<unsigned, Scaling>, 1> scales;
  for (auto [inner, sets] :
       llvm::zip_equal(body->without_terminator(), bodySets)) {
    if (llvm::none_of(inner.getOperands(), isPart))
      continue;
    const LinearSet *set =
        llvm::find_if(sets, [&, &inner = inner](const LinearSet &each) {
          return llvm::all_of(inner.getOpOperands(), [&](OpOperand &use) {
            bool isInSet = each.contains(use.getOperandNumber());
            return isPart(use.get()) ? isInSet : !isInSet || isZero(use.get());
          });
        });
    if (set == sets.end() || mayNotOverflow(&inner))
      return;
    parts.insert(inner.getResult(0));
    if (!set->riskyScale)
      continue;

    Value scale = inner.getOperand(*set->riskyScale);
    while (auto widened = scale.getDefiningOp<arith::ExtFOp>())
      scale = widened.getIn();
    auto input = dyn_cast<BlockArgument>(scale);
    if (!input || input.getOwner() != body ||
        input.getArgNumber() >= getNumInputs(op))
      return;
    scales.emplace_back(input.getArgNumber(), set->scaling);
  }
  if (isPart(body->getTerminator()->getOperand(0)))
    addSet(rule, op, operands, scales);
}

void dtensor::addStructuredSets(OpRule &rule, linalg::LinalgOp op) {
  if (op->getNumResults() != 1)
    return;
  BodySets bodySets;
  for (Operation &inner : op.getBlock()->without_terminator()) {
    if (inner.getNumRegions() != 0)
      return;
    bodySets.push_back(getLinearSets(&inner, Reduction::Sum));
  }
  // What the op does not overwrite shows through, so it must be a part too.
  unsigned init = op->getNumOperands() - 1;
  bool showsThrough =
      !op.getMatchingIndexingMap(&op->getOpOperand(init)).isPermutation();
  SmallVector<unsigned, kMaxSubsetOperands> read;
  for (auto [index, type] : llvm::enumerate(op->getOperandTypes()))
    if (isa<RankedTensorType>(type) &&
        rule.operands[index].role != OpRule::Role::Unread)
      read.push_back(index);
  if (read.size() > kMaxSubsetOperands)
    return addIfLinear(rule, op, bodySets, read);

  for (unsigned mask : llvm::seq(1U, 1U << read.size())) {
    SmallVector<unsigned, kMaxSubsetOperands> subset;
    for (auto [bit, index] : llvm::enumerate(read))
      if ((mask >> bit & 1) != 0)
        subset.push_back(index);
    if (!showsThrough || subset.back() == init)
      addIfLinear(rule, op, bodySets, subset);
  }
}
