//===- RelayoutCost.cpp - What a relayout step sends ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Planner/RelayoutPlanner.h"
#include "dtensor/Planner/WindowPlanner.h"
#include "dtensor/Support/RingModel.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/ErrorHandling.h"

using llvm::ArrayRef;

namespace mlir::dtensor {

/// To plan how the boundaries of blocks move visits each block, and a search
/// prices many steps. Past this many, every device is taken to get a new block.
static constexpr int64_t kMostVisitedBlocks = 1 << 16;

/// A dynamic dim counts as 1, as it scales all plans alike.
static double getNumElements(ArrayRef<int64_t> shape) {
  double count = 1;
  for (int64_t size : shape)
    count *= size < 0 ? 1 : static_cast<double>(size);
  return count;
}

Shape getNestedShape(ArrayRef<int64_t> shape, const Sharding &self,
                     const Sharding &other) {
  Shape nested;
  for (auto [size, own, others] :
       llvm::zip_equal(shape, self.dims, other.dims)) {
    int64_t coarse = getNumShards(own);
    int64_t fine = std::max(coarse, getNumShards(others));
    nested.push_back(size < 0 ? size
                              : getBlockSize(size, fine) * (fine / coarse));
  }
  return nested;
}

bool movesBoundaries(const Sharding &sharding, ArrayRef<int64_t> from,
                     ArrayRef<int64_t> to) {
  for (auto [axes, before, after] : llvm::zip_equal(sharding.dims, from, to))
    if (before != after && !axes.empty())
      return true;
  return false;
}

/// The cost of changing the blocks of `sharding` from `from` to `to`.
static double getReblockCost(ArrayRef<int64_t> shape, const Sharding &sharding,
                             ArrayRef<int64_t> from, ArrayRef<int64_t> to) {
  if (!movesBoundaries(sharding, from, to))
    return 0;
  if (getNumShards(sharding.getSplitAxes()) > kMostVisitedBlocks)
    return getNumElements(to);
  return planWindows(from, sharding,
                     getReblockWindows(shape, sharding, from, to))
      .elementsSent;
}

double getStepCost(RelayoutStep::Kind kind, ArrayRef<int64_t> shape,
                   const Sharding &from, const Sharding &to) {
  Shape operand = getNestedShape(shape, from, to);
  Shape result = getNestedShape(shape, to, from);
  double reblocks =
      getReblockCost(shape, from, from.getLocalShape(shape), operand) +
      getReblockCost(shape, to, result, to.getLocalShape(shape));

  int64_t reduced = getNumShards(from.partial) / getNumShards(to.partial);
  int64_t gathered = 1;
  for (auto [before, after] : llvm::zip_equal(from.dims, to.dims))
    gathered *=
        std::max<int64_t>(1, getNumShards(before) / getNumShards(after));

  switch (kind) {
  case RelayoutStep::Kind::Slice:
  case RelayoutStep::Kind::Unreduce:
    return reblocks;
  case RelayoutStep::Kind::Gather:
  case RelayoutStep::Kind::AllToAll:
    return reblocks + ring::exchange(getNumElements(result), gathered);
  case RelayoutStep::Kind::Permute:
    return getNumElements(operand);
  case RelayoutStep::Kind::Reduce:
    return ring::allReduce(getNumElements(operand), reduced);
  case RelayoutStep::Kind::ReduceScatter:
    return reblocks + ring::exchange(getNumElements(operand), reduced);
  }
  llvm_unreachable("unknown relayout step");
}

} // namespace mlir::dtensor
