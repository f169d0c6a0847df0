//===- Runs.h - Where a block lies in its array ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_RUNTIME_RUNS_H
#define DTENSOR_LIB_RUNTIME_RUNS_H

#include "dtensor/Runtime/TensorSpec.h"

namespace dtensor_runtime {

/// Walks the contiguous runs of a block that are not padding, in order.
class Runs {
public:
  Runs(const TensorSpec &spec, const Shape &offset);

  bool isDone() const { return done; }
  void advance();

  /// In bytes: where the run starts in the array and in the block, and its
  /// size.
  size_t inArray = 0, inBlock = 0, size = 0;

private:
  /// A dim along which there are several runs.
  struct Dim {
    size_t count, arrayStride, blockStride;
    size_t index = 0;
  };
  /// Innermost first.
  std::vector<Dim> dims;
  bool done = false;
};

} // namespace dtensor_runtime

#endif // DTENSOR_LIB_RUNTIME_RUNS_H
