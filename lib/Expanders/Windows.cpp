//===- Windows.cpp - Reading across block boundaries ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Windows.h"
#include "dtensor/Planner/WindowPlanner.h"
#include "dtensor/Utils/Indices.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::dtensor;

/// The longest chain of ops that is read through.
static constexpr unsigned kMaxDepth = 48;

/// The most users of a tensor among which rolls are looked for.
static constexpr unsigned kMaxSiblings = 64;

bool dtensor::isStaticRearrangement(Operation *op) {
  return TypeSwitch<Operation *, bool>(op)
             .Case<tensor::ExtractSliceOp, tensor::InsertSliceOp>(
                 [](auto slice) {
                   return slice.getOffsets().empty() &&
                          slice.getStrides().empty() &&
                          llvm::all_of(
                              slice.getStaticStrides(),
                              [](int64_t stride) { return stride > 0; }) &&
                          slice.getSourceType().getRank() ==
                              slice.getType().getRank();
                 })
             .Case([](tensor::PadOp pad) {
               return pad->getNumOperands() == 1 &&
                      pad.getConstantPaddingValue();
             })
             .Default(isa<tensor::ConcatOp>(op)) &&
         hasStaticTensors(op);
}

static Value skipPins(Value value) {
  while (auto pin = value.getDefiningOp<LayoutOp>())
    value = pin.getInput();
  return value;
}

/// The only user of the result of `op` that is no pin, if there is one.
static Operation *getOnlyUser(Operation *op) {
  do
    op = op->hasOneUse() ? *op->user_begin() : nullptr;
  while (isa_and_present<LayoutOp>(op));
  return op;
}

std::optional<Roll> Roll::match(Operation *op) {
  auto concat = dyn_cast_if_present<tensor::ConcatOp>(op);
  if (!concat || op->getNumOperands() != 2)
    return std::nullopt;
  auto tail =
      skipPins(op->getOperand(0)).getDefiningOp<tensor::ExtractSliceOp>();
  auto head =
      skipPins(op->getOperand(1)).getDefiningOp<tensor::ExtractSliceOp>();
  auto isPlain = [&](tensor::ExtractSliceOp slice) {
    return slice && isStaticRearrangement(slice) && slice.hasUnitStride() &&
           slice.getSourceType() == concat.getType();
  };
  if (!isPlain(tail) || !isPlain(head) || tail.getSource() != head.getSource())
    return std::nullopt;
  unsigned dim = concat.getDim();
  int64_t size = concat.getType().getDimSize(dim),
          start = tail.getStaticOffsets()[dim];
  if (head.getStaticOffsets()[dim] != 0 ||
      head.getStaticSizes()[dim] != start ||
      concat.getType().getNumElements() == 0)
    return std::nullopt;
  return Roll{tail.getSource(), dim, 2 * start <= size ? start : start - size};
}

bool Roll::hasPiece(Operation *op) {
  return isa<tensor::ExtractSliceOp>(op) && match(getOnlyUser(op));
}

int64_t Roll::getOwnHalo() const {
  int64_t halo = std::abs(shift);
  for (auto [count, user] :
       llvm::zip(llvm::seq(kMaxSiblings), source.getUsers()))
    if (std::optional<Roll> other = match(getOnlyUser(user));
        other && other->dim == dim && (other->shift < 0) == (shift < 0) &&
        std::abs(other->shift) < std::abs(shift))
      halo = std::min(halo, std::abs(shift - other->shift));
  return halo;
}

/// Whether each element of the result of `op` comes from that element of its
/// operands alone, and junk there does no harm.
static bool isPointwise(Operation *op) {
  if (op->getNumResults() != 1 || !hasStaticTensors(op) ||
      !isMemoryEffectFree(op))
    return false;
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured)
    return op->hasTrait<OpTrait::Elementwise>();
  auto isPlain = [](Operation &nested) {
    return !isa<linalg::IndexOp>(nested) && nested.getNumRegions() == 0 &&
           llvm::none_of(nested.getOperandTypes(), llvm::IsaPred<ShapedType>);
  };
  SmallVector<AffineMap> maps = structured.getIndexingMapsArray();
  return maps.back().isIdentity() &&
         llvm::all_of(*structured.getBlock(), isPlain) &&
         llvm::all_of(maps, [](AffineMap map) {
           return map.isIdentity() || map.getNumResults() == 0;
         });
}

/// Whether a pointwise op takes elements from `use`.
static bool isReadPointwise(OpOperand &use) {
  auto structured = dyn_cast<linalg::LinalgOp>(use.getOwner());
  return getRank(use.get().getType()) != 0 &&
         (!structured || structured.payloadUsesValueFromOperand(&use));
}

SmallVector<WindowReader::Overlay> WindowReader::getOverlays(Operation *op) {
  size_t rank = getRank(op->getResult(0).getType());
  Shape ones(rank, 1), offsets(rank, 0);
  if (auto insert = dyn_cast<tensor::InsertSliceOp>(op))
    return {{insert.getSource(), Shape(insert.getStaticOffsets()),
             Shape(insert.getStaticStrides())}};
  if (auto pad = dyn_cast<tensor::PadOp>(op))
    return {{pad.getSource(), Shape(pad.getStaticLow()), ones}};
  SmallVector<Overlay> overlays;
  if (auto concat = dyn_cast<tensor::ConcatOp>(op)) {
    for (Value input : concat.getInputs()) {
      overlays.push_back({input, offsets, ones});
      offsets[concat.getDim()] +=
          getTensorType(input).getDimSize(concat.getDim());
    }
  }
  return overlays;
}

/// The overlays come first.
SmallVector<WindowReader::Need> WindowReader::getNeeds(Operation *op,
                                                       const Windows &windows) {
  SmallVector<Need> needs;
  auto add = [&](const Overlay &overlay, auto relate) {
    Need &need = needs.emplace_back(Need{overlay.value, {}});
    for (auto [window, offset, stride, size] :
         llvm::zip_equal(windows, overlay.offsets, overlay.strides,
                         getTensorType(overlay.value).getShape()))
      need.windows.push_back((window.*relate)(offset, stride, size));
  };
  for (const Overlay &overlay : getOverlays(op))
    add(overlay, &Window::pullBack);
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
    add({slice.getSource(), Shape(slice.getStaticOffsets()),
         Shape(slice.getStaticStrides())},
        &Window::embed);
  else if (auto insert = dyn_cast<tensor::InsertSliceOp>(op))
    needs.push_back({insert.getDest(), windows});
  else if (needs.empty())
    for (OpOperand &use :
         llvm::make_filter_range(op->getOpOperands(), isReadPointwise))
      needs.push_back({use.get(), windows});
  return needs;
}

//===----------------------------------------------------------------------===//
// Choosing
//===----------------------------------------------------------------------===//

Windows WindowReader::getBlocks(Value global) const {
  return getBlockWindows(getTensorType(global).getShape(), layout);
}

static bool hasSamePlace(const Windows &lhs, const Windows &rhs) {
  return llvm::equal(lhs, rhs, std::mem_fn(&Window::hasSamePlace));
}

/// A dim that every device already holds whole stays so, and needs no exchange.
Layout WindowReader::getHeldLayout(Value global) {
  Layout held = layout,
         now = context.getLayout(global).value_or(Layout(layout.dims.size()));
  for (auto [axes, present] : llvm::zip_equal(held.dims, now.dims))
    if (present.empty() && areIndependent(axes, now.getSplitAxes()) &&
        areIndependent(axes, now.partial))
      axes.clear();
  return held;
}

/// The op that makes `global`, if it can be built anew for a window without
/// repeating work or changing a layout.
Operation *WindowReader::findProducer(Value global, unsigned depth) {
  bool hasOneUse = global.hasOneUse();
  while (auto pin = global.getDefiningOp<LayoutOp>()) {
    global = pin.getInput();
    hasOneUse &= global.hasOneUse();
  }
  Operation *op = global.getDefiningOp();
  if (!op || depth >= kMaxDepth)
    return nullptr;
  bool isView = isa<tensor::ExtractSliceOp, tensor::PadOp>(op);
  if (!(isView || isa<tensor::InsertSliceOp>(op) ? isStaticRearrangement(op)
                                                 : isPointwise(op)))
    return nullptr;
  if (!isView && (!hasOneUse || op->getBlock() != user->getBlock()))
    return nullptr;
  auto isAtHand = [&](const Need &need) {
    return context.getLocalCost(need.value, getHeldLayout(need.value)) == 0;
  };
  return llvm::all_of(getNeeds(op, getBlocks(global)), isAtHand) ? op : nullptr;
}

double WindowReader::getDirectCost(Value global, const Windows &windows) {
  Layout held = getHeldLayout(global);
  return planWindows(held.getLocalShape(getTensorType(global).getShape()), held,
                     windows)
             .elementsSent *
         static_cast<double>(getElementBytes(global.getType()));
}

/// The bytes sent for `windows` when everything that can be is read through.
double WindowReader::getCost(Value global, const Windows &windows,
                             unsigned depth) {
  Operation *op = findProducer(global, depth);
  if (!op)
    return getDirectCost(global, windows);
  double cost = 0;
  for (const Need &need : getNeeds(op, windows))
    cost += getCost(need.value, need.windows, depth + 1);
  return cost;
}

Value WindowReader::read(Value global, const Windows &windows, unsigned depth) {
  Windows blocks = getBlocks(global);
  if (hasSamePlace(windows, blocks))
    return context.getLocal(global, layout);
  if (Attribute splat = matchSplat(global)) {
    auto sizes =
        llvm::map_to_vector(windows, [&](const Window &window) -> OpFoldResult {
          return builder.getIndexAttr(window.width);
        });
    Value scalar = createScalar(builder, user->getLoc(), splat,
                                getElementTypeOrSelf(global));
    return createFilled(builder, user->getLoc(), sizes, scalar);
  }
  if (Operation *op = findProducer(global, depth))
    if (getCost(global, windows, depth) <=
        getDirectCost(global, windows) + getCost(global, blocks, depth))
      return build(op, windows, depth);
  Layout held = getHeldLayout(global);
  return context.getWindows(context.getLocal(global, held), held, layout,
                            windows);
}

//===----------------------------------------------------------------------===//
// Building
//===----------------------------------------------------------------------===//

Value WindowReader::createStart(unsigned dim, const Window &window) {
  Value coordinate = builder.createOrFold<CoordinateOp>(
      user->getLoc(), context.getMesh(), ArrayRef(layout.dims[dim]));
  return createLookup(builder, user->getLoc(), window.starts, coordinate);
}

/// Lays `piece`, which is `need` of an overlay, over `base`, which is
/// `windows`.
Value WindowReader::createOverlay(Value base, const Windows &windows,
                                  const Overlay &overlay, const Need &need,
                                  Value piece) {
  Location loc = user->getLoc();
  SmallVector<Value> starts, pieceStarts;
  for (unsigned dim : llvm::seq(windows.size())) {
    starts.push_back(createAffine(builder, loc, createStart(dim, windows[dim]),
                                  1, -overlay.offsets[dim]));
    pieceStarts.push_back(createStart(dim, need.windows[dim]));
  }
  bool isStrided =
      llvm::any_of(overlay.strides, [](int64_t stride) { return stride != 1; });

  auto choose = [&](OpBuilder &nested, ValueRange elements) -> Value {
    ImplicitLocOpBuilder b(loc, nested);
    Value isInside = arith::ConstantIntOp::create(b, 1, /*width=*/1);
    auto require = [&](Value index, int64_t bound) {
      isInside = b.createOrFold<arith::AndIOp>(
          createIsBelow(b, loc, index, bound), isInside);
    };
    SmallVector<Value> position;
    for (auto [dim, stride, size] : llvm::enumerate(
             overlay.strides, getTensorType(overlay.value).getShape())) {
      Value index = b.createOrFold<arith::AddIOp>(
          linalg::IndexOp::create(b, dim), starts[dim]);
      if (windows[dim].begin < overlay.offsets[dim] ||
          windows[dim].end > overlay.offsets[dim] + size * stride)
        require(index, size * stride);
      if (!isStrided)
        continue;
      Value step = arith::ConstantIndexOp::create(b, stride);
      require(b.createOrFold<arith::RemUIOp>(index, step), 1);
      index = b.createOrFold<arith::SubIOp>(
          b.createOrFold<arith::DivSIOp>(index, step), pieceStarts[dim]);
      position.push_back(
          createClamp(b, loc, index, 0, need.windows[dim].width - 1));
    }
    Value own =
        isStrided ? tensor::ExtractOp::create(b, piece, position) : elements[1];
    return b.createOrFold<arith::SelectOp>(isInside, own, elements[0]);
  };
  SmallVector<Value> inputs{base};
  if (!isStrided)
    inputs.push_back(piece);
  return createElementwise(builder, loc, inputs, getElementTypeOrSelf(base),
                           choose);
}

Value WindowReader::build(Operation *op, const Windows &windows,
                          unsigned depth) {
  Location loc = op->getLoc();
  SmallVector<Need> needs = getNeeds(op, windows);
  auto readNeed = [&](const Need &need) {
    return read(need.value, need.windows, depth + 1);
  };
  auto widths = llvm::map_to_vector(
      windows, [](const Window &window) { return window.width; });
  auto sizes = getAsIndexOpFoldResult(op->getContext(), widths);
  auto createEmpty = [&](Value like) -> Value {
    return tensor::EmptyOp::create(builder, loc, sizes,
                                   getElementTypeOrSelf(like));
  };

  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
    return builder.createOrFold<tensor::ExtractSliceOp>(
        loc, readNeed(needs.front()),
        SmallVector<OpFoldResult>(sizes.size(), builder.getIndexAttr(0)), sizes,
        slice.getMixedStrides());

  SmallVector<Overlay> overlays = getOverlays(op);
  if (overlays.empty()) {
    SmallVector<Value> operands;
    for (OpOperand &use : op->getOpOperands())
      operands.push_back(isReadPointwise(use) ? readNeed({use.get(), windows})
                         : getRank(use.get().getType()) != 0
                             ? createEmpty(use.get())
                             : context.getReplicated(use.get()));
    return context
        .cloneLocal(op, operands, getTensorType(op->getResult(0)).clone(widths))
        ->getResult(0);
  }

  Value result;
  if (auto pad = dyn_cast<tensor::PadOp>(op)) {
    Value fill = pad.getConstantPaddingValue();
    fill = fill.getParentBlock() == pad.getBody()
               ? builder.clone(*fill.getDefiningOp())->getResult(0)
               : context.getReplicated(fill);
    result = createFilled(builder, loc, sizes, fill);
  } else if (isa<tensor::InsertSliceOp>(op)) {
    result = readNeed(needs.back());
  }
  for (auto [overlay, need] : llvm::zip(overlays, needs))
    if (llvm::all_of(need.windows, [](const Window &window) {
          return window.begin < window.end;
        }))
      result =
          result ? createOverlay(result, windows, overlay, need, readNeed(need))
                 : readNeed(need);
  return result ? result : createEmpty(op->getResult(0));
}

/// A roll of even blocks is one window of its source, which wraps round. Null
/// for any other op.
Value WindowReader::buildRoll() {
  std::optional<Roll> roll = Roll::match(user);
  if (!roll)
    return {};
  Windows windows = getBlocks(roll->source);
  Window &window = windows[roll->dim];
  Layout held = getHeldLayout(roll->source);
  if (held.dims[roll->dim].empty() ||
      context.getLocalCost(roll->source, held) != 0 ||
      window.end % getNumShards(held.dims[roll->dim]) != 0)
    return {};
  window.isCyclic = true;
  for (int64_t &start : window.starts)
    start += roll->shift;
  return context.getWindows(context.getLocal(roll->source, held), held, layout,
                            windows);
}

Value WindowReader::buildBlock() {
  if (Value rolled = buildRoll())
    return rolled;
  return build(user, getBlocks(user->getResult(0)), 0);
}
