//===- Simplify.cpp - Canonicalization, by a chosen list of patterns ------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Transforms/Passes.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_SIMPLIFY
#include "dtensor/Transforms/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

/// Up to this many gathers are quicker to compare than to mark with a hash.
static constexpr size_t kMostUnmarked = 64;
static constexpr StringLiteral kFingerprintAttr = "fingerprint";

static constexpr StringLiteral kDuplicatesPattern =
    "RemoveDuplicateSuccessorInputUses";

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
    "RemoveDeadRegionBranchOpSuccessorInputs", kDuplicatesPattern,
    "ConvertTrivialIfToSelect",
    // Chains of reshapes.
    "ComposeReassociativeReshapeOps", "ComposeCollapseOfExpandOp",
    "ComposeExpandOfCollapseOp",
    // Sizes, offsets and strides that are known after all.
    "OpWithOffsetSizesAndStridesConstantArgumentFolder",
    "InsertSliceOpConstantArgumentFolder", "ReplaceEmptyTensorStaticShapeDims",
    "FoldEmptyTensorWithDimOp", "ChainedTensorCast", "FoldTensorCastProducerOp",
    "SubViewOpMemRefCastFolder", "ExpandShapeOpMemRefCastFolder",
    "CollapseShapeOpMemRefCastFolder", "FoldSelfCopy"};

static StringRef getClassName(const RewritePattern &pattern) {
  StringRef qualified = pattern.getDebugName().split('<').first;
  return qualified.substr(qualified.rfind(':') + 1);
}

namespace {
/// Upstream's pattern for duplicates compares every two values that cross a
/// region. This lets it run only if some value is handed on twice.
class IfOperandRepeats : public RewritePattern {
public:
  explicit IfOperandRepeats(std::unique_ptr<RewritePattern> pattern)
      : RewritePattern(pattern->getRootKind()->getStringRef(),
                       pattern->getBenefit(), pattern->getContext()),
        pattern(std::move(pattern)) {}

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    auto repeats = [](Block &block) {
      OperandRange values = block.back().getOperands();
      return DenseSet<Value>(llvm::from_range, values).size() < values.size();
    };
    if (llvm::none_of(op->getRegions(), [&](Region &region) {
          return llvm::any_of(region, repeats);
        }))
      return failure();
    return pattern->matchAndRewrite(op, rewriter);
  }

private:
  std::unique_ptr<RewritePattern> pattern;
};
} // namespace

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

/// CSE hashes an op without its regions, so it compares every two gathers of
/// one shape, whose only operand is an empty tensor. This returns, for each of
/// `ops`, a hash of all that it is made from, which merging leaves as it is.
static SmallVector<std::pair<Operation *, size_t>>
getFingerprints(ArrayRef<Operation *> ops, Operation *root) {
  DenseMap<Operation *, size_t> hashes;
  root->walk([&](Operation *op) {
    // Sums do not depend on the order, which CSE ignores if it may.
    size_t operands = 0, nested = 0;
    for (Value operand : op->getOperands())
      operands += hashes.lookup(operand.getDefiningOp());
    for (Region &region : op->getRegions())
      for (Block &block : region)
        nested += block.empty() ? 0 : hashes.lookup(&block.back());
    hashes[op] = llvm::hash_combine(op->getName(), op->hashProperties(),
                                    operands, nested);
  });
  return llvm::map_to_vector(
      ops, [&](Operation *op) { return std::pair(op, hashes.lookup(op)); });
}

/// CSE would keep apart two collectives that differ only in their reasons.
static void mergeEqualOps(Operation *root) {
  DenseMap<Operation *, Attribute> reasons;
  SmallVector<Operation *> gathers;
  root->walk([&](Operation *op) {
    if (isa<CollectiveOpInterface>(op))
      reasons[op] = op->removeDiscardableAttr(DTensorDialect::kReasonsAttr);
    else if (isa<linalg::GenericOp>(op) &&
             llvm::all_of(op->getOperands(), [](Value operand) {
               return operand.getDefiningOp<tensor::EmptyOp>() != nullptr;
             }))
      gathers.push_back(op);
  });
  IRRewriter rewriter(root->getContext());
  bool marks = gathers.size() > kMostUnmarked;
  if (marks)
    for (auto [op, hash] : getFingerprints(gathers, root))
      op->setDiscardableAttr(kFingerprintAttr, rewriter.getI64IntegerAttr(
                                                   static_cast<int64_t>(hash)));
  DominanceInfo dominance(root);
  eliminateCommonSubExpressions(rewriter, dominance, root);
  root->walk([&](Operation *op) {
    if (marks)
      op->removeDiscardableAttr(kFingerprintAttr);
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
    llvm::erase_if(set.getNativePatterns(), [](const auto &pattern) {
      return !llvm::is_contained(kChosenPatterns, getClassName(*pattern));
    });
    for (std::unique_ptr<RewritePattern> &pattern : set.getNativePatterns())
      if (getClassName(*pattern) == kDuplicatesPattern)
        pattern = std::make_unique<IfOperandRepeats>(std::move(pattern));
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
