//===- Recompute.cpp - Trades time for memory -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// A block holds most at one op, its *turn*, which in a training step lies
// between the forward and the backward pass. The ops before it are cut in
// segments, as in Chen et al., "Training deep nets with sublinear memory cost"
// (2016). Each segment keeps what is dear, and makes the rest again just before
// its first use after the turn. A barrier keeps XLA from merging the two.
//
//===----------------------------------------------------------------------===//

#include "ChunkRegion.h"
#include "Residuals.h"
#include "dtensor/Analysis/Fusion.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Transforms/Passes.h"
#include "dtensor/Utils/Loops.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <cmath>
#include <numeric>

namespace mlir::dtensor {
#define GEN_PASS_DEF_RECOMPUTE
#include "dtensor/Transforms/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

namespace {
class BlockRecomputer {
public:
  BlockRecomputer(Block &block, const Fusion &fusion,
                  const ResidualChooser &chooser);

  void run();

private:
  /// The position of the last op before `end` that reads `value`, or else of
  /// the op that makes it.
  size_t getLastRead(Value value, size_t end) const;
  /// For each position, the bytes that live past it to be read before `end`.
  std::vector<double> getLiveBytes(size_t end) const;
  double getBytes(Value value) const;
  SmallVector<ArrayRef<Operation *>> findSegments() const;
  void recompute(ArrayRef<Operation *> segment);

  Block &block;
  const Fusion &fusion;
  const ResidualChooser &chooser;
  SmallVector<Operation *, 0> ops;
  DenseMap<Operation *, size_t> positions;
  size_t turn = 0;
  /// What later segments start from.
  DenseSet<Value> kept;
};
} // namespace

BlockRecomputer::BlockRecomputer(Block &block, const Fusion &fusion,
                                 const ResidualChooser &chooser)
    : block(block), fusion(fusion), chooser(chooser),
      ops(llvm::make_pointer_range(block)) {
  for (auto [position, op] : llvm::enumerate(ops))
    positions[op] = position;
}

double BlockRecomputer::getBytes(Value value) const {
  return isa<RankedTensorType>(value.getType()) && !isRepeated(value) &&
                 !value.getDefiningOp<tensor::EmptyOp>() &&
                 !fusion.isFused(value.getDefiningOp())
             ? getTensorBytes(value.getType())
             : 0;
}

size_t BlockRecomputer::getLastRead(Value value, size_t end) const {
  size_t last = positions.at(value.getDefiningOp());
  for (Operation *user : value.getUsers())
    if (size_t own = positions.at(block.findAncestorOpInBlock(*user));
        own < end)
      last = std::max(last, own);
  return last;
}

std::vector<double> BlockRecomputer::getLiveBytes(size_t end) const {
  std::vector<double> bytes(end);
  for (size_t position : llvm::seq(end)) {
    for (Value result : ops[position]->getResults()) {
      bytes[position] += getBytes(result);
      bytes[getLastRead(result, end)] -= getBytes(result);
    }
  }
  std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
  return bytes;
}

/// A segment ends once its residuals reach the geometric mean of all of them
/// and of what would cross its end, which so falls where little does. What is
/// left before the turn is no segment, as it would be made again at once.
SmallVector<ArrayRef<Operation *>> BlockRecomputer::findSegments() const {
  std::vector<double> crossing = getLiveBytes(turn + 1), residuals(turn + 1);
  for (size_t position : llvm::seq(turn + 1))
    for (Value result : ops[position]->getResults())
      if (getLastRead(result, ops.size()) > turn)
        residuals[position] += getBytes(result);
  double total = llvm::sum_of(residuals, 0.0), bytes = 0;
  SmallVector<ArrayRef<Operation *>> segments;
  for (size_t begin = 0, end = 0; end < turn; ++end) {
    bytes += residuals[end];
    if (bytes == 0 || bytes * bytes < total * crossing[end])
      continue;
    segments.push_back(ArrayRef(ops).slice(begin, end + 1 - begin));
    begin = end + 1;
    bytes = 0;
  }
  return segments;
}

/// Returns true if keeping `value` for a later reader takes no memory.
static bool needsNoBuffer(Value value) {
  return !isa<RankedTensorType>(value.getType()) || isBlank(value);
}

void BlockRecomputer::recompute(ArrayRef<Operation *> segment) {
  SmallVector<std::pair<Operation *, OpOperand *>> lateUses;
  SetVector<Value> needed;
  for (Operation *op : segment) {
    for (OpOperand &use : op->getUses()) {
      Operation *user = block.findAncestorOpInBlock(*use.getOwner());
      if (!ops[turn]->isBeforeInBlock(user) || kept.contains(use.get()))
        continue;
      lateUses.emplace_back(user, &use);
      needed.insert(use.get());
    }
  }
  DenseSet<Operation *> repeated =
      chooser.choose(segment, needed.getArrayRef(), [&](Value value) {
        bool isHeld = !positions.contains(value.getDefiningOp()) ||
                      kept.contains(value) || needsNoBuffer(value);
        return isHeld ? 0.0 : 1.0;
      });
  llvm::sort(lateUses, [](const auto &lhs, const auto &rhs) {
    return lhs.first->isBeforeInBlock(rhs.first);
  });

  OpBuilder builder(ops[turn]);
  IRMapping mapping;
  auto getKept = [&](Value value) -> Value {
    kept.insert(value);
    if (needsNoBuffer(value))
      return value;
    return BarrierOp::create(builder, value.getLoc(), value);
  };
  for (auto [user, use] : lateUses) {
    if (!repeated.contains(use->get().getDefiningOp()))
      continue;
    builder.setInsertionPoint(user);
    use->set(createRepeated(builder, use->get(), repeated, mapping, getKept));
  }
}

void BlockRecomputer::run() {
  std::vector<double> bytes = getLiveBytes(ops.size());
  turn = llvm::max_element(bytes) - bytes.begin();
  SmallVector<ArrayRef<Operation *>> segments = findSegments();
  for (ArrayRef<Operation *> segment : llvm::reverse(segments))
    recompute(segment);
}

namespace {
struct RecomputePass : dtensor::impl::RecomputeBase<RecomputePass> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!std::isfinite(price.getValue()) || price < 0) {
      emitError(function.getLoc(),
                "price must be a number that is not negative");
      return signalPassFailure();
    }
    FailureOr<Machine> parsed =
        Machine::parseOrTypical(machine, function.getLoc());
    if (failed(parsed))
      return signalPassFailure();
    if (!function.getBody().hasOneBlock())
      return;

    recomputeStacks(function, ResidualChooser(function, *parsed, price));
    eraseDeadOps(function);

    // An outermost loop or branch may hold a whole step, with its own turn.
    SmallVector<Block *> blocks{&function.front()};
    for (Operation &op : function.front())
      if (isLoopOrBranch(&op) && !op.hasAttr(DTensorDialect::kAttentionAttr))
        for (Region &region : op.getRegions())
          llvm::append_range(blocks, llvm::make_pointer_range(region));
    ResidualChooser chooser(function, *parsed, price);
    Fusion fusion(function);
    for (Block *block : llvm::reverse(blocks))
      BlockRecomputer(*block, fusion, chooser).run();
    eraseDeadOps(function);
    // The solver knows only plans that compute a value once.
    function->removeAttr(DTensorDialect::kSearchGapAttr);
  }
};
} // namespace
