//===- WindowPlanner.h - Halos and moved boundaries -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_PLANNER_WINDOWPLANNER_H
#define DTENSOR_PLANNER_WINDOWPLANNER_H

#include "dtensor/Support/Sharding.h"

namespace mlir::dtensor {

/// The stretch of one dim that each device wants, which may overhang the ends
/// of the dim. A halo, a shift, a reversal and a change of block size are all
/// such.
struct Window {
  /// Blocks of `width` side by side, of a dim of `size`.
  static Window getBlocks(int64_t size, int64_t numShards, int64_t width);

  /// The window on another dim, of `size`, whose element `offset + stride * i`
  /// is element `i` of this one.
  Window embed(int64_t offset, int64_t stride, int64_t size) const;
  /// The inverse: the window on a dim that is so embedded in this one.
  Window pullBack(int64_t offset, int64_t stride, int64_t size) const;

  /// The smallest window that holds both, if each lies at one place in it on
  /// all devices.
  std::optional<Window> getHull(const Window &other) const;

  bool hasSamePlace(const Window &other) const {
    return width == other.width && starts == other.starts;
  }

  /// For each coordinate along the axes of the dim.
  llvm::SmallVector<int64_t, 1> starts;
  int64_t width;
  /// Only the elements from `begin` up to `end` matter. The rest may be junk.
  int64_t begin, end;
};

/// A window for each dim.
using Windows = llvm::SmallVector<Window, 2>;

/// The windows that are the blocks of a tensor of `shape`.
Windows getBlockWindows(llvm::ArrayRef<int64_t> shape,
                        const Sharding &sharding);

/// Builds the windows one dim at a time, so that corners travel with the later
/// dims' edges.
struct WindowPlan {
  /// Every device cuts a piece from what it holds, may pass it on, and lays
  /// what it then has in its window. Whatever lands on an element that matters
  /// is that element.
  struct Round {
    int64_t width;
    /// Sender and receiver coordinates; none if each keeps its own piece.
    llvm::SmallVector<std::pair<int64_t, int64_t>, 0> pairs;
    /// For each coordinate. A place may lie outside the window.
    llvm::SmallVector<int64_t, 0> cuts, places;
  };
  struct Step {
    unsigned dim;
    llvm::SmallVector<Round, 0> rounds;
  };

  llvm::SmallVector<Step, 0> steps;
  double elementsSent = 0;
};

/// Devices hold blocks of `blockShape`. A dim is either split as its window is,
/// or, where `held` has no axes, whole. A dim of dynamic size is left as it is.
WindowPlan planWindows(llvm::ArrayRef<int64_t> blockShape, const Sharding &held,
                       llvm::ArrayRef<Window> windows);

/// The windows that turn blocks of a tensor of `shape` into blocks of `to`.
Windows getReblockWindows(llvm::ArrayRef<int64_t> shape,
                          const Sharding &sharding,
                          llvm::ArrayRef<int64_t> from,
                          llvm::ArrayRef<int64_t> to);

} // namespace mlir::dtensor

#endif // DTENSOR_PLANNER_WINDOWPLANNER_H
