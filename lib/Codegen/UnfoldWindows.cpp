//===- UnfoldWindows.cpp - Convolutions as matrix products ----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Codegen/Passes.h"
#include "dtensor/Utils/Buffers.h"
#include "dtensor/Utils/Reductions.h"

#include "mlir/Dialect/Linalg/Utils/Utils.h"

namespace mlir::dtensor {
#define GEN_PASS_DEF_UNFOLDWINDOWS
#include "dtensor/Codegen/Passes.h.inc"
} // namespace mlir::dtensor

using namespace mlir;
using namespace mlir::dtensor;

/// Copying an element pays only if it is then used this often.
static constexpr int64_t kMinReuse = 8;
/// A tile of patches should stay in the cache, yet be long enough for BLAS.
static constexpr int64_t kTileElements = 1 << 17, kMinTileLength = 256;
/// A tile may grow by this factor to divide its loop.
static constexpr int64_t kMaxTileGrowth = 2;

/// Whether each result of `map` is a sum of positive multiples of loops.
static bool isWindowMap(AffineMap map) {
  return llvm::all_of(map.getResults(), [](AffineExpr result) {
    bool fits = !isa<AffineConstantExpr>(result);
    result.walk([&](AffineExpr expr) {
      auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
      if (!binary)
        return;
      auto number = dyn_cast<AffineConstantExpr>(binary.getRHS());
      fits &= expr.getKind() == AffineExprKind::Add
                  ? !number
                  : expr.getKind() == AffineExprKind::Mul && number &&
                        number.getValue() > 0;
    });
    return fits;
  });
}

/// The input of a float contraction that is read through windows, if exactly
/// one is.
static OpOperand *findWindowed(linalg::GenericOp op) {
  if (!op.hasPureBufferSemantics() || !isSumOfProducts(op) ||
      op.getBody()->getOperations().size() != 3 || op.hasDynamicShape() ||
      llvm::is_contained(op.getStaticLoopRanges(), 0))
    return nullptr;
  OpOperand *found = nullptr;
  for (OpOperand &operand : op->getOpOperands()) {
    auto type = dyn_cast<MemRefType>(operand.get().getType());
    if (!type || !type.isStrided() ||
        !isa<Float32Type, Float64Type>(type.getElementType()))
      return nullptr;
    AffineMap map = op.getMatchingIndexingMap(&operand);
    if (map.isProjectedPermutation())
      continue;
    if (found || op.isDpsInit(&operand) || !isWindowMap(map))
      return nullptr;
    found = &operand;
  }
  return found;
}

namespace {
/// The loops of the windowed input, laid out as a batch of matrices of patches.
struct Patches {
  SmallVector<unsigned> batch, rows, columns;
};
} // namespace

static std::optional<Patches> planPatches(linalg::GenericOp op,
                                          OpOperand &windowed) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  AffineMap own = maps[windowed.getOperandNumber()],
            other = maps[1 - windowed.getOperandNumber()], result = maps[2];
  SmallVector<int64_t> sizes = op.getStaticLoopRanges();
  int64_t reuse = 1;
  for (auto [loop, size] : llvm::enumerate(sizes)) {
    if (!other.isFunctionOfDim(loop) && !result.isFunctionOfDim(loop))
      return std::nullopt;
    reuse *= own.isFunctionOfDim(loop) ? 1 : size;
  }
  if (reuse < kMinReuse)
    return std::nullopt;

  // Each list follows the other operand that has its loops, which can then stay
  // in place.
  auto select = [&](AffineMap map, AffineMap third, bool isInThird) {
    SmallVector<unsigned> loops;
    for (unsigned dim : llvm::seq(map.getNumResults()))
      if (unsigned loop = map.getDimPosition(dim);
          own.isFunctionOfDim(loop) && third.isFunctionOfDim(loop) == isInThird)
        loops.push_back(loop);
    return loops;
  };
  Patches patches{select(result, other, true), select(result, other, false),
                  select(other, result, false)};
  // Rows are contiguous where the input is.
  auto walksMinorDim = [&](ArrayRef<unsigned> loops) {
    return !loops.empty() &&
           own.getResults().back().isFunctionOfDim(loops.back());
  };
  if (walksMinorDim(patches.rows))
    std::swap(patches.rows, patches.columns);
  return patches;
}

/// The sizes of the loops within a tile, which spans the shorter side of the
/// matrix. At most one does not divide its loop.
static SmallVector<int64_t> chooseTile(linalg::GenericOp op,
                                       const Patches &patches) {
  SmallVector<int64_t> sizes = op.getStaticLoopRanges();
  auto getLength = [&](ArrayRef<unsigned> loops) {
    return llvm::product_of(
        llvm::map_range(loops, [&](unsigned loop) { return sizes[loop]; }));
  };
  ArrayRef<unsigned> shorter = patches.columns, longer = patches.rows;
  if (getLength(shorter) > getLength(longer))
    std::swap(shorter, longer);
  int64_t wanted = std::max(kMinTileLength, kTileElements / getLength(shorter));
  for (ArrayRef<unsigned> loops : {longer, ArrayRef(patches.batch)}) {
    for (unsigned loop : llvm::reverse(loops)) {
      int64_t least = std::min(wanted, sizes[loop]), tile = least;
      while (sizes[loop] % tile != 0 && tile < kMaxTileGrowth * least)
        ++tile;
      sizes[loop] = sizes[loop] % tile == 0 ? tile : least;
      wanted = llvm::divideCeilSigned(wanted, sizes[loop]);
    }
  }
  return sizes;
}

/// The parts of the operands that a tile touches. A step of 0 is a whole loop,
/// and has no start.
static SmallVector<Value> createTiles(OpBuilder &builder, linalg::GenericOp op,
                                      ArrayRef<OpFoldResult> starts,
                                      ArrayRef<int64_t> steps) {
  return linalg::makeTiledShapes(
      builder, op.getLoc(), op, op->getOperands(), starts,
      getAsIndexOpFoldResult(op.getContext(), steps),
      getAsIndexOpFoldResult(op.getContext(), op.getStaticLoopRanges()),
      /*omitPartialTileCheck=*/true);
}

/// Makes a copy of `op` that runs only `size` trips of `loop`, from `start`.
static linalg::GenericOp cloneForRange(linalg::GenericOp op, unsigned loop,
                                       int64_t start, int64_t size) {
  OpBuilder builder(op);
  SmallVector<int64_t> steps(op.getNumLoops(), 0);
  steps[loop] = size;
  return clone(builder, op, TypeRange(),
               createTiles(builder, op, {builder.getIndexAttr(start)}, steps));
}

/// Copies the patches of operand `number` into a matrix, a tile at a time.
static void unfold(linalg::GenericOp op, unsigned number,
                   const Patches &patches) {
  SmallVector<int64_t> sizes = op.getStaticLoopRanges(),
                       tile = chooseTile(op, patches);
  for (auto [loop, size, step] : llvm::enumerate(sizes, tile)) {
    if (int64_t rest = size % step) {
      unfold(cloneForRange(op, loop, 0, size - rest), number, patches);
      unfold(cloneForRange(op, loop, size - rest, rest), number, patches);
      return op.erase();
    }
  }

  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto index = [&](int64_t value) {
    return arith::ConstantIndexOp::create(b, value);
  };
  SmallVector<OpFoldResult> starts;
  SmallVector<int64_t> steps;
  for (auto [size, step] : llvm::zip_equal(sizes, tile)) {
    steps.push_back(step == size ? 0 : step);
    if (step == size)
      continue;
    Value begin = index(0), end = index(size);
    auto loop = scf::ForOp::create(b, begin, end, index(step));
    b.setInsertionPointToStart(loop.getBody());
    starts.push_back(loop.getInductionVar());
  }
  SmallVector<Value> operands = createTiles(b, op, starts, steps);

  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  AffineMap unfolded = AffineMap::getMultiDimMapWithTargets(
      op.getNumLoops(),
      llvm::to_vector(llvm::concat<const unsigned>(patches.batch, patches.rows,
                                                   patches.columns)),
      op.getContext());
  Value matrix = memref::AllocOp::create(
      b, MemRefType::get(unfolded.compose(tile),
                         getElementTypeOrSelf(operands[number])));
  createMappedCopy(
      b, op.getLoc(), operands[number],
      maps[number].compose(inverseAndBroadcastProjectedPermutation(unfolded)),
      matrix, b.getMultiDimIdentityMap(unfolded.getNumResults()));

  operands[number] = matrix;
  maps[number] = unfolded;
  op->moveBefore(b.getInsertionBlock(), b.getInsertionPoint());
  op->setOperands(operands);
  op.setIndexingMapsAttr(b.getAffineMapArrayAttr(maps));
}

namespace {
struct UnfoldWindowsPass : dtensor::impl::UnfoldWindowsBase<UnfoldWindowsPass> {
  void runOnOperation() override {
    getOperation().walk([](linalg::GenericOp op) {
      if (OpOperand *windowed = findWindowed(op))
        if (std::optional<Patches> patches = planPatches(op, *windowed))
          unfold(op, windowed->getOperandNumber(), *patches);
    });
  }
};
} // namespace
