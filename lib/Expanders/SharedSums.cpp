//===- SharedSums.cpp - Reductions that cost less than they seem ----------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "SharedSums.h"

#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::dtensor;

/// Bounds the search, which runs for each op that could make a partial sum.
static constexpr size_t kMaxSumSize = 64;

/// The operands whose elements `op` only adds up or rearranges, one for one.
static ValueRange getAddends(Operation *op) {
  if (isa<LayoutOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op))
    return op->getOperands().take_front();
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured)
    return matchCombine(op) == Reduction::Sum ? op->getOperands()
                                              : ValueRange();

  if (op->getNumResults() != 1 ||
      !llvm::all_of(structured.getIndexingMapsArray(),
                    [](AffineMap map) { return map.isPermutation(); }))
    return {};
  Block *body = structured.getBlock();
  bool adds = llvm::hasNItems(*body, 2) && structured.getNumDpsInputs() == 2 &&
              matchCombine(&body->front()) == Reduction::Sum;
  return op->getOperands().take_front(adds                           ? 2
                                      : matchCopiedInput(structured) ? 1
                                                                     : 0);
}

/// Whether `value` is a contraction whose operands are split along `partial`.
static bool isReducedAlong(OpResult value, ArrayRef<Axis> partial,
                           ExpansionContext &context) {
  auto expander = dyn_cast<SpmdExpander>(value.getOwner());
  std::optional<OpRule> rule = expander ? expander.getRule() : std::nullopt;
  if (!rule || !rule->isHeavy)
    return false;
  FactorSplit split(rule->factors.size());
  for (auto [tensor, operand] :
       llvm::zip_equal(rule->operands, expander->getOperands())) {
    if (auto pin = operand.getDefiningOp<LayoutOp>())
      rule->merge(split, rule->project(tensor, pin.getLayout().resolve(
                                                   tensor.dims.size())));
    else if (isa<BlockArgument>(operand))
      if (std::optional<Layout> layout = context.getLayout(operand))
        rule->merge(split, rule->project(tensor, *layout));
  }
  Layout layout = rule->getResultLayout(value.getResultNumber(), split);
  return layout.reduction == Reduction::Sum &&
         ArrayRef(layout.partial) == partial;
}

double dtensor::getReductionShare(Value result, const Layout &made,
                                  ExpansionContext &context) {
  if (made.partial.empty() || made.reduction != Reduction::Sum)
    return 1;
  Block *block = result.getParentBlock();
  Value root = result;
  for (size_t step = 0; step < kMaxSumSize && root.hasOneUse(); ++step) {
    Operation *user = *root.user_begin();
    if (user->getBlock() != block ||
        !llvm::is_contained(getAddends(user), root))
      break;
    root = user->getResult(0);
  }

  double share = 1;
  auto loop = dyn_cast<scf::ForOp>(block->getParentOp());
  SmallVector<Value> terms{root};
  for (size_t next = 0; next < std::min(terms.size(), kMaxSumSize); ++next) {
    Value term = terms[next];
    if (term == result || term.getParentBlock() != block ||
        (term != root && !term.hasOneUse()))
      continue;
    if (auto produced = dyn_cast<OpResult>(term)) {
      if (isReducedAlong(produced, made.partial, context))
        return 0;
      llvm::append_range(terms, getAddends(produced.getOwner()));
    } else if (loop && root.hasOneUse() &&
               &*root.use_begin() ==
                   loop.getTiedLoopYieldedValue(cast<BlockArgument>(term))) {
      if (std::optional<APInt> trips = loop.getStaticTripCount())
        share = 1 / std::max(1.0, trips->roundToDouble());
    }
  }
  return share;
}
