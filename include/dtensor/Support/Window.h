//===- Window.h - The stretch of a dim that each device wants -------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_SUPPORT_WINDOW_H
#define DTENSOR_SUPPORT_WINDOW_H

#include "dtensor/Support/Sharding.h"

#include <optional>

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
  /// Whether the dim, which the devices must divide evenly, starts again after
  /// its end, as for a roll. All the elements then matter.
  bool isCyclic = false;
};

/// A window for each dim.
using Windows = llvm::SmallVector<Window, 2>;

/// The windows that are the blocks of a tensor of `shape`.
Windows getBlockWindows(llvm::ArrayRef<int64_t> shape,
                        const Sharding &sharding);

/// The windows that turn blocks of a tensor of `shape` into blocks of `to`.
Windows getReblockWindows(llvm::ArrayRef<int64_t> shape,
                          const Sharding &sharding,
                          llvm::ArrayRef<int64_t> from,
                          llvm::ArrayRef<int64_t> to);

} // namespace mlir::dtensor

#endif // DTENSOR_SUPPORT_WINDOW_H
