//===- Fuse.cpp - Deciding which ops to fuse ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "KernelBuilder.h"
#include "dtensor/Codegen/Passes.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Iterators.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_FUSE
#include "dtensor/Codegen/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;
using linalg::GenericOp;

/// The longest chain of ops in one kernel, which bounds the builder's
/// recursion.
static constexpr unsigned kMaxDepth = 256;
/// The most kernels that may repeat one cheap op.
static constexpr size_t kMaxCopies = 3;

static bool isElementwise(GenericOp op) {
  return op && op->getNumResults() == 1 && op.getNumReductionLoops() == 0 &&
         op.getIndexingMapsArray().back().isPermutation() &&
         isMemoryEffectFree(op);
}

static bool isContraction(GenericOp op) {
  return op.getNumReductionLoops() != 0 && isSumOfProducts(op);
}

/// The map from the result of `op` to the input that it only copies.
static AffineMap getCopyMap(GenericOp op) {
  std::optional<unsigned> input = op ? matchCopiedInput(op) : std::nullopt;
  if (!input)
    return {};
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  return maps[*input].compose(inversePermutation(maps.back()));
}

/// Whether `map` names each loop that makes more than one trip exactly once.
static bool visitsOnce(AffineMap map, ArrayRef<int64_t> loopSizes) {
  return map.isProjectedPermutation(/*allowZeroInResults=*/true) &&
         llvm::all_of(llvm::enumerate(loopSizes), [&](auto loop) {
           return loop.value() == 1 || map.isFunctionOfDim(loop.index());
         });
}

static bool isTranspose(GenericOp op) {
  AffineMap map = getCopyMap(op);
  return map && map.isPermutation();
}

static bool isBroadcast(GenericOp op) {
  AffineMap map = getCopyMap(op);
  return map && !visitsOnce(map, getTensorType(op.getResult(0)).getShape());
}

/// Whether reading through `op` costs no more than reading its result would.
static bool isView(GenericOp op) {
  AffineMap map = getCopyMap(op);
  return map && (isBroadcast(op) || map.getNumResults() == 0 ||
                 map.getResults().back().isFunctionOfDim(map.getNumDims() - 1));
}

/// Whether `op` does little arithmetic on at most one tensor of its own size.
static bool isCheap(GenericOp op) {
  for (Operation &nested : *op.getBody())
    if (isa<math::MathDialect, tensor::TensorDialect>(nested.getDialect()) ||
        isa<arith::DivFOp, arith::DivSIOp, arith::DivUIOp, arith::RemFOp,
            arith::RemSIOp, arith::RemUIOp>(nested))
      return false;
  llvm::SmallDenseSet<Value> large;
  for (OpOperand &operand : op->getOpOperands()) {
    Value value = operand.get();
    if (op.payloadUsesValueFromOperand(&operand) && !matchSplat(value) &&
        !isBroadcast(value.getDefiningOp<GenericOp>()) &&
        visitsOnce(op.getMatchingIndexingMap(&operand),
                   op.getStaticLoopRanges()))
      large.insert(value);
  }
  return large.size() <= 1;
}

/// Makes a contraction write its result in the order that its one user would
/// transpose it to.
static void foldOutputTranspose(RewriterBase &rewriter, GenericOp transpose) {
  if (!isTranspose(transpose))
    return;
  Value input = transpose->getOperand(*matchCopiedInput(transpose));
  auto producer = input.getDefiningOp<GenericOp>();
  if (!producer || !input.hasOneUse() || !isContraction(producer) ||
      !getTensorType(input).hasStaticShape())
    return;
  AffineMap toResult = inversePermutation(getCopyMap(transpose));
  auto permutation = llvm::map_to_vector(
      llvm::seq(toResult.getNumResults()), [&](unsigned dim) {
        return static_cast<int64_t>(toResult.getDimPosition(dim));
      });

  rewriter.setInsertionPoint(producer);
  OpOperand *init = producer.getDpsInitOperand(0);
  init->set(
      createTranspose(rewriter, producer.getLoc(), init->get(), permutation));
  SmallVector<AffineMap> maps = producer.getIndexingMapsArray();
  maps.back() = toResult.compose(maps.back());
  producer.setIndexingMapsAttr(rewriter.getAffineMapArrayAttr(maps));
  input.setType(init->get().getType());
  rewriter.replaceOp(transpose, input);
}

namespace {
/// Decides, from the last op to the first, in which kernels each op is
/// computed.
class FusionPlan {
public:
  void visit(GenericOp op);

  bool shouldInline(OpOperand &use) const { return inlined.contains(&use); }

  /// The ops whose results exist in memory, last first.
  SmallVector<GenericOp> roots;

private:
  struct Placement {
    llvm::SmallSetVector<Operation *, 2> kernels;
    /// Whether a kernel computes an element of the op more than once.
    bool isRepeated = false;
    unsigned depth = 0;
  };

  bool canInline(GenericOp producer, OpOperand &use) const;
  void addUse(Placement &placement, OpOperand &use) const;

  DenseMap<Operation *, Placement> placements;
  DenseSet<OpOperand *> inlined;
  /// The contractions, and the transposes that they have absorbed.
  DenseSet<Operation *> feedsBlas;
};
} // namespace

bool FusionPlan::canInline(GenericOp producer, OpOperand &use) const {
  auto user = dyn_cast<GenericOp>(use.getOwner());
  if (!user || !placements.contains(user) || user.isDpsInit(&use) ||
      placements.at(user).depth >= kMaxDepth)
    return false;
  if (feedsBlas.contains(user))
    return isTranspose(producer);
  return isView(producer) || user->getBlock() == producer->getBlock();
}

void FusionPlan::addUse(Placement &placement, OpOperand &use) const {
  auto user = cast<GenericOp>(use.getOwner());
  const Placement &outer = placements.at(user);
  placement.kernels.set_union(outer.kernels);
  placement.depth = std::max(placement.depth, outer.depth + 1);
  placement.isRepeated |=
      outer.isRepeated || !visitsOnce(user.getMatchingIndexingMap(&use),
                                      user.getStaticLoopRanges());
}

void FusionPlan::visit(GenericOp op) {
  if (op->use_empty() || !op.hasPureTensorSemantics())
    return;

  Placement fused;
  SmallVector<OpOperand *> uses, freeUses;
  bool needsMemory = !isElementwise(op);
  if (!needsMemory) {
    for (OpOperand &use : op->getUses()) {
      if (!canInline(op, use)) {
        needsMemory = true;
        continue;
      }
      addUse(fused, use);
      uses.push_back(&use);
      if (isView(op) || feedsBlas.contains(use.getOwner()))
        freeUses.push_back(&use);
    }
    size_t maxKernels = isCheap(op) && !isTranspose(op) ? kMaxCopies : 1;
    needsMemory |= freeUses.size() != uses.size() &&
                   (fused.isRepeated || fused.kernels.size() > maxKernels);
  }

  Placement placement;
  for (OpOperand *use : needsMemory ? freeUses : uses) {
    addUse(placement, *use);
    inlined.insert(use);
    if (feedsBlas.contains(use->getOwner()))
      feedsBlas.insert(op);
  }
  if (needsMemory) {
    placement.kernels.insert(op);
    roots.push_back(op);
  }
  if (isContraction(op))
    feedsBlas.insert(op);
  placements[op] = std::move(placement);
}

namespace {
struct FusePass : dtensor::impl::FuseBase<FusePass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    IRRewriter rewriter(&getContext());
    function.walk([&](BarrierOp op) { rewriter.replaceOp(op, op.getInput()); });
    function.walk([&](GenericOp op) { foldOutputTranspose(rewriter, op); });
    eraseDeadOps(function);

    FusionPlan plan;
    function.walk<WalkOrder::PostOrder, ReverseIterator>(
        [&](GenericOp op) { plan.visit(op); });
    // Users go first, while the ops that they inline still stand.
    for (GenericOp root : plan.roots)
      buildFusedKernel(rewriter, root,
                       [&](OpOperand &use) { return plan.shouldInline(use); });
    eraseDeadOps(function);
  }
};
} // namespace
