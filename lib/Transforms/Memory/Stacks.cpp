//===- Stacks.cpp - Recomputes what one loop stacks for another -----------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// The gradient of a scan is two loops. The first stacks residuals, and the
// second reads them back. No compiler merges ops across the two, so the
// repeated ops need no barrier:
//
//     for %i:  %e = exp %x                    for %i:  %xs[%i] = %x
//              %xs[%i] = %x; %es[%i] = %e  =>
//     for %j:  use %xs[%j], %es[%j]           for %j:  use %xs[%j], exp %xs[%j]
//
//===----------------------------------------------------------------------===//

#include "Residuals.h"
#include "dtensor/Utils/Indices.h"
#include "dtensor/Utils/Loops.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::dtensor;

/// Between equal cuts, the stacks that are already there win.
static constexpr double kIncumbentShare = 0.99;
/// Bounds the search through the arithmetic of an offset.
static constexpr unsigned kMaxOffsetDepth = 16;

namespace {
/// `slope * counter + intercept`.
struct Line {
  int64_t slope, intercept;
};

/// A slot of a loop in which each trip writes its own piece, and nothing else.
struct Stack {
  unsigned slot;
  tensor::InsertSliceOp write;
  SmallVector<tensor::ExtractSliceOp> reads;
};
} // namespace

/// `value` as a function of `counter`, which takes the values below `trips`.
static std::optional<Line> matchLine(Value value, Value counter, int64_t trips,
                                     unsigned depth = 0) {
  if (value == counter)
    return Line{1, 0};
  Type type = getElementTypeOrSelf(value);
  if (depth == kMaxOffsetDepth || getRank(value.getType()) != 0 ||
      !(type.isIndex() || type.isInteger(32) || type.isInteger(64)))
    return std::nullopt;
  if (auto constant = dyn_cast_if_present<IntegerAttr>(matchSplat(value)))
    return llvm::isInt<24>(constant.getInt())
               ? std::optional(Line{0, constant.getInt()})
               : std::nullopt;
  auto match = [&](Value other) {
    return matchLine(other, counter, trips, depth + 1);
  };
  Operation *op = value.getDefiningOp();
  if (!op) {
    auto map =
        dyn_cast<linalg::GenericOp>(value.getParentBlock()->getParentOp());
    return map && map.getNumLoops() == 0
               ? match(
                     map->getOperand(cast<BlockArgument>(value).getArgNumber()))
               : std::nullopt;
  }
  if (auto map = dyn_cast<linalg::GenericOp>(op); map && map.getNumLoops() == 0)
    return match(map.getBody()->back().getOperand(
        cast<OpResult>(value).getResultNumber()));
  if (isa<arith::IndexCastOp, arith::ExtSIOp, tensor::ExtractOp,
          tensor::FromElementsOp>(op))
    return match(op->getOperand(0));
  if (!isa<arith::AddIOp, arith::SubIOp, arith::MaxSIOp, arith::MinSIOp>(op))
    return std::nullopt;
  std::optional<Line> lhs = match(op->getOperand(0)),
                      rhs = match(op->getOperand(1));
  if (!lhs || !rhs || rhs->slope * lhs->slope != 0)
    return std::nullopt;
  if (isa<arith::AddIOp>(op))
    return Line{lhs->slope + rhs->slope, lhs->intercept + rhs->intercept};
  Line gap{lhs->slope - rhs->slope, lhs->intercept - rhs->intercept};
  if (isa<arith::SubIOp>(op))
    return gap;
  // A clamp that never bites.
  int64_t sign = isa<arith::MaxSIOp>(op) ? 1 : -1;
  return sign * gap.intercept >= 0 &&
                 sign * (gap.slope * (trips - 1) + gap.intercept) >= 0
             ? lhs
             : std::nullopt;
}

/// The offset at which `op` takes one whole entry of `stack`; null otherwise.
static Value getEntry(OffsetSizeAndStrideOpInterface op, Value stack,
                      Value piece) {
  Shape shape(getTensorType(stack).getShape());
  if (shape.empty() || ShapedType::isDynamicShape(shape))
    return {};
  shape[0] = 1;
  return op.hasUnitStride() &&
                 op.getStaticSizes() == ArrayRef<int64_t>(shape) &&
                 getTensorType(piece).getShape() == ArrayRef<int64_t>(shape)
             ? dyn_cast<Value>(op.getMixedOffsets()[0])
             : Value();
}

static std::optional<Stack> matchStack(scf::ForOp loop, unsigned slot) {
  Value carried = loop.getRegionIterArgs()[slot], result = loop.getResult(slot);
  auto write =
      loop.getYieldedValues()[slot].getDefiningOp<tensor::InsertSliceOp>();
  if (!write || write.getDest() != carried || !carried.hasOneUse() ||
      !write->hasOneUse() || !getEntry(write, carried, write.getSource()) ||
      result.use_empty())
    return std::nullopt;
  Stack stack{slot, write, {}};
  for (Operation *user : result.getUsers()) {
    auto read = dyn_cast<tensor::ExtractSliceOp>(user);
    if (!read || !getEntry(read, result, read) || !isLoop(read->getParentOp()))
      return std::nullopt;
    stack.reads.push_back(read);
  }
  return stack;
}

/// The stacks of `loop` that it writes in full at one offset, and that one
/// block reads at one offset. `line` becomes the offset of the writes.
static SmallVector<Stack> findStacks(scf::ForOp loop, int64_t trips,
                                     Line &line) {
  SmallVector<Stack> stacks;
  for (unsigned slot : llvm::seq(loop.getNumResults())) {
    std::optional<Stack> stack = matchStack(loop, slot);
    if (!stack || stack->write.getType().getDimSize(0) != trips)
      continue;
    Stack &first = stacks.empty() ? *stack : stacks.front();
    Value offset = first.write.getOffsets()[0];
    std::optional<Line> own = matchLine(offset, loop.getInductionVar(), trips);
    if (!own || std::abs(own->slope) != 1 ||
        own->intercept != (own->slope == 1 ? 0 : trips - 1) ||
        stack->write.getOffsets()[0] != offset ||
        llvm::any_of(stack->reads, [&](tensor::ExtractSliceOp read) {
          return read->getBlock() != first.reads[0]->getBlock() ||
                 read.getOffsets()[0] != first.reads[0].getOffsets()[0];
        }))
      continue;
    line = *own;
    stacks.push_back(std::move(*stack));
  }
  return stacks;
}

/// Gives `loop` a slot in which it stacks each of `values` at `offset`.
static scf::ForOp addStacks(scf::ForOp loop, ArrayRef<Value> values,
                            Value offset, int64_t trips) {
  Operation *yield = loop.getBody()->getTerminator();
  OpBuilder before(loop), inside(yield);
  SmallVector<Type> types(loop.getResultTypes());
  for (Value value : values) {
    Location loc = value.getLoc();
    Shape shape(getTensorType(value).getShape());
    shape.insert(shape.begin(), 1);
    Value piece = createReshape(inside, loc, value, shape);
    shape[0] = trips;
    Value start = tensor::EmptyOp::create(before, loc, shape,
                                          getElementTypeOrSelf(value));
    loop->insertOperands(loop->getNumOperands(), start);
    Value carried =
        loop.getBody()->addArgument(types.emplace_back(start.getType()), loc);
    yield->insertOperands(
        yield->getNumOperands(),
        createInsertAlong(inside, loc, piece, carried, 0, offset));
  }
  Operation *rebuilt = rebuildWithResults(loop, types);
  loop->replaceAllUsesWith(rebuilt->getResults().drop_back(values.size()));
  loop.erase();
  return cast<scf::ForOp>(rebuilt);
}

static void dropUnreadStacks(scf::ForOp loop, ArrayRef<Stack> stacks) {
  SmallVector<Value> results(loop.getResults());
  for (const Stack &stack : llvm::reverse(stacks)) {
    if (!results[stack.slot].use_empty())
      continue;
    results.erase(results.begin() + stack.slot);
    loop.getBody()->getTerminator()->eraseOperand(stack.slot);
    stack.write->erase();
    loop.getBody()->eraseArgument(stack.slot + loop.getNumInductionVars());
    loop->eraseOperand(stack.slot + loop.getNumControlOperands());
  }
  Operation *rebuilt = rebuildWithResults(loop, ValueRange(results).getTypes());
  for (auto [old, fresh] : llvm::zip_equal(results, rebuilt->getResults()))
    old.replaceAllUsesWith(fresh);
  loop.erase();
}

static void recompute(scf::ForOp loop, const ResidualChooser &chooser) {
  std::optional<int64_t> trips = getConstantIntValue(loop.getUpperBound());
  if (!trips || !llvm::isInt<24>(*trips) ||
      !isZeroInteger(loop.getLowerBound()) || !isOneInteger(loop.getStep()) ||
      !loop.getInductionVar().getType().isIndex())
    return;
  Line line{};
  SmallVector<Stack> stacks = findStacks(loop, *trips, line);
  if (stacks.empty())
    return;

  Block *body = loop.getBody();
  Value counter = loop.getInductionVar();
  llvm::MapVector<Value, unsigned> slots;
  for (Stack &stack : stacks)
    slots.try_emplace(stack.write.getSource(), stack.slot);
  auto isAtHand = [&](Value value) {
    return value == counter || value.getParentBlock() != body;
  };
  DenseSet<Operation *> repeated = chooser.choose(
      llvm::to_vector(llvm::make_pointer_range(body->without_terminator())),
      llvm::to_vector(llvm::make_first_range(slots)), [&](Value value) {
        return isAtHand(value)
                   ? 0
                   : static_cast<double>(*trips) *
                         (slots.contains(value) ? kIncumbentShare : 1);
      });

  // What the repeated ops start from has to be stacked.
  SetVector<Value> inputs(llvm::from_range, llvm::make_first_range(slots));
  SmallVector<Value> added;
  for (size_t next = 0; next < inputs.size(); ++next) {
    Value input = inputs[next];
    if (repeated.contains(input.getDefiningOp()))
      inputs.set_union(getInputs(input.getDefiningOp()));
    else if (!isAtHand(input) &&
             slots.try_emplace(input, loop.getNumResults() + added.size())
                 .second)
      added.push_back(input);
  }
  if (!llvm::all_of(added, [](Value value) {
        auto type = dyn_cast<RankedTensorType>(value.getType());
        return type && type.hasStaticShape();
      }))
    return;
  loop = addStacks(loop, added, stacks.front().write.getOffsets()[0], *trips);

  SmallVector<std::pair<tensor::ExtractSliceOp, Value>> reads;
  for (Stack &stack : stacks)
    for (tensor::ExtractSliceOp read : stack.reads)
      reads.emplace_back(read, stack.write.getSource());
  llvm::sort(reads, [](auto &lhs, auto &rhs) {
    return lhs.first->isBeforeInBlock(rhs.first);
  });
  Value offset = reads.front().first.getOffsets()[0];
  OpBuilder builder(loop.getContext());
  auto getKept = [&](Value value) -> Value {
    Location loc = value.getLoc();
    if (value == counter)
      return createAffine(builder, loc, offset, line.slope, line.intercept);
    if (isAtHand(value))
      return value;
    Value piece = createSliceAlong(
        builder, loc, loop.getResult(slots.lookup(value)), 0, offset, 1);
    return createReshape(builder, loc, piece, getTensorType(value).getShape());
  };
  IRMapping mapping;
  for (auto [read, piece] : reads) {
    builder.setInsertionPoint(read);
    read.replaceAllUsesWith(
        createRepeated(builder, piece, repeated, mapping, getKept));
    read.erase();
  }
  dropUnreadStacks(loop, stacks);
}

void dtensor::recomputeStacks(func::FuncOp function,
                              const ResidualChooser &chooser) {
  SmallVector<scf::ForOp> loops;
  function.walk([&](scf::ForOp loop) { loops.push_back(loop); });
  for (scf::ForOp loop : loops)
    recompute(loop, chooser);
}
