//===- NormalRelayout.cpp - Relayouts that are the same problem -----------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "NormalRelayout.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

using namespace mlir::dtensor;
using llvm::ArrayRef;

/// With fewer axes than this, a search is as quick as a normal form.
static constexpr size_t kFewestAxes = 3;

/// The distinct axes of the two ends, in the order in which they appear.
static AxisList collectAxes(const Sharding &from, const Sharding &to) {
  AxisList axes;
  for (const Sharding *end : {&from, &to})
    for (const AxisList &list : llvm::concat<const AxisList>(
             end->dims, ArrayRef<AxisList>(end->partial)))
      for (Axis axis : list)
        if (!llvm::is_contained(axes, axis))
          axes.push_back(axis);
  return axes;
}

static bool shareMeshAxis(ArrayRef<Axis> axes) {
  return llvm::any_of(axes, [&](Axis axis) {
    return llvm::count_if(axes, [&](Axis other) {
             return other.meshAxis == axis.meshAxis;
           }) > 1;
  });
}

/// Replaces each axis of `sharding` by what `getNew` gives for it.
template <typename GetNew>
static void rename(Sharding &sharding, GetNew getNew) {
  for (AxisList &axes : sharding.dims)
    llvm::transform(axes, axes.begin(), getNew);
  llvm::transform(sharding.partial, sharding.partial.begin(), getNew);
  sharding.partial = sortAxes(sharding.partial);
}

std::optional<NormalRelayout> NormalRelayout::get(ArrayRef<int64_t> shape,
                                                  const Sharding &from,
                                                  const Sharding &to) {
  AxisList all = collectAxes(from, to);
  if (all.size() < kFewestAxes || shareMeshAxis(all) ||
      llvm::any_of(shape, [&](int64_t size) {
        return size <= 0 || size % getNumShards(all) != 0;
      }))
    return std::nullopt;

  NormalRelayout normal;
  normal.dims = llvm::to_vector(llvm::seq<unsigned>(shape.size()));
  llvm::sort(normal.dims, [&](unsigned lhs, unsigned rhs) {
    return std::tuple(from.dims[rhs].size(), to.dims[rhs].size(), lhs) <
           std::tuple(from.dims[lhs].size(), to.dims[lhs].size(), rhs);
  });
  for (unsigned dim : normal.dims) {
    normal.from.dims.push_back(from.dims[dim]);
    normal.to.dims.push_back(to.dims[dim]);
  }
  normal.from.partial = from.partial;
  normal.to.partial = to.partial;

  normal.axes = collectAxes(normal.from, normal.to);
  auto getNormalAxis = [&](Axis axis) {
    auto index = static_cast<unsigned>(llvm::find(normal.axes, axis) -
                                       normal.axes.begin());
    return Axis{getNumShards(ArrayRef(normal.axes).drop_front(index + 1)),
                axis.size, index};
  };
  rename(normal.from, getNormalAxis);
  rename(normal.to, getNormalAxis);

  int64_t size = getNumShards(normal.axes);
  normal.shape.assign(shape.size(), size);
  for (int64_t own : shape)
    normal.scale *= static_cast<double>(own) / static_cast<double>(size);
  return normal;
}

RelayoutPlan NormalRelayout::restore(RelayoutPlan plan) const {
  for (RelayoutStep &step : plan.steps) {
    rename(step.result, [&](Axis axis) { return axes[axis.meshAxis]; });
    Sharding given(dims.size());
    for (auto [dim, moved] : llvm::zip_equal(dims, step.result.dims))
      given.dims[dim] = moved;
    given.partial = step.result.partial;
    step.result = std::move(given);
  }
  plan.elementsSent *= scale;
  return plan;
}
