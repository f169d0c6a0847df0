//===- Simplify.cpp - Canonicalization, by a chosen list of patterns ------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Transforms/Passes.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_SIMPLIFY
#include "dtensor/Transforms/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

/// Upstream's patterns, by the names of their classes. None of them moves or
/// computes an element. Among those left out, one folds a pad into a strided
/// `insert_slice` without its stride, and one drops the truncation between two
/// `index_cast`s.
static constexpr StringLiteral kChosenPatterns[] = {
    // What is dead, or decided.
    "EraseDeadLinalgOp", "SimplifyDeadAlloc", "SimplifyTrivialLoops",
    "RemoveStaticCondition", "FoldConstantCase", "RemoveEmptyElseBranch",
    // Values that loops and branches only hand on.
    "MakeRegionBranchOpSuccessorInputsDead",
    "RemoveDeadRegionBranchOpSuccessorInputs",
    "RemoveDuplicateSuccessorInputUses", "ConvertTrivialIfToSelect",
    // Chains of reshapes.
    "ComposeReassociativeReshapeOps", "ComposeCollapseOfExpandOp",
    "ComposeExpandOfCollapseOp",
    // Sizes, offsets and strides that are known after all.
    "OpWithOffsetSizesAndStridesConstantArgumentFolder",
    "InsertSliceOpConstantArgumentFolder", "ReplaceEmptyTensorStaticShapeDims",
    "FoldEmptyTensorWithDimOp", "ChainedTensorCast", "FoldTensorCastProducerOp",
    "SubViewOpMemRefCastFolder", "ExpandShapeOpMemRefCastFolder",
    "CollapseShapeOpMemRefCastFolder", "FoldSelfCopy"};

static bool isChosen(const RewritePattern &pattern) {
  StringRef qualified = pattern.getDebugName().split('<').first;
  return llvm::is_contained(kChosenPatterns,
                            qualified.substr(qualified.rfind(':') + 1));
}

/// Upstream's pattern for this also takes maps that skip elements.
static LogicalResult forwardCopy(linalg::GenericOp op,
                                 PatternRewriter &rewriter) {
  std::optional<unsigned> copied = matchCopiedInput(op);
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  if (!copied || maps[*copied] != maps.back() || !isMemoryEffectFree(op) ||
      op->getOperand(*copied).getType() != op.getType(0))
    return failure();
  rewriter.replaceOp(op, op->getOperand(*copied));
  return success();
}

/// CSE would keep apart two collectives that differ only in their reasons.
static void mergeEqualOps(Operation *root) {
  DenseMap<Operation *, Attribute> reasons;
  root->walk([&](CollectiveOpInterface op) {
    reasons[op] = op->removeDiscardableAttr(DTensorDialect::kReasonsAttr);
  });
  IRRewriter rewriter(root->getContext());
  DominanceInfo dominance(root);
  eliminateCommonSubExpressions(rewriter, dominance, root);
  root->walk([&](CollectiveOpInterface op) {
    if (Attribute own = reasons.lookup(op))
      op->setDiscardableAttr(DTensorDialect::kReasonsAttr, own);
  });
}

namespace {
struct SimplifyPass : dtensor::impl::SimplifyBase<SimplifyPass> {
  LogicalResult initialize(MLIRContext *context) override {
    RewritePatternSet set(context);
    for (Dialect *dialect : context->getLoadedDialects())
      dialect->getCanonicalizationPatterns(set);
    for (RegisteredOperationName name : context->getRegisteredOperations())
      name.getCanonicalizationPatterns(set, context);
    llvm::erase_if(set.getNativePatterns(),
                   [](const auto &pattern) { return !isChosen(*pattern); });
    set.add(forwardCopy);
    patterns = std::move(set);
    return success();
  }

  void runOnOperation() override {
    // The search for dead blocks and arguments is slow, and would find none.
    (void)applyPatternsGreedily(
        getOperation(), patterns,
        GreedyRewriteConfig()
            .setUseTopDownTraversal()
            .setRegionSimplificationLevel(GreedySimplifyRegionLevel::Disabled));
    mergeEqualOps(getOperation());
  }

  FrozenRewritePatternSet patterns;
};
} // namespace
