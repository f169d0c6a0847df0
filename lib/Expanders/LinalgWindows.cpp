//===- LinalgWindows.cpp - Convolutions, windows and reversals ------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "LinalgWindows.h"
#include "Windows.h"
#include "dtensor/Utils/Indices.h"
#include "dtensor/Utils/Tensors.h"

using namespace mlir;
using namespace mlir::dtensor;

std::optional<unsigned> dtensor::findSlidingLoop(linalg::LinalgOp op,
                                                 AffineExpr index) {
  SmallVector<int64_t> trips = op.getStaticLoopRanges();
  if (!LinearIndex::isLinear(index) || op.hasDynamicShape() ||
      llvm::is_contained(trips, 0))
    return std::nullopt;

  std::optional<unsigned> best;
  int64_t furthest = 0;
  LinearIndex linear(index, trips.size());
  for (auto [loop, step, count] : llvm::enumerate(linear.steps, trips)) {
    if (int64_t reach = std::abs(step) * (count - 1); reach > furthest) {
      furthest = reach;
      best = loop;
    }
  }
  return best;
}

int64_t dtensor::getHalo(linalg::LinalgOp op, AffineExpr index, unsigned loop) {
  SmallVector<int64_t> trips = op.getStaticLoopRanges();
  LinearIndex linear(index, trips.size());
  int64_t step = linear.steps[loop];
  if (step < 0)
    return trips[loop];
  trips[loop] = 1;
  return linear.getRange(trips).second / step;
}

SmallVector<AffineMap> dtensor::readWindows(linalg::LinalgOp op,
                                            LocalOp &local) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  if (llvm::none_of(local.rule.factors,
                    std::mem_fn(&OpRule::Factor::isWindowed)))
    return maps;
  SmallVector<int64_t> trips = op.getStaticLoopRanges(), localTrips;
  for (unsigned loop : llvm::seq(trips.size()))
    localTrips.push_back(local.getBlockSize(loop));

  for (OpOperand *input : op.getDpsInputOperands()) {
    unsigned number = input->getOperandNumber();
    const OpRule::Tensor &tensor = local.rule.operands[number];
    Sharding sharding = local.rule.getSharding(tensor, local.split);
    SmallVector<AffineExpr> indices(maps[number].getResults());
    Windows windows;
    for (auto [dim, index] : llvm::enumerate(indices)) {
      if (sharding.dims[dim].empty() || isa<AffineDimExpr>(index))
        continue;
      if (windows.empty())
        windows =
            getBlockWindows(getTensorType(input->get()).getShape(), sharding);
      unsigned loop = tensor.dims[dim].front();
      LinearIndex linear(index, trips.size());
      auto [least, greatest] = linear.getRange(localTrips);
      Window &window = windows[dim];
      for (auto [shard, start] : llvm::enumerate(window.starts))
        start = least + static_cast<int64_t>(shard) * localTrips[loop] *
                            linear.steps[loop];
      window.width = greatest - least + 1;
      std::tie(window.begin, window.end) = linear.getRange(trips);
      ++window.end;
      index = index - least;
    }
    if (windows.empty())
      continue;
    maps[number] = AffineMap::get(trips.size(), 0, indices, op.getContext());
    local.operands[number] =
        WindowReader(local.context, op, sharding).read(input->get(), windows);
  }
  return maps;
}
