//===- AliasSets.cpp - Keeping the analysis of buffers linear -------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// The analysis does not look through buffers. So a tensor can hand its buffer
// on to one that starts a new set of aliases:
//
//   %buffer = bufferization.to_buffer %old
//   %new = bufferization.to_tensor %buffer restrict writable
//
// The first op counts as a write, so it copies if %old is still read, or may
// not be written. The buffer then belongs to %new alone.
//
//===----------------------------------------------------------------------===//

#include "AliasSets.h"
#include "dtensor/Utils/Buffers.h"
#include "dtensor/Utils/Loops.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::dtensor;
using bufferization::ToBufferOp;
using bufferization::ToTensorOp;

static constexpr unsigned kLongestChain = 16, kMostSlices = 128,
                          kMostCrossing = 128;

/// The buffer that can stand in for `value`; null if there is none.
static MemRefType getStandIn(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!type || !type.hasStaticShape() || type.getNumElements() == 0)
    return {};
  return MemRefType::get(type.getShape(), type.getElementType());
}

/// Has all the users of `tensor` use a new one, which owns its buffer.
static ToTensorOp handOn(Value tensor) {
  ImplicitLocOpBuilder builder(tensor.getLoc(), tensor.getContext());
  builder.setInsertionPointAfterValue(tensor);
  auto buffer = ToBufferOp::create(builder, getStandIn(tensor), tensor);
  auto owner = ToTensorOp::create(builder, tensor.getType(), buffer,
                                  /*restrict=*/true, /*writable=*/true);
  tensor.replaceAllUsesExcept(owner, buffer);
  return owner;
}

/// Returns whether `block` had a chain to cut.
static bool cutChainsOfUpdates(Block &block) {
  DenseMap<Value, unsigned> lengths;
  bool isCut = false;
  for (auto insert : llvm::to_vector(block.getOps<tensor::InsertSliceOp>())) {
    unsigned length = lengths.lookup(insert.getDest()) + 1;
    if (length < kLongestChain || !getStandIn(insert)) {
      lengths[insert] = length;
      continue;
    }
    handOn(insert);
    isCut = true;
  }
  return isCut;
}

static bool hasManySlices(Value tensor) {
  return getStandIn(tensor) &&
         llvm::count_if(tensor.getUsers(),
                        llvm::IsaPred<tensor::ExtractSliceOp>) > kMostSlices;
}

/// Gives each user of a tensor that has many slices a read-only tensor of its
/// own. They can share the buffer, since nothing writes it any more.
static void separateSlices(Value tensor) {
  if (!hasManySlices(tensor))
    return;
  auto view = tensor.getDefiningOp<ToTensorOp>();
  if (!view || view.getWritable())
    view = handOn(tensor);
  view.setWritable(false);
  OpBuilder builder(view);
  for (OpOperand &use : llvm::make_early_inc_range(view->getUses()))
    use.set(builder.clone(*view)->getResult(0));
}

/// Makes a loop or a branch carry buffers in place of tensors. What enters is
/// handed over. What a region yields is only read, as it is copied to its home.
static void carryBuffers(Operation *op) {
  OpBuilder builder(op);
  auto pass = [&](Operation *user) {
    builder.setInsertionPoint(user);
    for (OpOperand &use : user->getOpOperands())
      if (MemRefType type = getStandIn(use.get()))
        use.set(ToBufferOp::create(builder, user->getLoc(), type, use.get(),
                                   /*read_only=*/user != op));
  };
  auto receive = [&](Value value) {
    if (MemRefType type = getStandIn(value)) {
      value.setType(type);
      builder.setInsertionPointAfterValue(value);
      Value tensor = createToTensor(builder, value.getLoc(), value);
      value.replaceAllUsesExcept(tensor, tensor.getDefiningOp());
    }
  };
  pass(op);
  for (Region &region : op->getRegions()) {
    for (Block &block : region) {
      pass(block.getTerminator());
      llvm::for_each(block.getArguments(), receive);
    }
  }
  llvm::for_each(op->getResults(), receive);
}

void dtensor::limitAliasSets(func::FuncOp function) {
  // Once a buffer has been handed on in a loop, the analysis cannot tell that
  // it is still the one that the loop carries, and would copy it on each trip.
  DenseSet<Operation *> holdHandovers;
  function.walk([&](Operation *op) {
    if (op != function && !isLoopOrBranch(op))
      return;
    bool hasHandover = holdHandovers.contains(op);
    for (Region &region : op->getRegions())
      for (Block &block : region)
        hasHandover |= cutChainsOfUpdates(block) ||
                       llvm::any_of(block.getArguments(), hasManySlices);
    bool isWide =
        std::max(op->getNumOperands(), op->getNumResults()) > kMostCrossing;
    if (op != function && (hasHandover || isWide)) {
      carryBuffers(op);
      holdHandovers.insert(op->getParentOp());
    }
  });
  SmallVector<Value> results;
  function.walk(
      [&](Operation *op) { llvm::append_range(results, op->getResults()); });
  llvm::for_each(results, separateSlices);
}
