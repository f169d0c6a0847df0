//===- Levers.cpp - The fastest way to fit a memory limit -----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Levers.h"
#include "ChunkRegion.h"
#include "dtensor/Dialect/DTensor/Functions.h"

#include <cmath>

using namespace mlir;
using namespace mlir::dtensor;

/// The prices of memory that the solver is given. Each is stated as the share
/// of a step's time that all of the memory is worth.
static constexpr double kSolverShares[] = {1.0 / 32, 1.0 / 4, 2, 32};
/// The range in which the price of recomputing is bisected, and how often.
static constexpr double kLeastShare = 1.0 / 1024, kMostShare = 64;
static constexpr unsigned kNumBisections = 6;
/// The counts of chunks of other dims, for when the first is not enough.
static constexpr int64_t kOtherCounts[] = {4, 32};
/// The most chunks of the first dim.
static constexpr int64_t kMaxCount = 4096;
/// Recomputing that slows a plan by less than this factor is left as it is.
static constexpr double kLeastLoss = 1.02;

bool LeverSearch::consider(const std::shared_ptr<Plan> &plan) {
  bool fits = plan->memory.peakBytes <= limit;
  if (!smallest || plan->memory.peakBytes < smallest->memory.peakBytes)
    smallest = plan;
  if (fits && (!fastest || plan->roughSeconds < fastest->roughSeconds))
    fastest = plan;
  return fits;
}

LogicalResult LeverSearch::attempt(ArrayRef<int64_t> chunks,
                                   double memoryPrice) {
  std::shared_ptr<Plan> base =
      finish({search.solves, std::nullopt, memoryPrice, /*regatheredShare=*/0,
              /*batches=*/false, SmallVector<int64_t, 2>(chunks)});
  if (!base)
    return failure();
  bool hasFailed = false, fitsAsItIs = consider(base);
  auto fits = [&](double share, bool batches) {
    double price = share * base->roughSeconds /
                   static_cast<double>(std::max<int64_t>(limit, 1));
    std::shared_ptr<Plan> plan = recompute(base, price, batches);
    hasFailed |= !plan;
    return plan && consider(plan);
  };
  // Not to keep a cheap value saves its traffic, and so may even save time.
  if (fitsAsItIs) {
    fits(0, /*batches=*/true);
    fits(kLeastShare, /*batches=*/true);
  } else if (fits(kMostShare, /*batches=*/false) ||
             fits(std::sqrt(kLeastShare * kMostShare), /*batches=*/false)) {
    double low = kLeastShare, high = kMostShare;
    for (unsigned step = 0; step < kNumBisections; ++step) {
      double share = std::sqrt(low * high);
      (fits(share, /*batches=*/false) ? high : low) = share;
    }
    fits(high, /*batches=*/true);
  }
  return failure(hasFailed);
}

/// The counts in which the best region of `functions` can be cut, ascending,
/// and the position of the largest that leaves every device a part of each
/// chunk.
static std::pair<SmallVector<int64_t>, size_t>
findCounts(ArrayRef<func::FuncOp> functions, bool reordersFloatSums) {
  func::FuncOp function = functions.front();
  std::optional<ChunkRegion> region;
  if (functions.size() == 1)
    region = ChunkRegion::findBest(function, 1, reordersFloatSums);
  int64_t extent = region ? region->extent : 1, numDevices = 1;
  for (MeshAttr mesh : getNamedMeshes(function).keys())
    numDevices = mesh.getNumDevices();
  SmallVector<int64_t> counts{1};
  size_t start = 0;
  for (int64_t count = 2; count <= std::min(extent, kMaxCount); ++count) {
    if (extent % count != 0)
      continue;
    if (extent / count % numDevices == 0)
      start = counts.size();
    counts.push_back(count);
  }
  return {counts, start};
}

LogicalResult LeverSearch::run(ArrayRef<func::FuncOp> functions,
                               const Plan &plain, const Machine &machine) {
  auto [counts, start] = findCounts(functions, search.reordersFloatSums);
  // More chunks than would fit with no other lever are of no use.
  auto excess = static_cast<double>(plain.memory.peakBytes) /
                static_cast<double>(std::max<int64_t>(limit, 1));
  while (start > 0 && static_cast<double>(counts[start - 1]) >= 2 * excess)
    --start;

  // With no machine the solver counts bytes, and a share is then a price
  // itself.
  double unit = search.machine.empty()
                    ? 1
                    : plain.roughSeconds * machine.getBestBandwidth() /
                          static_cast<double>(std::max<int64_t>(limit, 1));
  bool hasFailed = false;
  // Until a plan fits, to hold less is progress.
  auto improves = [&](ArrayRef<int64_t> chunks, double price) {
    std::shared_ptr<Plan> before = fastest ? fastest : smallest;
    hasFailed = hasFailed || failed(attempt(chunks, price));
    return !hasFailed && before != (fastest ? fastest : smallest);
  };

  double price = 0;
  for (double share : kSolverShares) {
    if (improves(counts[start], share * unit))
      price = share * unit;
    else if (fastest || share > 1)
      break;
    // A dearer price could at best save the time that recomputing takes.
    if (!search.solves ||
        (fastest &&
         (!fastest->base ||
          fastest->roughSeconds < kLeastLoss * fastest->base->roughSeconds)))
      break;
  }
  size_t best = start;
  while (best > 0 && fastest && improves(counts[best - 1], price))
    --best;
  if (best == start)
    while (best + 1 < counts.size() && improves(counts[best + 1], price))
      ++best;
  // Where a region is small, any count of chunks can be worse than none.
  if ((best > 1 || !fastest) && start != 0 && improves(counts[0], price))
    best = 0;
  for (int64_t other : kOtherCounts) {
    if (!fastest && best == 0)
      improves(other, price);
    else if (!fastest)
      improves({counts[best], other}, price);
  }
  return failure(hasFailed);
}
