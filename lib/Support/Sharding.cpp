//===- Sharding.cpp - How a tensor lies on a mesh -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Support/Sharding.h"

#include "llvm/ADT/STLExtras.h"

using namespace mlir::dtensor;

AxisList Sharding::getSplitAxes() const {
  AxisList axes;
  for (const AxisList &dim : dims)
    appendAxes(axes, dim);
  return axes;
}

bool Sharding::isFree(Axis axis) const {
  return isIndependent(axis, partial) &&
         llvm::all_of(dims, [&](const AxisList &dim) {
           return isIndependent(axis, dim);
         });
}

Shape Sharding::getLocalShape(llvm::ArrayRef<int64_t> globalShape) const {
  Shape shape;
  for (auto [size, axes] : llvm::zip_equal(globalShape, dims))
    shape.push_back(getBlockSize(size, getNumShards(axes)));
  return shape;
}

llvm::hash_code Sharding::hash() const {
  llvm::hash_code code = llvm::hash_combine_range(partial);
  for (const AxisList &dim : dims)
    code = llvm::hash_combine(code, llvm::hash_combine_range(dim));
  return code;
}
