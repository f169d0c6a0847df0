//===- ArenaPlanner.h - Buffers that share memory -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_PLANNER_ARENAPLANNER_H
#define DTENSOR_PLANNER_ARENAPLANNER_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

#include <cstdint>

namespace mlir::dtensor {

/// A buffer of `bytes` that is in use from time `begin` until just before
/// `end`.
struct Lifetime {
  int64_t begin;
  int64_t end;
  int64_t bytes;
};

struct ArenaPlan {
  /// Every offset is a multiple of this: a cache line, and the widest vector.
  static constexpr int64_t kAlignment = 64;

  llvm::SmallVector<int64_t> offsets;
  int64_t size = 0;
};

/// Places buffers so that those in use at the same time do not overlap. Each in
/// turn, by when it starts, takes the smallest gap that fits it: best fit.
ArenaPlan planArena(llvm::ArrayRef<Lifetime> buffers);

} // namespace mlir::dtensor

#endif // DTENSOR_PLANNER_ARENAPLANNER_H
