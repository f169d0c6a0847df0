//===- Fusion.cpp - The values that are never stored ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Analysis/Fusion.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Structured.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;
using namespace mlir::dtensor;
using linalg::LinalgOp;

/// The longest chain of ops in one kernel, which bounds the recursion of its
/// builder.
static constexpr unsigned kMaxDepth = 256;
/// The most kernels that may repeat one cheap op.
static constexpr size_t kMaxCopies = 3;

/// Whether each element of the one result of `op` can be computed on its own.
static bool isElementwise(Operation *op) {
  if (op->getNumResults() != 1 ||
      !isa<RankedTensorType>(op->getResultTypes()[0]) || !hasNoEffects(op))
    return false;
  if (auto structured = dyn_cast<LinalgOp>(op))
    return structured.getNumReductionLoops() == 0 &&
           structured.getIndexingMapsArray().back().isPermutation();
  return op->hasTrait<OpTrait::Elementwise>() || isa<BarrierOp, GatherOp>(op);
}

bool dtensor::isContraction(Operation *op) {
  auto structured = dyn_cast_if_present<LinalgOp>(op);
  return structured && structured.getNumReductionLoops() != 0 &&
         isSumOfProducts(structured);
}

AffineMap dtensor::getCopyMap(Operation *op) {
  if (isa_and_present<BarrierOp>(op))
    return AffineMap::getMultiDimIdentityMap(getRank(op->getResultTypes()[0]),
                                             op->getContext());
  auto structured = dyn_cast_if_present<LinalgOp>(op);
  std::optional<unsigned> input =
      structured ? matchCopiedInput(structured) : std::nullopt;
  if (!input)
    return {};
  SmallVector<AffineMap> maps = structured.getIndexingMapsArray();
  return maps[*input].compose(inversePermutation(maps.back()));
}

bool dtensor::isReindexing(Operation *op) {
  return isa<AllScatterOp, BarrierOp, tensor::CastOp, tensor::CollapseShapeOp,
             tensor::ExpandShapeOp, tensor::ExtractSliceOp, tensor::ReshapeOp>(
      op);
}

bool dtensor::readsElements(OpOperand &use) {
  auto structured = dyn_cast<LinalgOp>(use.getOwner());
  if (!structured)
    return !isa<tensor::DimOp>(use.getOwner());
  return structured.payloadUsesValueFromOperand(&use) ||
         (isInit(structured, use) &&
          !structured.getMatchingIndexingMap(&use).isPermutation());
}

/// Whether `map` names each loop that makes more than one trip exactly once.
static bool visitsOnce(AffineMap map, ArrayRef<int64_t> loopSizes) {
  return map.isProjectedPermutation(/*allowZeroInResults=*/true) &&
         llvm::all_of(llvm::enumerate(loopSizes), [&](auto loop) {
           return loop.value() == 1 || map.isFunctionOfDim(loop.index());
         });
}

/// Whether the owner of `use` reads each of its elements at most once.
static bool readsOnce(OpOperand &use) {
  auto user = dyn_cast<LinalgOp>(use.getOwner());
  return user
             ? visitsOnce(user.getMatchingIndexingMap(&use), getLoopSizes(user))
             : isa<ShapedType>(use.get().getType());
}

static bool isTranspose(Operation *op) {
  AffineMap map = getCopyMap(op);
  return map && map.isPermutation();
}

static bool isBroadcast(Operation *op) {
  AffineMap map = getCopyMap(op);
  return map && !visitsOnce(map, getTensorType(op->getResult(0)).getShape());
}

/// Whether reading through `op` costs no more than reading its result would.
static bool isView(Operation *op) {
  AffineMap map = getCopyMap(op);
  return map && (isBroadcast(op) || map.getNumResults() == 0 ||
                 map.getResults().back().isFunctionOfDim(map.getNumDims() - 1));
}

/// Whether `op` does little arithmetic on at most one tensor of its own size.
static bool isCheap(Operation *op) {
  auto stopAtCostly = [](Operation *nested) {
    return isa_and_present<math::MathDialect, tensor::TensorDialect>(
               nested->getDialect()) ||
                   isa<arith::DivFOp, arith::DivSIOp, arith::DivUIOp,
                       arith::RemFOp, arith::RemSIOp, arith::RemUIOp, GatherOp>(
                       nested)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  if (op->walk(stopAtCostly).wasInterrupted())
    return false;
  llvm::SmallDenseSet<Value> large;
  for (OpOperand &use : op->getOpOperands())
    if (readsElements(use) && !matchSplat(use.get()) &&
        !isBroadcast(use.get().getDefiningOp()) && readsOnce(use))
      large.insert(use.get());
  return large.size() <= 1;
}

Operation *dtensor::getTransposedContraction(Operation *op) {
  if (!isa<LinalgOp>(op) || !isTranspose(op))
    return nullptr;
  Value input = op->getOperand(*matchCopiedInput(cast<LinalgOp>(op)));
  return input.hasOneUse() && isContraction(input.getDefiningOp()) &&
                 getTensorType(input).hasStaticShape()
             ? input.getDefiningOp()
             : nullptr;
}

Fusion::Fusion(Operation *root, function_ref<bool(Operation *)> filter) {
  root->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    auto structured = dyn_cast<LinalgOp>(op);
    if (!op->use_empty() && (!filter || filter(op)) &&
        (structured ? structured.hasPureTensorSemantics() : isElementwise(op)))
      visit(op);
  });
}

bool Fusion::canInline(Operation *producer, OpOperand &use) const {
  Operation *user = use.getOwner();
  auto placed = placements.find(user);
  auto structured = dyn_cast<LinalgOp>(user);
  if (placed == placements.end() || placed->second.depth >= kMaxDepth ||
      isa<GatherOp>(user) || (structured && isInit(structured, use)))
    return false;
  if (feedsBlas.contains(user))
    return isTranspose(producer);
  return isView(producer) || user->getBlock() == producer->getBlock();
}

void Fusion::addUse(Placement &placement, OpOperand &use) const {
  const Placement &outer = placements.at(use.getOwner());
  placement.kernels.set_union(outer.kernels);
  placement.depth = std::max(placement.depth, outer.depth + 1);
  placement.isRepeated |= outer.isRepeated || !readsOnce(use);
}

void Fusion::visit(Operation *op) {
  Placement fused;
  SmallVector<OpOperand *> uses, freeUses;
  bool needsMemory = !isElementwise(op) || getTransposedContraction(op);
  if (!needsMemory) {
    bool isFree = isView(op);
    for (OpOperand &use : op->getUses()) {
      if (!canInline(op, use)) {
        needsMemory = true;
        continue;
      }
      addUse(fused, use);
      uses.push_back(&use);
      if (isFree || feedsBlas.contains(use.getOwner()))
        freeUses.push_back(&use);
    }
    size_t numKernels = fused.kernels.size();
    needsMemory |= freeUses.size() != uses.size() &&
                   (fused.isRepeated || numKernels > kMaxCopies ||
                    (numKernels > 1 && (!isCheap(op) || isTranspose(op))));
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
    roots.insert(op);
  }
  if (isContraction(op))
    feedsBlas.insert(op);
  placements[op] = std::move(placement);
}
