//===- DeviceGroups.h - A partition of a mesh -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_DIALECT_DTENSOR_DEVICEGROUPS_H
#define DTENSOR_DIALECT_DTENSOR_DEVICEGROUPS_H

#include "dtensor/Dialect/DTensor/DTensorAttrs.h"

namespace mlir::dtensor {

/// The devices of a mesh, divided into groups of equal size. Groups are sets:
/// two values are equal if they group the same devices, however they were
/// written.
class DeviceGroups {
public:
  /// The groups of devices that differ only along `axes`.
  DeviceGroups(MeshAttr mesh, ArrayRef<Axis> axes);
  /// `table` lists every position of the mesh once.
  DeviceGroups(MeshAttr mesh, GroupTable table);

  MeshAttr getMesh() const { return mesh; }
  int64_t getGroupSize() const;

  /// The axes that span each group, unless the groups follow no axes.
  std::optional<AxisList> getAxes() const;

  /// The positions in each group, ascending.
  GroupTable getTable() const;

  /// Whether the members of each group share their coordinate along `along`.
  bool agreeAlong(ArrayRef<Axis> along) const;

  /// Whether each group of `other` lies within one of these.
  bool contain(const DeviceGroups &other) const;

  /// If reducing over these groups and then over `other` counts every member of
  /// a larger group exactly once, those larger groups.
  std::optional<DeviceGroups> join(const DeviceGroups &other) const;

  bool operator==(const DeviceGroups &other) const {
    return mesh == other.mesh && axes == other.axes && table == other.table;
  }
  bool operator!=(const DeviceGroups &other) const { return !(*this == other); }

private:
  MeshAttr mesh;
  AxisList axes;
  /// Empty if `axes` describes the groups.
  GroupTable table;
};

} // namespace mlir::dtensor

#endif // DTENSOR_DIALECT_DTENSOR_DEVICEGROUPS_H
