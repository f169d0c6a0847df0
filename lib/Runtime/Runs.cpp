//===- Runs.cpp - Where a block lies in its array -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Runs.h"

#include <algorithm>

using namespace dtensor_runtime;

Runs::Runs(const TensorSpec &spec, const Shape &offset)
    : size(getSize(spec.type)) {
  size_t arrayStride = size, blockStride = size;
  for (size_t dim = offset.size(); dim-- > 0;) {
    auto count = static_cast<size_t>(std::clamp<int64_t>(
        spec.shape[dim] - offset[dim], 0, spec.blockShape[dim]));
    done |= count == 0;
    // Inner dims that are whole belong to one run.
    if (size == arrayStride && size == blockStride && dims.empty())
      size *= count;
    else
      dims.push_back({count, arrayStride, blockStride});
    inArray += offset[dim] * arrayStride;
    arrayStride *= spec.shape[dim];
    blockStride *= spec.blockShape[dim];
  }
}

void Runs::advance() {
  for (Dim &dim : dims) {
    inArray += dim.arrayStride;
    inBlock += dim.blockStride;
    if (++dim.index < dim.count)
      return;
    inArray -= dim.count * dim.arrayStride;
    inBlock -= dim.count * dim.blockStride;
    dim.index = 0;
  }
  done = true;
}
