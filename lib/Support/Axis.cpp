//===- Axis.cpp - Mesh axes as plain data ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Support/Axis.h"

#include "llvm/ADT/STLExtras.h"

using llvm::ArrayRef;

namespace mlir::dtensor {

void appendAxes(AxisList &list, ArrayRef<Axis> axes) {
  for (Axis axis : axes) {
    if (axis.size == 1)
      continue;
    if (!list.empty() && list.back().meshAxis == axis.meshAxis &&
        list.back().stride == axis.getOuterStride()) {
      list.back().stride = axis.stride;
      list.back().size *= axis.size;
    } else {
      list.push_back(axis);
    }
  }
}

int64_t getNumShards(ArrayRef<Axis> axes) {
  int64_t count = 1;
  for (Axis axis : axes)
    count *= axis.size;
  return count;
}

bool isIndependent(Axis axis, ArrayRef<Axis> others) {
  return llvm::all_of(others, [&](Axis other) {
    return other.stride % axis.getOuterStride() == 0 ||
           axis.stride % other.getOuterStride() == 0;
  });
}

bool areIndependent(ArrayRef<Axis> lhs, ArrayRef<Axis> rhs) {
  return llvm::all_of(lhs, [&](Axis axis) { return isIndependent(axis, rhs); });
}

std::optional<AxisList> stripPrefix(ArrayRef<Axis> list,
                                    ArrayRef<Axis> prefix) {
  AxisList rest(list);
  for (Axis axis : prefix) {
    if (rest.empty() || rest.front().size % axis.size != 0 ||
        rest.front().getMajor(axis.size) != axis)
      return std::nullopt;
    rest.front() = rest.front().getMinor(axis.size);
    if (rest.front().size == 1)
      rest.erase(rest.begin());
  }
  return rest;
}

AxisList sortAxes(ArrayRef<Axis> axes) {
  AxisList sorted(axes), result;
  llvm::sort(sorted, [](Axis a, Axis b) { return a.stride > b.stride; });
  appendAxes(result, sorted);
  return result;
}

AxisList refineAxes(ArrayRef<Axis> axes, ArrayRef<Axis> cutters) {
  llvm::SmallVector<int64_t> cuts;
  for (Axis cutter : cutters)
    for (int64_t cut : {cutter.stride, cutter.getOuterStride()})
      if (llvm::any_of(axes, [&](Axis axis) {
            return axis.stride < cut && cut < axis.getOuterStride();
          }))
        cuts.push_back(cut);
  if (cuts.empty())
    return AxisList(axes);
  llvm::sort(cuts, std::greater<>());

  AxisList result;
  for (Axis axis : axes) {
    for (int64_t cut : cuts) {
      int64_t outer = axis.getOuterStride();
      if (cut <= axis.stride || cut >= outer || cut % axis.stride != 0 ||
          outer % cut != 0)
        continue;
      result.push_back(axis.getMajor(outer / cut));
      axis = axis.getMinor(outer / cut);
    }
    result.push_back(axis);
  }
  return result;
}

std::optional<AxisList> subtractAxes(ArrayRef<Axis> axes,
                                     ArrayRef<Axis> subset) {
  AxisList rest = refineAxes(axes, subset);
  for (Axis axis : refineAxes(subset, axes)) {
    auto *found = llvm::find(rest, axis);
    if (found == rest.end())
      return std::nullopt;
    rest.erase(found);
  }
  return sortAxes(rest);
}

int64_t getCoordinate(ArrayRef<Axis> axes, int64_t position) {
  int64_t coordinate = 0;
  for (Axis axis : axes)
    coordinate = coordinate * axis.size + position / axis.stride % axis.size;
  return coordinate;
}

int64_t withCoordinate(ArrayRef<Axis> axes, int64_t position,
                       int64_t coordinate) {
  for (Axis axis : llvm::reverse(axes)) {
    int64_t digit = position / axis.stride % axis.size;
    position += (coordinate % axis.size - digit) * axis.stride;
    coordinate /= axis.size;
  }
  return position;
}

GroupTable getGroups(ArrayRef<Axis> axes, int64_t numDevices) {
  GroupTable groups;
  int64_t size = getNumShards(axes);
  for (int64_t first = 0; first < numDevices; ++first) {
    if (getCoordinate(axes, first) != 0)
      continue;
    auto &group = groups.emplace_back();
    for (int64_t member = 0; member < size; ++member)
      group.push_back(withCoordinate(axes, first, member));
  }
  return groups;
}

} // namespace mlir::dtensor
