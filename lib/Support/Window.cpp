//===- Window.cpp - The stretch of a dim that each device wants -----------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Support/Window.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir::dtensor;
using llvm::ArrayRef;
using llvm::divideCeilSigned;

Window Window::getBlocks(int64_t size, int64_t numShards, int64_t width) {
  Window window{{}, width, 0, size};
  window.starts.resize_for_overwrite(numShards);
  for (int64_t shard : llvm::seq(numShards))
    window.starts[shard] = shard * width;
  return window;
}

Window Window::embed(int64_t offset, int64_t stride, int64_t size) const {
  Window result{starts, std::max<int64_t>(0, (width - 1) * stride + 1),
                std::max<int64_t>(0, offset + begin * stride),
                std::min(size, offset + (end - 1) * stride + 1)};
  for (int64_t &start : result.starts)
    start = offset + start * stride;
  return result;
}

Window Window::pullBack(int64_t offset, int64_t stride, int64_t size) const {
  auto getFirstFrom = [&](int64_t at) {
    return divideCeilSigned(at - offset, stride);
  };
  Window result{starts, divideCeilSigned(width, stride),
                std::max<int64_t>(0, getFirstFrom(begin)),
                std::min(size, getFirstFrom(end))};
  for (int64_t &start : result.starts)
    start = getFirstFrom(start);
  return result;
}

std::optional<Window> Window::getHull(const Window &other) const {
  int64_t shift = other.starts.front() - starts.front(),
          low = std::min<int64_t>(shift, 0);
  Window hull{{},
              std::max(width, shift + other.width) - low,
              std::min(begin, other.begin),
              std::max(end, other.end),
              isCyclic || other.isCyclic};
  for (auto [own, others] : llvm::zip_equal(starts, other.starts)) {
    if (others - own != shift)
      return std::nullopt;
    hull.starts.push_back(own + low);
  }
  return hull;
}

Windows mlir::dtensor::getBlockWindows(ArrayRef<int64_t> shape,
                                       const Sharding &sharding) {
  Shape block = sharding.getLocalShape(shape);
  return getReblockWindows(shape, sharding, block, block);
}

Windows mlir::dtensor::getReblockWindows(ArrayRef<int64_t> shape,
                                         const Sharding &sharding,
                                         ArrayRef<int64_t> from,
                                         ArrayRef<int64_t> to) {
  Windows windows;
  for (auto [dim, axes] : llvm::enumerate(sharding.dims))
    windows.push_back(Window::getBlocks(shape[dim], getNumShards(axes),
                                        axes.empty() ? from[dim] : to[dim]));
  return windows;
}
