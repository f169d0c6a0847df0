//===- MoveReductions.cpp - Following a placement -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Terms.h"
#include "dtensor/Utils/Batches.h"
#include "dtensor/Utils/Loops.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::dtensor;

namespace {
class ReductionMover {
public:
  ReductionMover(MLIRContext *context, const Reducer &reducer,
                 const Placement &placement)
      : builder(context), reducer(reducer), placement(placement),
        terms(builder, reducer, placement) {}

  void visitRegions(Operation *op);
  void eraseOldOps();
  /// A slot whose rest never changes would hide its start value from the next
  /// placement.
  void dropIdleSlots();

private:
  bool changes(Value value) const { return placement.sides.contains(value); }
  void define(Value value, Value part, Value rest);
  void visit(Operation *op);
  void visitGuarded(Operation *op);
  void visitStructured(linalg::LinalgOp op);
  void visitLoop(Operation *loop);
  void forwardTerms(Operation *op);

  OpBuilder builder;
  const Reducer &reducer;
  const Placement &placement;
  TermBuilder terms;
  /// In the order of the program.
  SmallVector<Operation *> oldOps, newLoops;
};
} // namespace

void ReductionMover::define(Value value, Value part, Value rest) {
  if (placement.isUnreduced(value))
    terms.set(value, part, rest);
  else
    value.replaceAllUsesWith(terms.buildReduced(part, rest, value.getLoc()));
}

void ReductionMover::visitStructured(linalg::LinalgOp op) {
  if (llvm::none_of(op.getBlock()->getArguments(),
                    [&](Value scalar) { return changes(scalar); }) &&
      (op->getNumResults() != 1 || !changes(op->getResult(0))))
    return;

  // A scalar that is to be reduced becomes one more input.
  SmallVector<TermBuilder::Input> inputs = TermBuilder::getInputs(op);
  size_t numOwnInputs = inputs.size();
  for (Operation &inner : *op.getBlock())
    for (Value scalar : inner.getResults()) {
      if (!changes(scalar) || placement.isUnreduced(scalar))
        continue;
      Value part = terms.buildPointwise(op, inputs, scalar, Side::Part);
      Value rest = terms.buildPointwise(op, inputs, scalar, Side::Rest);
      inputs.push_back({scalar, terms.buildReduced(part, rest, op.getLoc()),
                        builder.getMultiDimIdentityMap(op.getNumLoops())});
    }

  if (op->getNumResults() == 1 && changes(op->getResult(0))) {
    Value part = terms.buildResult(op, inputs, Side::Part);
    define(op->getResult(0), part, terms.buildResult(op, inputs, Side::Rest));
    oldOps.push_back(op);
  } else if (inputs.size() != numOwnInputs) {
    op->replaceAllUsesWith(terms.buildRemainder(op, inputs));
    oldOps.push_back(op);
  }
}

/// The slots of a loop keep the rests, and new slots take the parts.
void ReductionMover::forwardTerms(Operation *op) {
  builder.setInsertionPoint(op);
  SmallVector<Value> parts;
  for (OpOperand &use : op->getOpOperands()) {
    SmallVector<Value, 2> targets = getForwardedTo(use);
    if (targets.empty() || !changes(targets.front()))
      continue;
    parts.push_back(terms.getOrIdentity(use.get(), Side::Part, op->getLoc()));
    if (placement.isUnreduced(use.get()))
      use.set(terms.getOrIdentity(use.get(), Side::Rest, op->getLoc()));
  }
  op->insertOperands(op->getNumOperands(), parts);
}

void ReductionMover::visitLoop(Operation *loop) {
  bool carriesParts = false;
  for (Region &region : loop->getRegions())
    for (Value argument : llvm::to_vector(region.getArguments())) {
      if (!changes(argument))
        continue;
      carriesParts = true;
      terms.set(argument,
                region.addArgument(reducer.getPartType(argument.getType()),
                                   argument.getLoc()),
                argument);
    }
  visitRegions(loop);
  if (!carriesParts)
    return;

  forwardTerms(loop);
  for (Region &region : loop->getRegions())
    forwardTerms(region.front().getTerminator());
  SmallVector<Type> types(loop->getResultTypes());
  for (Value result : loop->getResults())
    if (changes(result))
      types.push_back(reducer.getPartType(result.getType()));
  SmallVector<Value> rests =
      llvm::map_to_vector(loop->getResults(), [](OpResult result) {
        return findUnchangedStart(result);
      });

  Operation *wider = rebuildWithResults(loop, types);
  builder.setInsertionPoint(loop);
  unsigned nextPart = loop->getNumResults();
  for (auto [old, own, start] :
       llvm::zip(loop->getResults(), wider->getResults(), rests)) {
    if (!changes(old))
      old.replaceAllUsesWith(own);
    else
      define(old, wider->getResult(nextPart++),
             start ? terms.get(start, Side::Rest) : own);
  }
  oldOps.push_back(loop);
  newLoops.push_back(wider);
}

void ReductionMover::visit(Operation *op) {
  builder.setInsertionPoint(op);
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return visitStructured(structured);
  if (isLoop(op))
    return visitLoop(op);
  visitRegions(op);
  if (llvm::none_of(op->getResults(),
                    [&](Value result) { return changes(result); }))
    return;

  builder.setInsertionPoint(op);
  oldOps.push_back(op);
  if (!isBatch(op)) {
    Value part = terms.buildPlain(op, Side::Part);
    return define(op->getResult(0), part, terms.buildPlain(op, Side::Rest));
  }
  for (OpResult result : op->getResults())
    if (changes(result))
      terms.set(result, getInputOf(result), {});
}

/// Guards the operands that `op` scales at run time. Their other users keep the
/// terms that they had.
void ReductionMover::visitGuarded(Operation *op) {
  SmallVector<Operation *> products{op};
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    products =
        llvm::to_vector(llvm::make_pointer_range(*structured.getBlock()));
  SmallVector<std::array<Value, 3>> unguarded;
  builder.setInsertionPoint(op);
  for (Operation *product : products) {
    if (!isa<arith::MulFOp>(product) || !changes(product->getResult(0)))
      continue;
    for (OpOperand &use : product->getOpOperands()) {
      Value factor = product->getOperand(1 - use.getOperandNumber());
      if (!placement.isUnreduced(use.get()) ||
          !findLinearSet(use, reducer)->riskyScale)
        continue;
      Value scaled = lookThroughBody(use.get());
      unguarded.push_back({scaled, terms.get(scaled, Side::Part),
                           terms.get(scaled, Side::Rest)});
      terms.guardScale(scaled, lookThroughBody(factor), op->getLoc());
    }
  }
  visit(op);
  for (auto [value, part, rest] : unguarded)
    terms.set(value, part, rest);
}

void ReductionMover::visitRegions(Operation *op) {
  for (Region &region : op->getRegions())
    for (Block &block : region)
      for (Operation &inner : llvm::make_early_inc_range(block))
        visitGuarded(&inner);
}

void ReductionMover::eraseOldOps() {
  for (Operation *op : llvm::reverse(oldOps)) {
    // Only ops that do not read it still name an unreduced value.
    builder.setInsertionPoint(op);
    for (Value result : op->getResults())
      if (changes(result) && !result.use_empty())
        result.replaceAllUsesWith(tensor::EmptyOp::create(
            builder, op->getLoc(), result.getType(), ValueRange()));
    if (!isBatch(op))
      op->erase();
  }
}

void ReductionMover::dropIdleSlots() {
  if (newLoops.empty())
    return;
  RewritePatternSet patterns(builder.getContext());
  for (StringRef name :
       {scf::ForOp::getOperationName(), scf::WhileOp::getOperationName()})
    populateRegionBranchOpInterfaceCanonicalizationPatterns(patterns, name);
  (void)applyOpPatternsGreedily(
      newLoops, std::move(patterns),
      GreedyRewriteConfig().setStrictness(
          GreedyRewriteStrictness::ExistingAndNewOps));
}

void dtensor::moveReductions(func::FuncOp function, const Reducer &reducer,
                             const Placement &placement) {
  ReductionMover mover(function.getContext(), reducer, placement);
  mover.visitRegions(function);
  mover.eraseOldOps();
  mover.dropIdleSlots();
  eraseUnused(function);
}
