//===- Axis.h - Mesh axes as plain data -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_SUPPORT_AXIS_H
#define DTENSOR_SUPPORT_AXIS_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/SmallVector.h"

#include <cstdint>
#include <optional>

namespace mlir::dtensor {

/// A mesh axis, or a part of one, seen as a digit of a device's position: the
/// device at `position` has the coordinate `position / stride % size`.
struct Axis {
  int64_t stride;
  int64_t size;
  /// The mesh axis that this is a part of.
  unsigned meshAxis;

  /// The stride of the next more significant digit.
  int64_t getOuterStride() const { return stride * size; }

  /// The `parts` most significant values of this digit, and what remains.
  Axis getMajor(int64_t parts) const {
    return {stride * (size / parts), parts, meshAxis};
  }
  Axis getMinor(int64_t parts) const {
    return {stride, size / parts, meshAxis};
  }

  bool operator==(const Axis &other) const {
    return stride == other.stride && size == other.size;
  }
  bool operator!=(const Axis &other) const { return !(*this == other); }

  // NOLINTNEXTLINE(readability-identifier-naming): found by llvm::hash_combine.
  friend llvm::hash_code hash_value(const Axis &axis) {
    return llvm::hash_combine(axis.stride, axis.size);
  }
};

/// Axes, major first. A list is *canonical* if it has no axis of size 1 and no
/// two neighbours that are consecutive parts of one mesh axis. The functions
/// below return canonical lists.
using AxisList = llvm::SmallVector<Axis, 1>;

/// Sets of mesh positions that communicate with each other.
using GroupTable = llvm::SmallVector<llvm::SmallVector<int64_t>>;

/// Appends to `list`, keeping it canonical.
void appendAxes(AxisList &list, llvm::ArrayRef<Axis> axes);

/// The number of distinct coordinates along `axes`.
int64_t getNumShards(llvm::ArrayRef<Axis> axes);

/// Whether the coordinate along `axis` says nothing about those along `others`.
bool isIndependent(Axis axis, llvm::ArrayRef<Axis> others);
bool areIndependent(llvm::ArrayRef<Axis> lhs, llvm::ArrayRef<Axis> rhs);

/// What follows `prefix` in `list`, if `list` starts with it.
std::optional<AxisList> stripPrefix(llvm::ArrayRef<Axis> list,
                                    llvm::ArrayRef<Axis> prefix);

/// `axes` in the one order that all lists with the same members share.
AxisList sortAxes(llvm::ArrayRef<Axis> axes);

/// Cuts each of `axes` wherever one of `cutters` starts or ends inside it, and
/// the cut divides it. The result is not canonical.
AxisList refineAxes(llvm::ArrayRef<Axis> axes, llvm::ArrayRef<Axis> cutters);

/// The set `axes` without its subset `subset`, if it is one.
std::optional<AxisList> subtractAxes(llvm::ArrayRef<Axis> axes,
                                     llvm::ArrayRef<Axis> subset);

/// The coordinate along `axes` of the device at `position`.
int64_t getCoordinate(llvm::ArrayRef<Axis> axes, int64_t position);

/// The position of the device that has `coordinate` along `axes`, and agrees
/// with `position` along all other axes.
int64_t withCoordinate(llvm::ArrayRef<Axis> axes, int64_t position,
                       int64_t coordinate);

/// The groups of positions that differ only along `axes`. Member `i` of a group
/// has the coordinate `i`.
GroupTable getGroups(llvm::ArrayRef<Axis> axes, int64_t numDevices);

} // namespace mlir::dtensor

#endif // DTENSOR_SUPPORT_AXIS_H
