//===- ForwardCopies.cpp - Removing copies --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Codegen/Passes.h"
#include "dtensor/Utils/Buffers.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_FORWARDCOPIES
#include "dtensor/Codegen/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

/// Whether `use` reads each element just as its op writes that element of
/// `written`, so that the two can be one buffer.
static bool readsInStep(OpOperand &use, Value written) {
  if (auto copy = dyn_cast<memref::CopyOp>(use.getOwner()))
    return copy.getTarget() == written;
  auto op = dyn_cast<linalg::LinalgOp>(use.getOwner());
  if (!op || !op.isDpsInput(&use) || op.getNumDpsInits() != 1 ||
      op.getDpsInits()[0] != written)
    return false;
  AffineMap map = op.getMatchingIndexingMap(&use);
  return map.isPermutation() && map == op.getIndexingMapsArray().back();
}

/// Replaces the source of `copy` by its target, if the source dies in the copy
/// and the target is idle for as long as the source lives.
static void forward(memref::CopyOp copy) {
  Value source = copy.getSource(), target = copy.getTarget();
  Block *block = copy->getBlock();
  auto alloc = source.getDefiningOp<memref::AllocOp>();
  auto targetAlloc = target.getDefiningOp<memref::AllocOp>();
  if (!alloc || alloc->getBlock() != block ||
      !alloc.getType().hasStaticShape() ||
      source.getType() != target.getType() ||
      !(targetAlloc || isa<BlockArgument>(target)))
    return;

  Operation *first = copy;
  for (OpOperand *use : getAliasUses(source)) {
    Operation *user = block->findAncestorOpInBlock(*use->getOwner());
    if (copy->isBeforeInBlock(user))
      return;
    if (user->isBeforeInBlock(first))
      first = user;
  }
  for (OpOperand *use : getAliasUses(target)) {
    Operation *user = block->findAncestorOpInBlock(*use->getOwner());
    if (!user || user->isBeforeInBlock(first) || !user->isBeforeInBlock(copy))
      continue;
    if (use->getOwner() != first || use->get() != target ||
        !readsInStep(*use, source))
      return;
  }

  // Of two buffers of this block, the earlier one dominates all the uses.
  if (targetAlloc && targetAlloc->getBlock() == block &&
      alloc->isBeforeInBlock(targetAlloc))
    std::swap(source, target);
  source.replaceAllUsesWith(target);
  source.getDefiningOp()->erase();
}

/// The most uses of a buffer that is put together in place. Each piece is
/// compared with all the others.
static constexpr unsigned kMaxUses = 64;

static bool isPlainPart(memref::SubViewOp view) {
  return view && view->getNumOperands() == 1 && view.hasUnitStride();
}

static bool areDisjoint(memref::SubViewOp lhs, memref::SubViewOp rhs) {
  for (auto [left, leftSize, right, rightSize] :
       llvm::zip_equal(lhs.getStaticOffsets(), lhs.getStaticSizes(),
                       rhs.getStaticOffsets(), rhs.getStaticSizes()))
    if (left + leftSize <= right || right + rightSize <= left)
      return true;
  return false;
}

/// Has the elementwise op that makes the source of `copy` write the part of a
/// new buffer that is its target, as for an operand of a concatenation.
static void forwardIntoPart(memref::CopyOp copy) {
  Value source = copy.getSource();
  auto part = copy.getTarget().getDefiningOp<memref::SubViewOp>();
  if (!isPlainPart(part) || !source.getDefiningOp<memref::AllocOp>() ||
      !source.hasNUses(2))
    return;
  Block *block = copy->getBlock();
  auto whole = part.getSource().getDefiningOp<memref::AllocOp>();
  auto writer = dyn_cast<linalg::LinalgOp>(*llvm::find_if(
      source.getUsers(), [&](Operation *user) { return user != copy; }));
  if (!whole || whole->getBlock() != block || whole->getNumOperands() != 0 ||
      whole.getResult().hasNUsesOrMore(kMaxUses) || !writer ||
      writer->getBlock() != block || !writer->isBeforeInBlock(copy) ||
      writer.getNumReductionLoops() != 0 ||
      !llvm::is_contained(writer.getDpsInits(), source))
    return;

  auto isInTheWay = [&](OpOperand *use) {
    Operation *user = block->findAncestorOpInBlock(*use->getOwner());
    if (isa<ViewLikeOpInterface>(use->getOwner()) ||
        user->isBeforeInBlock(writer) || !user->isBeforeInBlock(copy))
      return false;
    auto other = use->get().getDefiningOp<memref::SubViewOp>();
    return !isPlainPart(other) || other.getSource() != whole ||
           !areDisjoint(other, part);
  };
  if (llvm::any_of(getAliasUses(whole), isInTheWay))
    return;
  for (Operation *needed : {whole.getOperation(), part.getOperation()})
    if (writer->isBeforeInBlock(needed))
      needed->moveBefore(writer);
  source.replaceAllUsesWith(part);
  source.getDefiningOp()->erase();
}

namespace {
struct ForwardCopiesPass : dtensor::impl::ForwardCopiesBase<ForwardCopiesPass> {
  void runOnOperation() override {
    getOperation().walk([](memref::CopyOp copy) {
      if (copy.getSource() == copy.getTarget())
        return;
      if (copy.getTarget().getDefiningOp<memref::SubViewOp>())
        forwardIntoPart(copy);
      else
        forward(copy);
    });
    getOperation().walk([](memref::CopyOp copy) {
      if (copy.getSource() == copy.getTarget())
        copy.erase();
    });
  }
};
} // namespace
