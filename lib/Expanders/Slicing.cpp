//===- Slicing.cpp - Expanders for slices, pads and concats ---------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// An op that only rearranges elements treats each dim in one of three ways. A
// dim that it takes whole is split like any other. One that it shifts by a
// static offset stays split, and the devices exchange what crosses a boundary.
// Of one that it slices at run time, or down to a single element, the slice is
// whole, and each device serves the part of it that it holds.
//
//===----------------------------------------------------------------------===//

#include "Families.h"
#include "Windows.h"
#include "dtensor/Expanders/RuleExpander.h"
#include "dtensor/Utils/Indices.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::dtensor;
using FactorKind = OpRule::FactorKind;

/// Whether the devices split a dim on which the op's tensors differ in size.
static bool shiftsSplitDim(const LocalOp &local) {
  return llvm::any_of(
      llvm::zip_equal(local.rule.factors, local.split), [](auto entry) {
        return std::get<0>(entry).isWindowed && !std::get<1>(entry).empty();
      });
}

static SmallVector<Value> createShifted(LocalOp &local) {
  Sharding sharding =
      local.rule.getSharding(local.rule.results[0], local.split);
  return {WindowReader(local.context, local.global, sharding).buildBlock()};
}

/// `wholes` have the rank of the sliced tensor, and `slice` may lack unit dims.
/// A dim that only they have gets a factor of `maskedKind`.
template <typename OpT>
static void addSliceFactors(OpRule &rule, OpT op, ShapedType wholeType,
                            ArrayRef<OpRule::Tensor *> wholes,
                            OpRule::Tensor &slice, FactorKind maskedKind) {
  ArrayRef<int64_t> sizes = op.getStaticSizes(), shape = wholeType.getShape();
  // A slice as long as its dim is in bounds only if it starts at zero.
  auto isTakenWhole = [&](size_t dim) {
    return sizes[dim] == shape[dim] && op.getStaticStrides()[dim] == 1;
  };
  // A roll reads through its pieces, and pays for what they would send.
  bool isRolled = Roll::hasPiece(op);
  bool shifts = isStaticRearrangement(op) &&
                llvm::all_of(llvm::seq(shape.size()), [&](size_t dim) {
                  return isTakenWhole(dim) || sizes[dim] > (isRolled ? 0 : 1);
                });
  bool masks = wholeType.hasStaticShape() && op.getStrides().empty() &&
               llvm::all_of(op.getStaticStrides(),
                            [](int64_t stride) { return stride > 0; }) &&
               llvm::all_of(sizes, [](int64_t size) { return size > 0; });

  llvm::SmallBitVector dropped = op.getDroppedDims();
  unsigned sliceDim = 0;
  for (auto [dim, size] : llvm::enumerate(shape)) {
    bool isShared = !dropped.test(dim) && (shifts || isTakenWhole(dim));
    unsigned factor =
        rule.addFactor(size, isShared            ? FactorKind::Parallel
                             : masks && size > 1 ? maskedKind
                                                 : FactorKind::Whole);
    if (isShared && !isTakenWhole(dim))
      rule.factors[factor].setHalo(
          isRolled ? 0
                   : std::max<int64_t>(
                         0, size - sizes[dim] * op.getStaticStrides()[dim]));
    for (OpRule::Tensor *whole : wholes)
      whole->dims[dim] = {factor};
    if (isShared)
      slice.dims[sliceDim] = {factor};
    sliceDim += !dropped.test(dim);
  }
}

namespace {
/// A slicing op as one device sees it. Factor `i` is dim `i` of the whole.
struct LocalSlice {
  template <typename OpT>
  LocalSlice(OpT op, LocalOp &local, const OpRule::Tensor &slice);

  /// Builds, in the body of an op on the slice, where its element lies in the
  /// device's block.
  SmallVector<Value> createPosition(ImplicitLocOpBuilder &b,
                                    ArrayRef<OpFoldResult> origin) const;

  /// The slice's offsets in the device's block, which may lie outside it.
  SmallVector<OpFoldResult> offsets;
  Shape sizes, strides;
  llvm::SmallBitVector dropped;
  /// The split dims that the slice does not share.
  SmallVector<unsigned> masked;
};
} // namespace

template <typename OpT>
LocalSlice::LocalSlice(OpT op, LocalOp &local, const OpRule::Tensor &slice)
    : offsets(op.getMixedOffsets()), sizes(op.getStaticSizes()),
      strides(op.getStaticStrides()), dropped(op.getDroppedDims()) {
  OpBuilder &builder = local.context.getBuilder();
  for (auto [dim, offset] : llvm::enumerate(offsets)) {
    if (auto dynamic = dyn_cast<Value>(offset))
      offset = local.context.getReplicated(dynamic);
    if (local.split[dim].empty())
      continue;
    if (slice.hasFactor(dim)) {
      sizes[dim] = local.getBlockSize(dim);
      continue;
    }
    masked.push_back(dim);
    Value start = getValueOrCreateConstantIndexOp(builder, op.getLoc(), offset);
    offset = builder.createOrFold<arith::SubIOp>(op.getLoc(), start,
                                                 local.createOffset(dim));
  }
}

SmallVector<Value>
LocalSlice::createPosition(ImplicitLocOpBuilder &b,
                           ArrayRef<OpFoldResult> origin) const {
  SmallVector<Value> position;
  int64_t loop = 0;
  for (auto [dim, start, stride] : llvm::enumerate(origin, strides)) {
    Value at = getValueOrCreateConstantIndexOp(b, b.getLoc(), start);
    if (!dropped.test(dim))
      at = b.createOrFold<arith::AddIOp>(
          createAffine(b, b.getLoc(), linalg::IndexOp::create(b, loop++),
                       stride),
          at);
    position.push_back(at);
  }
  return position;
}

/// Copies a slicing op, with the sizes of the split dims cut to a block.
template <typename OpT>
static SmallVector<Value> createPlainSlicing(LocalOp &local,
                                             const LocalSlice &slice) {
  auto copy = cast<OpT>(local.clone());
  copy.setStaticSizes(slice.sizes);
  return {copy};
}

namespace {
/// A device reads the elements that it holds and leaves the identity elsewhere,
/// so along a masked dim the result is partial.
struct ExtractSliceExpander
    : RuleExpander<ExtractSliceExpander, tensor::ExtractSliceOp> {
  static OpRule createRule(tensor::ExtractSliceOp op) {
    OpRule rule(op);
    std::optional<Reduction> reduction =
        getMaskingReduction(op.getType().getElementType());
    rule.results[0].reduction = reduction.value_or(Reduction::Sum);
    addSliceFactors(rule, op, op.getSourceType(), &rule.operands[0],
                    rule.results[0],
                    reduction ? FactorKind::Reduced : FactorKind::Whole);
    rule.setMoved(0);
    return rule;
  }

  static SmallVector<Value> createLocal(tensor::ExtractSliceOp op,
                                        LocalOp &local) {
    if (shiftsSplitDim(local))
      return createShifted(local);
    LocalSlice slice(op, local, local.rule.results[0]);
    if (slice.masked.empty())
      return createPlainSlicing<tensor::ExtractSliceOp>(local, slice);

    OpBuilder &builder = local.context.getBuilder();
    Location loc = op.getLoc();
    Type type = op.getType().getElementType();
    Value identity = createScalar(
        builder, loc, getIdentity(local.rule.results[0].reduction, type), type);
    auto readOwn = [&](OpBuilder &nested, ValueRange) {
      ImplicitLocOpBuilder b(loc, nested);
      SmallVector<Value> position = slice.createPosition(b, slice.offsets),
                         isOwn;
      for (unsigned dim : slice.masked) {
        isOwn.push_back(
            createIsBelow(b, loc, position[dim], local.getBlockSize(dim)));
        position[dim] =
            createClamp(b, loc, position[dim], 0, local.getBlockSize(dim) - 1);
      }
      Value element = tensor::ExtractOp::create(b, local.operands[0], position);
      for (Value condition : isOwn)
        element = arith::SelectOp::create(b, condition, element, identity);
      return element;
    };
    Value shape = tensor::EmptyOp::create(builder, loc, local.resultTypes[0],
                                          ValueRange());
    return {createElementwise(builder, loc, shape, type, readOwn)};
  }
};

/// Along a masked dim, a device rewrites a box of its block that is as large as
/// the update, and holds as much of it as the device does.
struct InsertSliceExpander
    : RuleExpander<InsertSliceExpander, tensor::InsertSliceOp> {
  static OpRule createRule(tensor::InsertSliceOp op) {
    OpRule rule(op);
    addSliceFactors(rule, op, op.getType(),
                    {&rule.operands[1], &rule.results[0]}, rule.operands[0],
                    FactorKind::Parallel);
    rule.setMoved({0, 1});
    return rule;
  }

  static SmallVector<Value> createLocal(tensor::InsertSliceOp op,
                                        LocalOp &local) {
    if (shiftsSplitDim(local))
      return createShifted(local);
    LocalSlice slice(op, local, local.rule.operands[0]);
    if (slice.masked.empty())
      return createPlainSlicing<tensor::InsertSliceOp>(local, slice);

    ImplicitLocOpBuilder b(op.getLoc(), local.context.getBuilder());
    Location loc = op.getLoc();
    SmallVector<OpFoldResult> offsets = slice.offsets;
    Shape sizes = slice.sizes, strides = slice.strides;
    for (unsigned dim : slice.masked) {
      int64_t block = local.getBlockSize(dim);
      sizes[dim] = std::min(
          block, (sizes[dim] - 1) * std::exchange(strides[dim], 1) + 1);
      offsets[dim] =
          createClamp(b, loc, cast<Value>(offsets[dim]), 0, block - sizes[dim]);
    }
    auto old = tensor::ExtractSliceOp::create(
        b, local.operands[1], offsets,
        getAsIndexOpFoldResult(b.getContext(), sizes),
        getAsIndexOpFoldResult(b.getContext(), strides));

    auto update = [&](OpBuilder &outer, ValueRange elements) {
      ImplicitLocOpBuilder nested(loc, outer);
      SmallVector<Value> position, isHit;
      for (unsigned dim : llvm::seq(sizes.size())) {
        Value index = linalg::IndexOp::create(nested, dim);
        if (llvm::is_contained(slice.masked, dim)) {
          Value stride =
              arith::ConstantIndexOp::create(nested, slice.strides[dim]);
          index =
              arith::AddIOp::create(nested, index, cast<Value>(offsets[dim]));
          index = arith::SubIOp::create(nested, index,
                                        cast<Value>(slice.offsets[dim]));
          isHit.push_back(createIsBelow(nested, loc, index,
                                        slice.sizes[dim] * slice.strides[dim]));
          isHit.push_back(createIsBelow(
              nested, loc, nested.createOrFold<arith::RemUIOp>(index, stride),
              1));
          index = createClamp(
              nested, loc, nested.createOrFold<arith::DivSIOp>(index, stride),
              0, slice.sizes[dim] - 1);
        }
        if (!slice.dropped.test(dim))
          position.push_back(index);
      }
      Value element =
          tensor::ExtractOp::create(nested, local.operands[0], position);
      for (Value condition : isHit)
        element =
            arith::SelectOp::create(nested, condition, element, elements[0]);
      return element;
    };
    Value box = createElementwise(b, loc, old.getResult(),
                                  op.getType().getElementType(), update);
    return {tensor::InsertSliceOp::create(b, box, local.operands[1], offsets,
                                          old.getMixedSizes(),
                                          old.getMixedStrides())};
  }
};

struct PadExpander : RuleExpander<PadExpander, tensor::PadOp> {
  static OpRule createRule(tensor::PadOp op) {
    OpRule rule(op);
    for (auto [dim, size] : llvm::enumerate(op.getType().getShape())) {
      int64_t inner = op.getSourceType().getDimSize(dim);
      bool isKept = op.getStaticLow()[dim] == 0 &&
                    op.getStaticHigh()[dim] == 0 && inner == size &&
                    op.getBody()->getArgument(dim).use_empty();
      if (!isKept && !isStaticRearrangement(op))
        continue;
      rule.addSharedDim(dim, size);
      if (!isKept)
        rule.factors.back().setHalo(size - inner);
      if (!isKept && inner <= 1)
        rule.operands[0].dims[dim].clear();
    }
    if (Value fill = op.getConstantPaddingValue();
        fill && getMaskingReduction(fill.getType()) == Reduction::Sum &&
        isIdentity(Reduction::Sum, matchSplat(fill), fill.getType()))
      rule.linearSets = {{0}};
    return rule;
  }

  static SmallVector<Value> createLocal(tensor::PadOp, LocalOp &local) {
    return shiftsSplitDim(local) ? createShifted(local)
                                 : local.clone()->getResults();
  }
};

struct ConcatExpander : RuleExpander<ConcatExpander, tensor::ConcatOp> {
  static OpRule createRule(tensor::ConcatOp op) {
    OpRule rule = OpRule::getElementwise(op);
    unsigned dim = op.getDim();
    unsigned factor = rule.addFactor(
        op.getType().getDimSize(dim),
        isStaticRearrangement(op) ? FactorKind::Parallel : FactorKind::Whole);
    std::optional<Roll> roll = Roll::match(op);
    rule.factors[factor].setHalo(roll ? roll->getOwnHalo()
                                      : rule.factors[factor].size);
    rule.results[0].dims[dim] = {factor};
    // There is nothing to split in the inputs of a stack.
    for (auto [input, operand] : llvm::zip_equal(op.getInputs(), rule.operands))
      operand.dims[dim].assign(
          getTensorType(input).getDimSize(dim) > (roll ? 0 : 1), factor);
    rule.setMoved(llvm::to_vector(llvm::seq(op->getNumOperands())));
    return rule;
  }

  static SmallVector<Value> createLocal(tensor::ConcatOp, LocalOp &local) {
    return shiftsSplitDim(local) ? createShifted(local)
                                 : local.clone()->getResults();
  }
};
} // namespace

void dtensor::registerSlicingExpanders(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, tensor::TensorDialect *) {
    tensor::ConcatOp::attachInterface<ConcatExpander>(*context);
    tensor::ExtractSliceOp::attachInterface<ExtractSliceExpander>(*context);
    tensor::InsertSliceOp::attachInterface<InsertSliceExpander>(*context);
    tensor::PadOp::attachInterface<PadExpander>(*context);
  });
}
