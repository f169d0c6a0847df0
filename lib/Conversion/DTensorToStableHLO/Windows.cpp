//===- Windows.cpp - Sliding windows as StableHLO -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Structured.h"
#include "dtensor/Utils/Indices.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::dtensor;
using namespace mlir::dtensor::hlo;

void SlidingDim::fit(Padding &padding, size_t dim, int64_t extent) const {
  padding.low[dim] -= start;
  int64_t spare = extent - start - (numPositions - 1) * stride -
                  (windowSize - 1) * dilation - 1;
  if (spare >= stride)
    padding.high[dim] -= spare;
}

std::optional<SlidingDim> hlo::matchSlidingDim(linalg::LinalgOp op,
                                               AffineExpr index) {
  if (!LinearIndex::isLinear(index))
    return std::nullopt;
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  AffineMap resultMap = op.getIndexingMapsArray().back();
  LinearIndex linear(index, extents.size());
  std::optional<unsigned> position, offset;
  for (auto [loop, step] : llvm::enumerate(linear.steps)) {
    if (step == 0)
      continue;
    std::optional<unsigned> &role =
        resultMap.isFunctionOfDim(loop) ? position : offset;
    if (role || step < 0)
      return std::nullopt;
    role = loop;
  }
  if (!position)
    return std::nullopt;
  return SlidingDim{*position,
                    offset,
                    linear.constant,
                    linear.steps[*position],
                    offset ? linear.steps[*offset] : 1,
                    extents[*position],
                    offset ? extents[*offset] : 1};
}

std::optional<SmallVector<SlidingDim>> hlo::matchWindow(linalg::LinalgOp op,
                                                        OpOperand *input) {
  SmallVector<SlidingDim> dims;
  LoopList positions, offsets;
  for (AffineExpr index : op.getMatchingIndexingMap(input).getResults()) {
    std::optional<SlidingDim> dim = matchSlidingDim(op, index);
    if (!dim)
      return std::nullopt;
    dims.push_back(*dim);
    positions.push_back(dim->position);
    if (dim->offset)
      offsets.push_back(*dim->offset);
  }
  // StableHLO walks a window in the order of the dims.
  if (!llvm::is_sorted(offsets))
    return std::nullopt;
  positions.append(offsets);
  llvm::sort(positions);
  if (!llvm::equal(positions, llvm::seq(op.getNumLoops())))
    return std::nullopt;
  return dims;
}

static Shape collect(ArrayRef<SlidingDim> dims, int64_t SlidingDim::*field) {
  return llvm::map_to_vector<4>(
      dims, [&](const SlidingDim &dim) { return dim.*field; });
}

static NamedAttrList getWindowAttrs(HloBuilder &b, ArrayRef<SlidingDim> dims,
                                    const Padding &padding) {
  NamedAttrList attrs;
  attrs.append("window_dimensions",
               b.getDenseI64ArrayAttr(collect(dims, &SlidingDim::windowSize)));
  attrs.append("window_strides",
               b.getDenseI64ArrayAttr(collect(dims, &SlidingDim::stride)));
  attrs.append("padding", b.getPaddingAttr(padding.low, padding.high));
  return attrs;
}

Operation *hlo::createReduceWindow(HloBuilder &b, ArrayRef<SlidingDim> dims,
                                   ValueRange inputs, ValueRange inits) {
  // The op pads with its inits. Only one input need agree with itself on how.
  auto [first, padding] = peelPadding(
      inputs[0], inputs.size() == 1 ? matchConstant(inits[0]) : nullptr);
  for (auto [index, dim, extent] : llvm::enumerate(dims, getShape(inputs[0])))
    dim.fit(padding, index, extent);
  NamedAttrList attrs = getWindowAttrs(b, dims, padding);
  attrs.append("window_dilations",
               b.getDenseI64ArrayAttr(collect(dims, &SlidingDim::dilation)));
  attrs.append("base_dilations",
               b.getDenseI64ArrayAttr(llvm::map_to_vector(
                   padding.interior, [](int64_t gap) { return gap + 1; })));

  SmallVector<Value> operands{first};
  llvm::append_range(operands, inputs.drop_front());
  llvm::append_range(operands, inits);
  Shape shape = collect(dims, &SlidingDim::numPositions);
  auto types = llvm::map_to_vector(inputs, [&](Value input) -> Type {
    return getTensorType(input).clone(shape);
  });
  return b.createOp("reduce_window", types, operands, attrs, /*numRegions=*/1);
}

//===----------------------------------------------------------------------===//
// select_and_scatter
//===----------------------------------------------------------------------===//
//
// The gradient of a max-pool is imported as two windows, which can be split
// like any others. In the first, each window selects one of its offsets. In the
// second, each element collects from the windows that selected it. If no halo
// came between them, they are put together again.

static constexpr int64_t kNoOffset = -1;

/// Whether `op` reads two tensors through one window, and then the numbers of
/// the window's elements. Returns that window.
static std::optional<SmallVector<SlidingDim>>
matchNumberedWindow(linalg::LinalgOp op) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  if (op.getNumDpsInputs() != 3 || maps[0] != maps[1] ||
      op.hasIndexSemantics() || !isSelfContained(op->getRegion(0)))
    return std::nullopt;
  auto dims = matchWindow(op, op.getDpsInputOperand(0));
  if (!dims || !getElementTypeOrSelf(op->getOperand(2)).isInteger(32))
    return std::nullopt;

  SmallVector<AffineExpr> positions, offsets;
  for (const SlidingDim &dim : *dims) {
    if (dim.start != 0 || dim.dilation != 1)
      return std::nullopt;
    positions.push_back(getAffineDimExpr(dim.position, op.getContext()));
    if (dim.offset)
      offsets.push_back(getAffineDimExpr(*dim.offset, op.getContext()));
  }
  Value numbers = op->getOperand(2);
  if (isa_and_present<tensor::ExpandShapeOp, tensor::ReshapeOp>(
          numbers.getDefiningOp()))
    numbers = numbers.getDefiningOp()->getOperand(0);
  if (!llvm::equal(maps[2].getResults(), offsets) ||
      !llvm::equal(maps.back().getResults(), positions) ||
      getRank(numbers.getType()) != 1 || !matchIota(numbers))
    return std::nullopt;
  return dims;
}

/// Finds `prefersBest` in the body of the first window:
///
///   %keeps = (%bestOffset != -1) & prefersBest(%best, %candidate)
///   %takes = %isReal > %keeps
///   yield %takes ? %candidate : %best, %takes ? %offset : %bestOffset
static Value matchSelection(linalg::LinalgOp op) {
  using namespace matchers;
  Block *body = op.getBlock();
  Value isReal = body->getArgument(1), offset = body->getArgument(2),
        bestOffset = body->getArgument(4), takes, hasBest, prefersBest;
  APInt none;
  if (!isReal.hasOneUse() || !offset.hasOneUse() || !bestOffset.hasNUses(2) ||
      !matchPattern(body->getTerminator()->getOperand(0),
                    m_Op<arith::SelectOp>(m_Any(&takes),
                                          m_Val(body->getArgument(0)),
                                          m_Val(body->getArgument(3)))) ||
      !matchPattern(body->getTerminator()->getOperand(1),
                    m_Op<arith::SelectOp>(m_Val(takes), m_Val(offset),
                                          m_Val(bestOffset))) ||
      !matchPattern(takes, m_Op<arith::CmpIOp>(
                               m_Val(isReal),
                               m_Op<arith::AndIOp>(m_Any(&hasBest),
                                                   m_Any(&prefersBest)))) ||
      !matchPattern(hasBest, m_Op<arith::CmpIOp>(m_Val(bestOffset),
                                                 m_ConstantInt(&none))))
    return {};
  auto getPredicate = [](Value value) {
    return value.getDefiningOp<arith::CmpIOp>().getPredicate();
  };
  bool isExact = getPredicate(takes) == arith::CmpIPredicate::ugt &&
                 getPredicate(hasBest) == arith::CmpIPredicate::ne &&
                 hasBest.hasOneUse() && none.getSExtValue() == kNoOffset &&
                 matchSplat(op.getDpsInits()[1]) ==
                     IntegerAttr::get(bestOffset.getType(), none);
  return isExact ? prefersBest : Value();
}

/// Finds `combined` in the body of the second window, whose offsets run
/// backward:
///
///   yield %selected == LAST - %offset ? combined(%total, %update) : %total
static Value matchCollection(linalg::LinalgOp op) {
  using namespace matchers;
  Block *body = op.getBlock();
  Value selected = body->getArgument(1), offset = body->getArgument(2),
        isSelected, combined;
  APInt last;
  bool isExact =
      selected.hasOneUse() && offset.hasOneUse() &&
      matchPattern(body->getTerminator()->getOperand(0),
                   m_Op<arith::SelectOp>(m_Any(&isSelected), m_Any(&combined),
                                         m_Val(body->getArgument(3)))) &&
      matchPattern(isSelected,
                   m_Op<arith::CmpIOp>(m_Val(selected),
                                       m_Op<arith::SubIOp>(m_ConstantInt(&last),
                                                           m_Val(offset)))) &&
      isSelected.hasOneUse() &&
      isSelected.getDefiningOp<arith::CmpIOp>().getPredicate() ==
          arith::CmpIPredicate::eq &&
      last == getTensorType(op->getOperand(2)).getNumElements() - 1;
  return isExact ? combined : Value();
}

/// The op whose second result `spread` is padded from.
static linalg::LinalgOp findSelection(Value spread) {
  while (isa_and_present<tensor::ExtractSliceOp, tensor::InsertSliceOp,
                         tensor::PadOp>(spread.getDefiningOp()))
    spread = spread.getDefiningOp()->getOperand(0);
  auto op = spread.getDefiningOp<linalg::LinalgOp>();
  return op && op->getNumResults() == 2 && spread == op->getResult(1) ? op
                                                                      : nullptr;
}

Value hlo::convertSelectAndScatter(Converter &converter,
                                   linalg::LinalgOp collection) {
  auto covering = matchNumberedWindow(collection);
  if (!covering || collection->getNumResults() != 1)
    return {};
  linalg::LinalgOp selection = findSelection(collection->getOperand(1));
  auto dims = selection ? matchNumberedWindow(selection) : std::nullopt;
  if (!dims || dims->size() != covering->size())
    return {};
  Value prefersBest = matchSelection(selection),
        combined = matchCollection(collection);
  Attribute initial = matchSplat(collection.getDpsInits()[0]);
  if (!prefersBest || !combined || !initial)
    return {};

  // The padding of the op is that of the flags that mark its real elements.
  HloBuilder &b = converter.getBuilder();
  auto peel = [&](Value padded, Attribute fill) {
    return peelPadding(converter.lookUp(padded), fill);
  };
  auto [flags, padding] = peel(selection->getOperand(1), b.getBoolAttr(false));
  auto [source, spread] = peel(collection->getOperand(0), initial);
  auto [selected, selectedSpread] =
      peel(collection->getOperand(1), b.getI32IntegerAttr(kNoOffset));
  RankedTensorType type = convertType(collection->getResult(0).getType());
  if (matchConstant(flags) != b.getBoolAttr(true) ||
      getShape(flags) != type.getShape() ||
      getElementTypeOrSelf(selection->getOperand(0)) != type.getElementType() ||
      selected != converter.lookUp(selection->getResult(1)) ||
      getShape(source) != getShape(selected) ||
      spread.low != selectedSpread.low ||
      spread.interior != selectedSpread.interior)
    return {};
  SmallVector<Span> real;
  Value padded = converter.lookUp(selection->getOperand(0));
  for (auto [index, dim, cover] : llvm::enumerate(*dims, *covering)) {
    real.push_back({type.getDimSize(index), 1, padding.low[index]});
    dim.fit(padding, index, getShape(padded)[index]);
    if (cover.stride != 1 || cover.windowSize != dim.windowSize ||
        padding.interior[index] != 0 || padding.low[index] < 0 ||
        padding.high[index] < 0 ||
        spread.low[index] != dim.windowSize - 1 - padding.low[index] ||
        (dim.numPositions > 1 && spread.interior[index] != dim.stride - 1))
      return {};
  }

  Type scalar = convertType(type.getElementType());
  Value operand = b.createSlice(padded, real);
  Operation *op = b.createOp(
      "select_and_scatter", type,
      {operand, source, b.createConstant(initial, convertType(scalar))},
      getWindowAttrs(b, *dims, padding), /*numRegions=*/2);
  auto addRegion = [&](unsigned number, linalg::LinalgOp window, Value result) {
    b.addBody(op->getRegion(number), {scalar, scalar},
              [&](ValueRange pair) -> SmallVector<Value> {
                Vectorizer vectorizer(converter, {});
                vectorizer.bind(window.getBlock()->getArgument(3), {pair[0]});
                vectorizer.bind(window.getBlock()->getArgument(0), {pair[1]});
                return {vectorizer.get(result).tensor};
              });
  };
  addRegion(0, selection, prefersBest);
  addRegion(1, collection, combined);
  return op->getResult(0);
}
