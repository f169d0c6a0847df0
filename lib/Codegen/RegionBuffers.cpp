//===- RegionBuffers.cpp - Keeping buffers inside their blocks ------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "RegionBuffers.h"

#include "dtensor/Utils/Buffers.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::dtensor;

static bool isBuffer(Value value) {
  return isa<BaseMemRefType>(value.getType());
}

static Value stripCasts(Value buffer) {
  while (auto cast = buffer.getDefiningOp<memref::CastOp>())
    buffer = cast.getSource();
  return buffer;
}

void dtensor::createParallelCopy(OpBuilder &builder, Location loc,
                                 ValueRange sources, ValueRange targets) {
  DenseSet<Value> overwritten(llvm::from_range,
                              llvm::map_range(targets, getRootBuffer));
  SmallVector<std::pair<Value, Value>> copies;
  for (auto [source, target] : llvm::zip_equal(sources, targets)) {
    if (stripCasts(source) == stripCasts(target) ||
        getBufferType(target).getNumElements() == 0)
      continue;
    copies.emplace_back(source, stripCasts(target));
    if (overwritten.contains(getRootBuffer(source))) {
      copies.back().first = createBufferLike(builder, loc, source);
      memref::CopyOp::create(builder, loc, source, copies.back().first);
    }
  }
  for (auto [source, target] : copies)
    memref::CopyOp::create(builder, loc, source, target);
}

/// A buffer of the type of `like`, allocated before `op`.
static Value allocateBefore(Operation *op, Value like) {
  OpBuilder builder(op);
  return builder.createOrFold<memref::CastOp>(
      op->getLoc(), like.getType(),
      createBufferLike(builder, op->getLoc(), like));
}

/// Makes the buffer operands among `operands` arrive in `homes`, and then pass
/// those on instead.
static void copyHome(MutableArrayRef<OpOperand> operands,
                     ArrayRef<Value> homes) {
  SmallVector<Value> sources, targets;
  for (auto [operand, home] : llvm::zip_equal(operands, homes)) {
    if (!home)
      continue;
    sources.push_back(operand.get());
    targets.push_back(home);
    operand.set(home);
  }
  if (sources.empty())
    return;
  OpBuilder builder(operands.front().getOwner());
  createParallelCopy(builder, operands.front().getOwner()->getLoc(), sources,
                     targets);
}

static void replaceByHomes(ValueRange values, ArrayRef<Value> homes) {
  for (auto [value, home] : llvm::zip_equal(values, homes))
    if (home)
      Value(value).replaceAllUsesWith(home);
}

static SmallVector<Value> allocateHomes(Operation *op, ValueRange values) {
  return llvm::map_to_vector(values, [&](Value value) {
    return isBuffer(value) ? allocateBefore(op, value) : Value();
  });
}

static void pin(scf::ForOp loop) {
  SmallVector<Value> homes;
  for (auto [init, argument, yielded] :
       llvm::zip_equal(loop.getInitArgs(), loop.getRegionIterArgs(),
                       loop.getYieldedValues())) {
    if (!isBuffer(init))
      homes.emplace_back();
    else if (stripCasts(yielded) == argument)
      homes.push_back(init);
    else
      homes.push_back(allocateBefore(loop, init));
  }
  copyHome(loop.getInitsMutable(), homes);
  replaceByHomes(loop.getRegionIterArgs(), homes);
  replaceByHomes(loop.getResults(), homes);
  copyHome(loop.getBody()->getTerminator()->getOpOperands(), homes);
}

/// Bufferization copies what the condition of a `while` hands on, unless the
/// body updates it in place. The body's results go home only at its end, so
/// that copy is needless.
static void forwardUncopied(scf::ConditionOp condition, ArrayRef<Value> homes) {
  for (OpOperand &use : condition.getArgsMutable()) {
    auto alloc = use.get().getDefiningOp<memref::AllocOp>();
    auto copy = dyn_cast_if_present<memref::CopyOp>(alloc ? alloc->getNextNode()
                                                          : nullptr);
    if (!copy || copy.getTarget() != alloc || !use.get().hasNUses(2))
      continue;
    Value source = stripCasts(copy.getSource());
    auto isCopying = [](Operation &op) {
      return isa<memref::AllocOp, memref::CopyOp>(op);
    };
    if (!llvm::is_contained(homes, source) ||
        source.getType() != alloc.getType() ||
        !std::all_of(copy->getIterator(), condition->getIterator(), isCopying))
      continue;
    use.set(source);
    copy.erase();
    alloc.erase();
  }
}

static void pin(scf::WhileOp loop) {
  SmallVector<Value> before = allocateHomes(loop, loop.getInits()), after;
  copyHome(loop.getInitsMutable(), before);
  replaceByHomes(loop.getBeforeArguments(), before);
  forwardUncopied(loop.getConditionOp(), before);

  // A buffer that the condition only forwards stays where it is.
  for (Value forwarded : loop.getConditionOp().getArgs()) {
    if (!isBuffer(forwarded))
      after.emplace_back();
    else if (llvm::is_contained(before, forwarded) &&
             !llvm::is_contained(after, forwarded))
      after.push_back(forwarded);
    else
      after.push_back(allocateBefore(loop, forwarded));
  }
  copyHome(loop.getConditionOp().getArgsMutable(), after);
  replaceByHomes(loop.getAfterArguments(), after);
  replaceByHomes(loop.getResults(), after);
  copyHome(loop.getYieldOp()->getOpOperands(), before);
}

static void pinBranch(Operation *branch) {
  SmallVector<Value> homes = allocateHomes(branch, branch->getResults());
  replaceByHomes(branch->getResults(), homes);
  for (Region &region : branch->getRegions())
    for (Block &block : region)
      copyHome(block.getTerminator()->getOpOperands(), homes);
}

static bool isDynamicBuffer(Type type) {
  auto buffer = dyn_cast<BaseMemRefType>(type);
  return buffer && !buffer.hasStaticShape();
}

LogicalResult dtensor::pinRegionBuffers(func::FuncOp function) {
  WalkResult result =
      function.walk([](RegionBranchOpInterface op) -> WalkResult {
        if (llvm::none_of(op->getOperands(), isBuffer) &&
            llvm::none_of(op->getResults(), isBuffer))
          return success();
        if (llvm::any_of(op->getOperandTypes(), isDynamicBuffer) ||
            llvm::any_of(op->getResultTypes(), isDynamicBuffer))
          return op->emitOpError(
              "cannot be compiled with a result of dynamic shape");
        if (!isa<scf::ForOp, scf::WhileOp, scf::IfOp, scf::IndexSwitchOp>(op))
          return op->emitOpError("cannot be compiled with a tensor result");
        TypeSwitch<Operation *>(op)
            .Case<scf::ForOp, scf::WhileOp>([](auto loop) { pin(loop); })
            .Default(pinBranch);
        return success();
      });
  return failure(result.wasInterrupted());
}
