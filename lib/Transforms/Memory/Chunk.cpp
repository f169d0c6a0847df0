//===- Chunk.cpp - Runs a region on chunks, in a loop ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// With two chunks of the rows of `%x : tensor<8x4xf32>`,
//
//     %h = matmul %x, %w                %dw = scf.for %i ... (%sum = zeros) {
//     %dw = matmul %x^T, %h      =>       %rows = %x[%i::2] : tensor<4x4xf32>
//                                         %h = matmul %rows, %w
//                                         yield %sum + matmul %rows^T, %h
//                                       }
//
//===----------------------------------------------------------------------===//

#include "ChunkRegion.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Transforms/Passes.h"
#include "dtensor/Transforms/Prepare.h"
#include "dtensor/Utils/Indices.h"
#include "dtensor/Utils/Loops.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_CHUNK
#include "dtensor/Transforms/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

namespace {
class Chunker {
public:
  Chunker(const ChunkRegion &region, int64_t count)
      : region(region), count(count), builder(region.members.back()),
        loc(region.members.front()->getLoc()) {}

  void run();

private:
  /// A value that is needed after the loop, and the uses that need it.
  struct Output {
    Value value;
    RankedTensorType type;
    SmallVector<OpOperand *> uses;
  };

  Shape getChunkShape(RankedTensorType whole, Cut cut) const;
  /// With the cut dim as three, of which the second counts the chunks.
  Shape getStackedShape(RankedTensorType whole, Cut cut, int64_t length) const;
  Value createBlank(ArrayRef<int64_t> shape, Type element, Attribute splat);

  SmallVector<Output> findOutputs() const;
  void moveDependents();
  Value createStart(const Output &output);
  Value createUpdate(const Output &output, Value carried);
  void cutReads();
  void resize(Operation *op, Cut factor);

  const ChunkRegion &region;
  int64_t count;
  OpBuilder builder;
  Location loc;
  scf::ForOp loop;
};
} // namespace

Shape Chunker::getChunkShape(RankedTensorType whole, Cut cut) const {
  Shape shape(whole.getShape());
  shape[cut.dim] /= count;
  return shape;
}

Shape Chunker::getStackedShape(RankedTensorType whole, Cut cut,
                               int64_t length) const {
  Shape shape(whole.getShape());
  shape[cut.dim] /= count * cut.stride;
  shape.insert(shape.begin() + cut.dim + 1, {length, cut.stride});
  return shape;
}

Value Chunker::createBlank(ArrayRef<int64_t> shape, Type element,
                           Attribute splat) {
  if (!splat)
    return tensor::EmptyOp::create(builder, loc, shape, element);
  return createFilled(builder, loc,
                      getAsIndexOpFoldResult(loc.getContext(), shape),
                      createScalar(builder, loc, splat, element));
}

SmallVector<Chunker::Output> Chunker::findOutputs() const {
  SmallVector<Output> outputs;
  for (Operation *member : region.members) {
    for (Value result : member->getResults()) {
      Output output{result, dyn_cast<RankedTensorType>(result.getType()), {}};
      for (OpOperand &use : result.getUses())
        if (!region.members.contains(
                member->getBlock()->findAncestorOpInBlock(*use.getOwner())))
          output.uses.push_back(&use);
      if (!output.uses.empty())
        outputs.push_back(std::move(output));
    }
  }
  return outputs;
}

/// Moves the ops that stand among the members, and wait for one, after the
/// loop.
void Chunker::moveDependents() {
  DenseSet<Operation *> waiting(llvm::from_range, region.members);
  Operation *last = loop;
  bool effectsWait = false;
  for (Operation &op : llvm::make_early_inc_range(llvm::make_range(
           region.members.front()->getIterator(), loop->getIterator()))) {
    if (region.members.contains(&op))
      continue;
    bool hasEffect = !isMemoryEffectFree(&op), waits = hasEffect && effectsWait;
    op.walk([&](Operation *nested) {
      for (Value operand : nested->getOperands())
        waits |= waiting.contains(operand.getDefiningOp());
    });
    if (!waits)
      continue;
    waiting.insert(&op);
    effectsWait |= hasEffect;
    op.moveAfter(std::exchange(last, &op));
  }
}

Value Chunker::createStart(const Output &output) {
  Type element = getElementTypeOrSelf(output.value);
  if (!output.type)
    return createZero(builder, loc, element);
  if (const auto *cut = region.cuts.find(output.value);
      cut != region.cuts.end())
    return createBlank(getStackedShape(output.type, cut->second, count),
                       element, {});
  if (!region.sums.contains(output.value))
    return createBlank(output.type.getShape(), element, {});
  element = isNarrowFloat(element) ? builder.getF32Type() : element;
  return createBlank(output.type.getShape(), element,
                     getIdentity(Reduction::Sum, element));
}

/// A value that is neither a chunk nor a term is the same on every trip.
Value Chunker::createUpdate(const Output &output, Value carried) {
  Location own = output.value.getLoc();
  if (const auto *cut = region.cuts.find(output.value);
      cut != region.cuts.end()) {
    Value piece =
        createDirectReshape(builder, own, output.value,
                            getStackedShape(output.type, cut->second, 1));
    return createInsertAlong(builder, own, piece, carried, cut->second.dim + 1,
                             loop.getInductionVar());
  }
  if (!region.sums.contains(output.value))
    return output.value;
  Type element = getElementTypeOrSelf(carried);
  Value term = element == output.type.getElementType()
                   ? output.value
                   : createFloatCast(builder, own, output.value, element);
  return createElementwise(builder, own, {carried, term}, element,
                           [&](OpBuilder &nested, ValueRange both) {
                             return createCombine(nested, own, Reduction::Sum,
                                                  both[0], both[1]);
                           });
}

/// Gives each operand that is made whole the chunk of this trip. The loop
/// records the first that is a dim of an argument, for the report.
void Chunker::cutReads() {
  NamedAttrList record;
  for (auto [use, cut] : region.reads) {
    Value whole = use->get();
    if (region.cuts.contains(whole))
      continue;
    RankedTensorType type = getTensorType(whole);
    builder.setInsertionPoint(use->getOwner());
    loc = use->getOwner()->getLoc();
    if (isBlank(whole)) {
      use->set(createBlank(getChunkShape(type, cut), type.getElementType(),
                           matchSplat(whole)));
      continue;
    }
    if (auto argument = dyn_cast<BlockArgument>(whole);
        argument && record.empty() &&
        isa<func::FuncOp>(argument.getOwner()->getParentOp())) {
      record.set("argument",
                 builder.getI64IntegerAttr(argument.getArgNumber()));
      record.set("dim", builder.getI64IntegerAttr(cut.dim));
    }
    Value stacked = createDirectReshape(builder, loc, whole,
                                        getStackedShape(type, cut, count));
    Value piece = createSliceAlong(builder, loc, stacked, cut.dim + 1,
                                   loop.getInductionVar(), 1);
    use->set(
        createDirectReshape(builder, loc, piece, getChunkShape(type, cut)));
  }
  loop->setDiscardableAttr(DTensorDialect::kChunkedAttr,
                           record.getDictionary(loc.getContext()));
}

/// Updates what `op` says of sizes and indices, once its types are cut.
void Chunker::resize(Operation *op, Cut factor) {
  auto shrink = [&](ArrayRef<int64_t> sizes) {
    Shape shrunk(sizes);
    shrunk[factor.dim] /= count;
    return shrunk;
  };
  builder.setInsertionPoint(op);
  TypeSwitch<Operation *>(op)
      .Case<tensor::ExtractSliceOp, tensor::InsertSliceOp>([&](auto slice) {
        slice.setStaticSizes(shrink(slice.getStaticSizes()));
      })
      .Case([](tensor::ExpandShapeOp expand) {
        expand.setStaticOutputShape(expand.getType().getShape());
      })
      .Case([&](tensor::ReshapeOp reshape) {
        reshape.getShapeMutable().assign(arith::ConstantOp::create(
            builder, op->getLoc(),
            builder.getIndexTensorAttr(reshape.getType().getShape())));
      })
      .Case([&](OpaqueOp opaque) {
        opaque.setFactors(ArrayRef<int64_t>(shrink(*opaque.getFactors())));
        if (std::optional<double> flops = opaque.getAttentionFlops())
          opaque.setAttentionFlops(*flops / static_cast<double>(count));
      })
      .Case([&](linalg::LinalgOp structured) {
        for (auto index : llvm::to_vector(
                 structured.getBlock()->getOps<linalg::IndexOp>())) {
          if (index.getDim() != factor.dim)
            continue;
          // The index `q * stride + r` was `(q * count + trip) * stride + r`.
          ImplicitLocOpBuilder b(index.getLoc(), index);
          Value own = linalg::IndexOp::create(b, factor.dim);
          Value major = b.createOrFold<arith::DivUIOp>(
              own, arith::ConstantIndexOp::create(b, factor.stride));
          Value skipped = arith::AddIOp::create(
              b, createAffine(b, b.getLoc(), major, count - 1),
              loop.getInductionVar());
          index.replaceAllUsesWith(Value(arith::AddIOp::create(
              b, own, createAffine(b, b.getLoc(), skipped, factor.stride))));
          index.erase();
        }
      });
}

void Chunker::run() {
  SmallVector<Output> outputs = findOutputs();
  builder.setInsertionPointAfter(region.members.back());
  auto starts = llvm::map_to_vector(
      outputs, [&](const Output &output) { return createStart(output); });
  auto bounds = llvm::map_to_vector(
      ArrayRef<int64_t>{0, count, 1}, [&](int64_t bound) -> Value {
        return arith::ConstantIndexOp::create(builder, loc, bound);
      });
  loop = scf::ForOp::create(
      builder, loc, bounds[0], bounds[1], bounds[2], starts,
      [](OpBuilder &nested, Location own, Value, ValueRange carried) {
        scf::YieldOp::create(nested, own, carried);
      });
  moveDependents();
  Operation *yield = loop.getBody()->getTerminator();
  for (Operation *member : region.members)
    member->moveBefore(yield);

  cutReads();
  for (auto [cutValue, cut] : region.cuts) {
    Value value = cutValue;
    RankedTensorType type = getTensorType(value);
    value.setType(type.clone(getChunkShape(type, cut)));
  }
  for (auto [op, factor] : region.factors)
    resize(op, factor);

  for (auto [output, next, result] :
       llvm::zip_equal(outputs, yield->getOpOperands(), loop.getResults())) {
    builder.setInsertionPoint(yield);
    next.set(createUpdate(output, next.get()));
    builder.setInsertionPointAfter(loop);
    Value whole = result;
    if (region.cuts.contains(output.value))
      whole = createDirectReshape(builder, output.value.getLoc(), whole,
                                  output.type.getShape());
    else if (whole.getType() != output.value.getType())
      whole = createFloatCast(builder, output.value.getLoc(), whole,
                              output.type.getElementType());
    for (OpOperand *use : output.uses)
      use->set(whole);
  }
}

namespace {
struct ChunkPass : dtensor::impl::ChunkBase<ChunkPass> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (llvm::any_of(counts, [](int64_t count) { return count < 1; })) {
      emitError(function.getLoc(), "a count of chunks must be positive");
      return signalPassFailure();
    }
    if (!function.getBody().hasOneBlock())
      return;
    DenseSet<std::pair<Value, unsigned>> taken;
    for (int64_t count : counts) {
      if (count == 1)
        continue;
      if (taken.empty()) {
        normalizeOps(function);
        eraseDeadOps(function);
      }
      std::optional<ChunkRegion> region =
          ChunkRegion::findBest(function, count, reorderFloatSums, taken);
      if (!region) {
        emitWarning(function.getLoc())
            << "no dim of this program can be cut in " << count << " chunks";
        continue;
      }
      Chunker(*region, count).run();
      for (auto [value, cut] : region->cuts)
        taken.insert({value, cut.dim});
    }
    if (!taken.empty())
      eraseDeadOps(function);
  }
};
} // namespace
