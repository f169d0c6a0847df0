//===- Liveness.cpp - Which tensors take memory, and when -----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// Two sweeps over the tensor program stand in for bufferization. The first goes
// backward, and finds when the memory of each value is last read. The second
// goes forward, and gives each stored value a buffer: a new one, or that of the
// operand which it updates, if that dies there.
//
//===----------------------------------------------------------------------===//

#include "dtensor/Analysis/Liveness.h"
#include "dtensor/Analysis/Fusion.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Dialect/DTensor/Functions.h"
#include "dtensor/Dialect/DTensor/SpmdExpander.h"
#include "dtensor/Utils/Loops.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"

#include <deque>

using namespace mlir;
using namespace mlir::dtensor;

Timeline::Timeline(Operation *root) {
  int64_t time = 0;
  root->walk([&](Operation *op, const WalkStage &stage) {
    if (stage.isBeforeAllRegions())
      spans[op].first = time++;
    spans[op].second = time;
  });
}

namespace {
class LivenessBuilder {
public:
  explicit LivenessBuilder(func::FuncOp function);

  SmallVector<LiveRange, 0> getRanges() const;

private:
  struct Buffer {
    LiveRange range;
    /// Until when the op that first writes it could still read the same memory.
    int64_t written;
  };

  int64_t getReadEnd(OpOperand &use) const;
  void findLastReads(Operation *op);

  Buffer *allocate(Value value, Operation *writer);
  void share(Value value, Buffer *buffer);
  Buffer *overwrite(Value old, Value value, Operation *writer);
  void writeDirectly(Value value, int64_t lastReadOfTarget);
  void writeBack(Operation *terminator, ArrayRef<Value> targets);
  double getScratchBytes(OpResult result) const;
  void visitBlock(Block &block);
  void assignSlots(Operation *op);
  void visitRegionBlock(Block &block);
  void visitResult(OpResult result);

  Timeline timeline;
  Fusion fusion;
  /// When the memory of each value is last read, through views and fusion too.
  DenseMap<Value, int64_t> lastReads;
  /// When an op's operands are last read on its behalf, if that is after it.
  DenseMap<Operation *, int64_t> reaches;
  std::deque<Buffer> buffers;
  /// Only the values in memory that the function may overwrite have an entry.
  DenseMap<Value, Buffer *> bufferOf;
};
} // namespace

/// The operand that `result` is an update of, if any.
static Value getUpdated(OpResult result) {
  Operation *op = result.getOwner();
  if (Operation *contraction = getTransposedContraction(op))
    return contraction->getResult(0);
  if (isa<AllReduceOp, RecvBlockOp, ScatterOp>(op))
    return op->getOperand(result.getResultNumber());
  auto destinationStyle = dyn_cast<DestinationStyleOpInterface>(op);
  OpOperand *init =
      destinationStyle ? destinationStyle.getTiedOpOperand(result) : nullptr;
  return init && readsElements(*init) ? init->get() : nullptr;
}

/// Whether the blocks under `split` of a tensor are not runs of its elements.
static bool isInterleaved(Value whole, const Sharding &split) {
  bool isMajor = true;
  for (auto [block, axes] : llvm::zip_equal(
           split.getLocalShape(getTensorType(whole).getShape()), split.dims)) {
    if (!axes.empty() && !isMajor)
      return true;
    isMajor &= block == 1;
  }
  return false;
}

/// The bytes of the copies that the op of `result` works on while it runs. A
/// collective moves runs of elements, and a contraction computes in `f32`.
double LivenessBuilder::getScratchBytes(OpResult result) const {
  Operation *op = result.getOwner();
  unsigned index = result.getResultNumber();
  auto pack = [](Value whole, const Sharding &split) {
    return isInterleaved(whole, split) ? getTensorBytes(whole.getType()) : 0;
  };
  if (auto gather = dyn_cast<AllGatherOp>(op))
    return pack(result, gather.getSplit(index));
  if (auto scatter = dyn_cast<ReduceScatterOp>(op))
    return pack(op->getOperand(index), scatter.getSplit(index));
  // The packed copy takes the place of an operand that dies here.
  if (Buffer *input =
          isa<AllToAllOp>(op) ? bufferOf.lookup(op->getOperand(0)) : nullptr;
      input && input->range.lifetime.bytes != 0 &&
      input->range.lifetime.end <= timeline.getEnd(op))
    return 0;
  if (isa<AllToAllOp>(op))
    return getTensorBytes(result.getType());
  double bytes = 0;
  if (isContraction(op))
    for (Type type : op->getOperandTypes())
      if (isa<ShapedType>(type) && isNarrowFloat(getElementTypeOrSelf(type)))
        bytes += 2 * getTensorBytes(type);
  return bytes;
}

/// A value that a region reads is needed until the region's op ends.
int64_t LivenessBuilder::getReadEnd(OpOperand &use) const {
  Operation *reader =
      use.get().getParentBlock()->findAncestorOpInBlock(*use.getOwner());
  // A value may be read in a later block of its region.
  reader = reader ? reader : use.get().getParentRegion()->getParentOp();
  return std::max(timeline.getEnd(reader), reaches.lookup(reader));
}

void LivenessBuilder::findLastReads(Operation *op) {
  auto visit = [&](Value value) {
    for (OpOperand &use : value.getUses()) {
      if (!isa<TensorType>(value.getType()) || !readsElements(use))
        continue;
      int64_t end = getReadEnd(use);
      bool isInlined = fusion.isInlined(use);
      if (isa<OpResult>(value) && (isInlined || isReindexing(op)))
        reaches[op] = std::max(reaches[op], end);
      if (!isInlined)
        lastReads[value] = std::max(lastReads[value], end);
    }
  };
  llvm::for_each(op->getResults(), visit);
  for (Region &region : op->getRegions())
    llvm::for_each(region.getArguments(), visit);
}

/// A scalar is in a register, and a tensor of dynamic shape has no known size.
static int64_t getStoredBytes(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type && type.hasStaticShape()
             ? type.getNumElements() * getElementBytes(type)
             : 0;
}

LivenessBuilder::Buffer *LivenessBuilder::allocate(Value value,
                                                   Operation *writer) {
  int64_t begin = timeline.getBegin(writer), end = timeline.getEnd(writer);
  // A branch may write one result while it has yet to read for another.
  bool isBranch = isLoopOrBranch(writer) && !isLoop(writer);
  return &buffers.emplace_back(Buffer{
      {value, {begin, end, getStoredBytes(value)}}, isBranch ? begin : end});
}

void LivenessBuilder::share(Value value, Buffer *buffer) {
  if (!buffer)
    return;
  bufferOf[value] = buffer;
  int64_t &end = buffer->range.lifetime.end;
  end = std::max(end, lastReads.lookup(value));
}

/// The memory for `value`: that of `old`, if `writer` is the last to need it.
LivenessBuilder::Buffer *LivenessBuilder::overwrite(Value old, Value value,
                                                    Operation *writer) {
  Buffer *buffer = old ? bufferOf.lookup(old) : nullptr;
  if (!buffer || buffer->range.lifetime.end > timeline.getEnd(writer))
    return allocate(value, writer);
  buffer->range.lifetime.end = timeline.getEnd(writer);
  return buffer;
}

/// A value that is returned or yielded needs no memory of its own if its target
/// is free by the time that it is written.
void LivenessBuilder::writeDirectly(Value value, int64_t lastReadOfTarget) {
  Buffer *buffer = bufferOf.lookup(value);
  Operation *op = value.getDefiningOp();
  // These collectives write a stack of blocks, of which the value is a view.
  if (buffer && op && !isReindexing(op) &&
      !isa<AllGatherOp, AllToAllOp, ReduceScatterOp>(op) &&
      lastReadOfTarget <= buffer->written &&
      buffer->range.lifetime.bytes == getStoredBytes(value))
    buffer->range.lifetime.bytes = 0;
}

/// Writes each operand of `terminator` over its target, which is null if that
/// holds nothing yet. Values that change places go by way of a copy.
void LivenessBuilder::writeBack(Operation *terminator,
                                ArrayRef<Value> targets) {
  DenseSet<Value> overwritten(llvm::from_range, targets);
  Value largest;
  for (auto [value, target] :
       llvm::zip_equal(terminator->getOperands(), targets)) {
    if (value.getParentBlock() == terminator->getBlock())
      writeDirectly(value, target ? lastReads.lookup(target) : 0);
    if (target && value != target && overwritten.contains(value) &&
        (!largest || getStoredBytes(value) > getStoredBytes(largest)))
      largest = value;
  }
  if (largest)
    allocate(largest, terminator);
}

void LivenessBuilder::visitResult(OpResult result) {
  Operation *op = result.getOwner();
  if (isReindexing(op))
    return share(result, bufferOf.lookup(op->getOperand(0)));
  // Each op that starts from one of these fills its own memory.
  if (result.use_empty() || fusion.isFused(op) ||
      op->hasTrait<OpTrait::ConstantLike>() || isa<tensor::EmptyOp>(op) ||
      matchSplat(result))
    return;
  share(result, overwrite(getUpdated(result), result, op));
}

/// What a loop carries, and each result of a branch, has a *slot* that the
/// regions write to.
void LivenessBuilder::assignSlots(Operation *op) {
  SmallVector<Buffer *> slots;
  if (auto loop = dyn_cast<LoopLikeOpInterface>(op))
    for (auto [init, carried] :
         llvm::zip_equal(loop.getInits(), loop.getRegionIterArgs()))
      slots.push_back(overwrite(init, carried, op));
  auto loop = dyn_cast<scf::WhileOp>(op);
  for (auto [index, result] : llvm::enumerate(op->getResults())) {
    // The condition of a `while` may hand on other values than it was given.
    bool isCarried = index < slots.size() &&
                     (!loop || loop.getConditionOp().getArgs()[index] ==
                                   loop.getBeforeArguments()[index]);
    share(result, isCarried ? slots[index] : allocate(result, op));
  }
}

/// A buffer of no bytes stands for what a slot holds at the start of a trip.
void LivenessBuilder::visitRegionBlock(Block &block) {
  for (Value argument : block.getArguments())
    share(argument, &buffers.emplace_back(Buffer{{argument, {0, 0, 0}}, 0}));
  visitBlock(block);
  // An `scf.for` has its counter first, and a branch has no arguments.
  Operation *terminator = block.getTerminator();
  SmallVector<Value> targets(
      ValueRange(block.getArguments()).take_back(terminator->getNumOperands()));
  targets.insert(targets.begin(), terminator->getNumOperands() - targets.size(),
                 nullptr);
  writeBack(terminator, targets);
}

void LivenessBuilder::visitBlock(Block &block) {
  for (Operation &op : block) {
    if (isLoopOrBranch(&op) ||
        (isa<LoopLikeOpInterface>(op) && isa<SpmdExpander>(op))) {
      assignSlots(&op);
      for (Region &region : op.getRegions())
        for (Block &nested : region)
          visitRegionBlock(nested);
      continue;
    }
    // The members of a batch are packed one at a time.
    double scratchBytes = 0;
    for (OpResult result : op.getResults()) {
      if (!isa<RankedTensorType>(result.getType()))
        continue;
      visitResult(result);
      scratchBytes = std::max(scratchBytes, getScratchBytes(result));
    }
    if (scratchBytes != 0)
      allocate(op.getResult(0), &op)->range.lifetime.bytes =
          static_cast<int64_t>(scratchBytes);
  }
}

LivenessBuilder::LivenessBuilder(func::FuncOp function)
    : timeline(function), fusion(function) {
  function.walk<WalkOrder::PostOrder, ReverseIterator>(
      [&](Operation *op) { findLastReads(op); });
  visitBlock(function.front());
  writeBack(function.front().getTerminator(),
            llvm::map_to_vector(getDonors(function),
                                [&](std::optional<unsigned> donor) -> Value {
                                  return donor ? function.getArgument(*donor)
                                               : nullptr;
                                }));
}

SmallVector<LiveRange, 0> LivenessBuilder::getRanges() const {
  SmallVector<LiveRange, 0> ranges;
  for (const Buffer &buffer : buffers)
    if (buffer.range.lifetime.bytes != 0)
      ranges.push_back(buffer.range);
  return ranges;
}

SmallVector<LiveRange, 0> dtensor::findLiveRanges(func::FuncOp function) {
  return LivenessBuilder(function).getRanges();
}
