//===- Linalg.cpp - Expanders for structured ops --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Families.h"
#include "LinalgCombiners.h"
#include "LinalgWindows.h"
#include "dtensor/Expanders/Linearity.h"
#include "dtensor/Expanders/RuleExpander.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Structured.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::dtensor;
using FactorKind = OpRule::FactorKind;

//===----------------------------------------------------------------------===//
// The rule: a factor for each loop
//===----------------------------------------------------------------------===//

/// Gives each dim that one loop walks that loop's factor, and each dim of an
/// input along which a window slides that of the sliding loop. A loop that
/// appears in any other way, as within a window or on a diagonal, stays whole.
static void mapDims(OpRule &rule, linalg::LinalgOp op, OpOperand &operand,
                    AffineMap map) {
  OpRule::Tensor &tensor = rule.operands[operand.getOperandNumber()];
  for (auto [factors, expr] : llvm::zip(tensor.dims, map.getResults())) {
    std::optional<unsigned> loop;
    if (auto plain = dyn_cast<AffineDimExpr>(expr))
      loop = plain.getPosition();
    else if (!isInit(op, operand) && (loop = findSlidingLoop(op, expr)))
      rule.factors[*loop].setHalo(getHalo(op, expr, *loop));
    if (loop && tensor.hasFactor(*loop))
      loop.reset();
    if (loop)
      factors = {*loop};
    if (loop && isa<AffineDimExpr>(expr))
      continue;
    for (auto [index, factor] : llvm::enumerate(rule.factors))
      if (index != loop && expr.isFunctionOfDim(index))
        factor.kind = FactorKind::Whole;
  }
}

/// Records how each result accumulates. If one does so in an unknown way, it
/// fails and records nothing.
static LogicalResult matchAccumulators(linalg::LinalgOp op, OpRule &rule) {
  SmallVector<Reduction, 1> reductions;
  for (auto [accumulator, yielded] :
       llvm::zip_equal(op.getRegionOutputArgs(),
                       op.getBlock()->getTerminator()->getOperands())) {
    std::optional<Reduction> reduction =
        matchAccumulation(accumulator, yielded);
    if (!reduction)
      return failure();
    reductions.push_back(*reduction);
  }
  for (auto [init, result, reduction] :
       llvm::zip_equal(llvm::drop_begin(rule.operands, getNumInputs(op)),
                       rule.results, reductions)) {
    init.role = OpRule::Role::Accumulator;
    init.reduction = result.reduction = reduction;
  }
  return success();
}

/// Whether the body of `op` must not run on padding, which could send a read
/// out of bounds, keep a loop from ending, or show in a side effect.
static bool isHarmedByPadding(linalg::LinalgOp op) {
  auto stopAtHarm = [](Operation *nested) {
    return llvm::any_of(nested->getOperandTypes(), llvm::IsaPred<ShapedType>) ||
                   isa<LoopLikeOpInterface>(nested) ||
                   !isMemoryEffectFree(nested)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  return op.getBlock()->walk(stopAtHarm).wasInterrupted();
}

static OpRule createStructuredRule(linalg::LinalgOp op) {
  OpRule rule(op);
  if (!op.hasPureTensorSemantics())
    return rule;

  bool reduces = op.getNumReductionLoops() != 0;
  FactorKind reduced = FactorKind::Whole;
  if (reduces && succeeded(matchAccumulators(op, rule))) {
    reduced = FactorKind::Reduced;
  } else if (reduces && isAssociativeReduction(op) && !isHarmedByPadding(op)) {
    reduced = FactorKind::Exchanged;
  }
  for (auto [size, iterator] :
       llvm::zip_equal(getLoopSizes(op), op.getIteratorTypesArray()))
    rule.addFactorOfAnySize(size, iterator == utils::IteratorType::parallel
                                      ? FactorKind::Parallel
                                      : reduced);

  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  for (OpOperand &operand : op->getOpOperands()) {
    unsigned index = operand.getOperandNumber();
    mapDims(rule, op, operand, maps[index]);
    // An init that is not overwritten everywhere shows through in the result.
    bool showsThrough = isInit(op, operand) && !maps[index].isPermutation();
    if (!op.payloadUsesValueFromOperand(&operand) && !showsThrough)
      rule.operands[index].role = OpRule::Role::Unread;
  }
  for (auto [result, init] : llvm::zip_equal(
           rule.results, llvm::drop_begin(rule.operands, getNumInputs(op)))) {
    result.dims = init.dims;
    for (auto [index, factor] : llvm::enumerate(rule.factors))
      if (result.hasFactor(index) != (factor.kind == FactorKind::Parallel))
        factor.kind = FactorKind::Whole;
  }
  rule.isHeavy = reduces && getNumInputs(op) > op->getNumResults();
  if (rule.isHeavy && !isSumOfProducts(op))
    rule.flopsPerPoint = 0;
  if (!isHarmedByPadding(op))
    addStructuredSets(rule, op);
  return rule;
}

//===----------------------------------------------------------------------===//
// The local op
//===----------------------------------------------------------------------===//

/// Zeroes the padding of `factor` in both inputs of a sum of products, which so
/// stays a plain contraction.
static void zeroPadding(LocalOp &local, unsigned factor) {
  OpBuilder &builder = local.context.getBuilder();
  Location loc = local.global->getLoc();
  Value offset = local.createOffset(factor);
  for (unsigned index : {0, 1}) {
    for (auto [dim, factors] :
         llvm::enumerate(local.rule.operands[index].dims)) {
      if (!llvm::is_contained(factors, factor))
        continue;
      Value &input = local.operands[index];
      Type type = getElementTypeOrSelf(input);
      auto mask = [&, dim = dim](OpBuilder &nested, ValueRange elements) {
        Value isReal = local.createIsReal(nested, factor, dim, offset);
        return arith::SelectOp::create(nested, loc, isReal, elements[0],
                                       createZero(nested, loc, type));
      };
      input = createElementwise(builder, loc, input, type, mask);
    }
  }
}

/// Makes `linalg.index` in the body of `op` count from the start of the whole
/// tensor.
static void shiftIndices(linalg::GenericOp op, const LocalOp &local) {
  OpBuilder &builder = local.context.getBuilder();
  OpBuilder::InsertionGuard guard(builder);
  op.walk([&](linalg::IndexOp index) {
    if (local.split[index.getDim()].empty() ||
        index->getParentOfType<linalg::LinalgOp>() != op)
      return;
    builder.setInsertionPoint(op);
    Value offset = local.createOffset(index.getDim());
    builder.setInsertionPointAfter(index);
    auto global = arith::AddIOp::create(builder, op.getLoc(), index, offset);
    index.getResult().replaceAllUsesExcept(global, global);
  });
}

/// Makes the body of `op` leave its results alone in the padding of `factors`.
static void skipPadding(linalg::GenericOp op, const LocalOp &local,
                        ArrayRef<unsigned> factors) {
  OpBuilder &builder = local.context.getBuilder();
  OpBuilder::InsertionGuard guard(builder);
  Location loc = op.getLoc();
  Block *body = op.getBody();
  Operation *yield = body->getTerminator();

  // `linalg.index` must stay directly in the body.
  SmallVector<Operation *> work;
  for (Operation &nested : body->without_terminator())
    if (!isa<linalg::IndexOp>(nested))
      work.push_back(&nested);

  Value isReal;
  for (unsigned factor : factors) {
    builder.setInsertionPoint(op);
    Value offset = local.createOffset(factor);
    builder.setInsertionPoint(yield);
    Value along = local.createIsReal(builder, factor, factor, offset);
    isReal =
        isReal ? arith::AndIOp::create(builder, loc, isReal, along) : along;
  }

  auto guarded = scf::IfOp::create(
      builder, loc, isReal,
      [&](OpBuilder &nested, Location) {
        auto end = scf::YieldOp::create(nested, loc, yield->getOperands());
        for (Operation *moved : work)
          moved->moveBefore(end);
      },
      [&](OpBuilder &nested, Location) {
        scf::YieldOp::create(nested, loc, op.getRegionOutputArgs());
      });
  yield->setOperands(guarded.getResults());
}

static SmallVector<Value> createLocalStructured(linalg::LinalgOp op,
                                                LocalOp &local) {
  for (auto [factor, axes] : llvm::zip_equal(local.rule.factors, local.split))
    if (factor.kind == FactorKind::Exchanged && !axes.empty())
      return createExchangedReduction(op, local);
  if (!op.hasPureTensorSemantics())
    return local.clone()->getResults();

  SmallVector<AffineMap> maps = readWindows(op, local);
  SmallVector<unsigned> skipped;
  for (auto [index, factor] : llvm::enumerate(local.rule.factors)) {
    if (!local.isPadded(index))
      continue;
    if (factor.kind == FactorKind::Reduced && !factor.isWindowed &&
        isSumOfProducts(op) && local.rule.operands[0].hasFactor(index) &&
        local.rule.operands[1].hasFactor(index))
      zeroPadding(local, index);
    else if (factor.kind == FactorKind::Reduced || isHarmedByPadding(op))
      skipped.push_back(index);
  }

  auto copy = cast<linalg::LinalgOp>(local.clone());
  if (skipped.empty() && !op.hasIndexSemantics() &&
      maps == op.getIndexingMapsArray())
    return copy->getResults();
  IRRewriter rewriter(op.getContext());
  linalg::GenericOp generic = generalize(rewriter, copy);
  generic.setIndexingMapsAttr(rewriter.getAffineMapArrayAttr(maps));
  shiftIndices(generic, local);
  if (!skipped.empty())
    skipPadding(generic, local, skipped);
  return generic->getResults();
}

namespace {
template <typename OpT>
struct StructuredExpander : RuleExpander<StructuredExpander<OpT>, OpT> {
  static OpRule createRule(OpT op) { return createStructuredRule(op); }

  static SmallVector<Value> createLocal(OpT op, LocalOp &local) {
    return createLocalStructured(op, local);
  }
};
} // namespace

void dtensor::registerLinalgExpanders(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, linalg::LinalgDialect *) {
    attachExpanders<StructuredExpander,
#define GET_OP_LIST
#include "mlir/Dialect/Linalg/IR/LinalgStructuredOps.cpp.inc"
                    >(context);
  });
}
