//===- Sharding.h - How a tensor lies on a mesh ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_SUPPORT_SHARDING_H
#define DTENSOR_SUPPORT_SHARDING_H

#include "dtensor/Support/Axis.h"

namespace mlir::dtensor {

using Shape = llvm::SmallVector<int64_t, 4>;

/// The size of each block when `size` elements are cut into `numShards`. A
/// negative size stands for a dynamic one, which is never cut.
inline int64_t getBlockSize(int64_t size, int64_t numShards) {
  return size < 0 ? size : size / numShards + (size % numShards != 0);
}

/// The axes that split each dim of a tensor, and those along which devices hold
/// unreduced parts of it. All the axes are independent of each other.
struct Sharding {
  llvm::SmallVector<AxisList, 4> dims;
  /// In the order of `sortAxes`.
  AxisList partial;

  Sharding() = default;
  /// A tensor that every device holds whole.
  explicit Sharding(size_t rank) : dims(rank) {}

  /// The axes of `dims`, in order.
  AxisList getSplitAxes() const;

  /// Whether `axis` is independent of every axis in use.
  bool isFree(Axis axis) const;

  /// The shape of one device's block, padding included.
  Shape getLocalShape(llvm::ArrayRef<int64_t> globalShape) const;

  bool operator==(const Sharding &other) const {
    return dims == other.dims && partial == other.partial;
  }
  bool operator!=(const Sharding &other) const { return !(*this == other); }

  llvm::hash_code hash() const;
};

} // namespace mlir::dtensor

#endif // DTENSOR_SUPPORT_SHARDING_H
