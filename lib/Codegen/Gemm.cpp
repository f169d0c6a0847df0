//===- Gemm.cpp - Contractions as matrix products -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Gemm.h"

#include "dtensor/Utils/Buffers.h"
#include "dtensor/Utils/Reductions.h"

using namespace mlir;
using namespace mlir::dtensor;
using Loop = Gemm::Loop;

/// Below this many multiply-adds, plain loops beat a call.
static constexpr int64_t kMinWork = 512;
/// A matrix this wide keeps BLAS near its full speed.
static constexpr int64_t kEfficientSize = 32;

namespace {
/// The part that a loop plays, as the set of the operands that have it.
enum Role { K = 0b011, M = 0b101, N = 0b110, Batch = 0b111 };
} // namespace

static unsigned getRole(ArrayRef<AffineMap> maps, unsigned loop) {
  unsigned role = 0;
  for (auto [operand, map] : llvm::enumerate(maps))
    role |= map.isFunctionOfDim(loop) << operand;
  return role;
}

bool Gemm::isCandidate(linalg::GenericOp op) {
  if (!op.hasPureBufferSemantics() || !isSumOfProducts(op) ||
      op.getBody()->getOperations().size() != 3 || op.hasDynamicShape())
    return false;
  Type type = getElementTypeOrSelf(op.getOutputs()[0]);
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  for (auto [operand, map] : llvm::zip_equal(op->getOperands(), maps)) {
    auto buffer = dyn_cast<MemRefType>(operand.getType());
    if (!buffer || buffer.getElementType() != type || !buffer.isStrided() ||
        !map.isProjectedPermutation())
      return false;
  }

  // BLAS counts in 32 bits.
  std::array<double, Batch + 1> sizes;
  sizes.fill(1);
  for (auto [loop, size] : llvm::enumerate(op.getStaticLoopRanges()))
    sizes[getRole(maps, loop)] *= static_cast<double>(size);
  bool hasLonelyLoop =
      sizes[0b001] != 1 || sizes[0b010] != 1 || sizes[0b100] != 1;
  return (type.isF32() || type.isF64()) && !hasLonelyLoop &&
         sizes[M] * sizes[N] > 1 && sizes[K] > 1 &&
         sizes[M] * sizes[N] * sizes[K] >= kMinWork &&
         *llvm::max_element(sizes) <= std::numeric_limits<int32_t>::max();
}

linalg::FillOp Gemm::findZeroFill(linalg::GenericOp op) {
  Operation *previous = op->getPrevNode();
  while (previous && isMemoryEffectFree(previous))
    previous = previous->getPrevNode();
  auto fill = dyn_cast_if_present<linalg::FillOp>(previous);
  if (!fill || fill.getOutputs()[0] != op.getOutputs()[0] ||
      !matchPattern(fill.getInputs()[0], m_AnyZeroFloat()))
    return {};
  return fill;
}

AffineMap Gemm::getPackedMap(linalg::GenericOp op, Operand operand) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  SmallVector<unsigned> order;
  for (Role role : {Batch, M, K, N}) {
    if (!(role >> operand & 1))
      continue;
    // Follow the other operand that has these loops, which may stay in place.
    for (AffineExpr expr : maps[role == K ? A : C].getResults())
      if (unsigned loop = cast<AffineDimExpr>(expr).getPosition();
          getRole(maps, loop) == role)
        order.push_back(loop);
  }
  return AffineMap::getMultiDimMapWithTargets(op.getNumLoops(), order,
                                              op.getContext());
}

/// Joins the loops that every buffer walks one inside the other.
static void mergeLoops(SmallVectorImpl<Loop> &loops) {
  llvm::sort(loops, [](const Loop &a, const Loop &b) {
    return a.strides > b.strides;
  });
  SmallVector<Loop> merged;
  for (const Loop &inner : loops) {
    auto nests = [&](int64_t outerStride, int64_t innerStride) {
      return outerStride == innerStride * inner.size;
    };
    if (!merged.empty() &&
        llvm::equal(merged.back().strides, inner.strides, nests))
      merged.back() = {merged.back().size * inner.size, inner.strides};
    else
      merged.push_back(inner);
  }
  loops = std::move(merged);
}

/// Whether `operand`, walked by two loops, is a row-major or column-major
/// matrix.
static bool isMatrix(const Loop &rows, const Loop &columns, unsigned operand) {
  auto isMajor = [&](const Loop &major, const Loop &minor) {
    int64_t stride = major.strides[operand];
    return (minor.size == 1 || minor.strides[operand] == 1) &&
           (major.size == 1 || (stride >= minor.size &&
                                stride <= std::numeric_limits<int32_t>::max()));
  };
  return isMajor(rows, columns) || isMajor(columns, rows);
}

std::optional<Gemm> Gemm::match(linalg::GenericOp op) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  auto loops = llvm::map_to_vector(op.getStaticLoopRanges(),
                                   [](int64_t size) { return Loop{size}; });
  for (auto [operand, map] : llvm::enumerate(maps)) {
    auto strides =
        getBufferType(op->getOperand(operand)).getStridesAndOffset().first;
    for (auto [dim, stride] : llvm::enumerate(strides)) {
      if (stride <= 0)
        return std::nullopt;
      loops[map.getDimPosition(dim)].strides[operand] = stride;
    }
  }

  Gemm gemm;
  for (auto [role, chosen] : {std::pair(Batch, static_cast<Loop *>(nullptr)),
                              {M, &gemm.m},
                              {N, &gemm.n},
                              {K, &gemm.k}}) {
    SmallVector<Loop> group;
    int64_t total = 1;
    for (auto [index, loop] : llvm::enumerate(loops)) {
      if (loop.size == 1 || getRole(maps, index) != role)
        continue;
      group.push_back(loop);
      total *= loop.size;
    }
    mergeLoops(group);
    if (chosen && !group.empty()) {
      Loop *best = llvm::max_element(group, [](const Loop &a, const Loop &b) {
        return std::pair(llvm::is_contained(a.strides, 1), a.size) <
               std::pair(llvm::is_contained(b.strides, 1), b.size);
      });
      if (best->size < std::min(total, kEfficientSize))
        return std::nullopt;
      *chosen = *best;
      group.erase(best);
    }
    gemm.outer.append(group);
  }
  if (!isMatrix(gemm.m, gemm.k, A) || !isMatrix(gemm.k, gemm.n, B) ||
      !isMatrix(gemm.m, gemm.n, C))
    return std::nullopt;
  return gemm;
}
