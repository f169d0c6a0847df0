//===- DeviceGroups.cpp - A partition of a mesh ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Dialect/DTensor/DeviceGroups.h"

using namespace mlir;
using namespace mlir::dtensor;

/// The only axes that could span `group`, which ascends from position 0.
static std::optional<AxisList> guessAxes(MeshAttr mesh,
                                         ArrayRef<int64_t> group) {
  AxisList axes, meshAxes = mesh.getAllAxes();
  for (size_t step = 1; step < group.size(); step *= axes.back().size) {
    int64_t stride = group[step];
    Axis whole = *llvm::find_if(
        meshAxes, [&](Axis axis) { return axis.stride <= stride; });
    Axis axis{stride, 1, whole.meshAxis};
    while (axis.getOuterStride() < whole.getOuterStride() &&
           step * axis.size < group.size() &&
           group[step * axis.size] == axis.getOuterStride())
      ++axis.size;
    if (stride % whole.stride != 0 || !isIndependent(axis, axes) ||
        whole.getOuterStride() % axis.getOuterStride() != 0)
      return std::nullopt;
    axes.push_back(axis);
  }
  return sortAxes(axes);
}

/// The index in `table` of the group of each position.
static SmallVector<size_t> getGroupIndices(const GroupTable &table) {
  SmallVector<size_t> indices(table.size() * table.front().size());
  for (auto [index, group] : llvm::enumerate(table))
    for (int64_t position : group)
      indices[position] = index;
  return indices;
}

/// Whether `key` gives one value for all the members of each group.
template <typename KeyFn>
static bool isConstantInGroups(const GroupTable &table, KeyFn key) {
  return llvm::all_of(table, [&](ArrayRef<int64_t> group) {
    return llvm::all_equal(llvm::map_to_vector(group, key));
  });
}

DeviceGroups::DeviceGroups(MeshAttr mesh, ArrayRef<Axis> axes)
    : mesh(mesh), axes(sortAxes(axes)) {}

DeviceGroups::DeviceGroups(MeshAttr mesh, GroupTable groups) : mesh(mesh) {
  for (auto &group : groups)
    llvm::sort(group);
  llvm::sort(groups);
  std::optional<AxisList> guess = guessAxes(mesh, groups.front());
  if (guess && getGroups(*guess, mesh.getNumDevices()) == groups)
    axes = std::move(*guess);
  else
    table = std::move(groups);
}

int64_t DeviceGroups::getGroupSize() const {
  return table.empty() ? getNumShards(axes) : table.front().size();
}

std::optional<AxisList> DeviceGroups::getAxes() const {
  return table.empty() ? std::optional(axes) : std::nullopt;
}

GroupTable DeviceGroups::getTable() const {
  return table.empty() ? getGroups(axes, mesh.getNumDevices()) : table;
}

bool DeviceGroups::agreeAlong(ArrayRef<Axis> along) const {
  if (table.empty())
    return areIndependent(axes, along);
  return isConstantInGroups(
      table, [&](int64_t position) { return getCoordinate(along, position); });
}

bool DeviceGroups::contain(const DeviceGroups &other) const {
  if (mesh != other.mesh)
    return false;
  if (table.empty() && other.table.empty())
    return subtractAxes(axes, other.axes).has_value();
  SmallVector<size_t> indices = getGroupIndices(getTable());
  return isConstantInGroups(
      other.getTable(), [&](int64_t position) { return indices[position]; });
}

std::optional<DeviceGroups>
DeviceGroups::join(const DeviceGroups &other) const {
  if (mesh != other.mesh)
    return std::nullopt;
  if (table.empty() && other.table.empty()) {
    if (!areIndependent(axes, other.axes))
      return std::nullopt;
    return DeviceGroups(
        mesh, llvm::to_vector(llvm::concat<const Axis>(axes, other.axes)));
  }

  // A group of `other` ends up with the groups of all its members. Those unions
  // must count no device twice, and must be equal wherever they meet.
  GroupTable own = getTable(), joined;
  SmallVector<size_t> indices = getGroupIndices(own);
  for (ArrayRef<int64_t> group : other.getTable()) {
    SmallVector<int64_t> &members = joined.emplace_back();
    for (int64_t position : group)
      members.append(own[indices[position]]);
    llvm::sort(members);
    if (llvm::adjacent_find(members) != members.end())
      return std::nullopt;
  }
  llvm::sort(joined);
  joined.erase(llvm::unique(joined), joined.end());
  if (joined.size() * joined.front().size() != indices.size())
    return std::nullopt;
  return DeviceGroups(mesh, std::move(joined));
}
