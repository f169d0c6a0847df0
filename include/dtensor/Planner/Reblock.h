//===- Reblock.h - Moving block boundaries --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_PLANNER_REBLOCK_H
#define DTENSOR_PLANNER_REBLOCK_H

#include "llvm/ADT/SmallVector.h"

#include <cstdint>
#include <utility>

namespace mlir::dtensor {

/// A dim of `size` elements lies on `numShards` devices in blocks of `from`
/// elements, and is wanted in blocks of `to`.
struct Reblock {
  int64_t size;
  int64_t numShards;
  int64_t from;
  int64_t to;

  /// One shift of data between devices that are `distance` apart.
  struct Round {
    /// The sender's coordinate less the receiver's. Zero is a local copy.
    int64_t distance;
    /// The most elements that any receiver needs, and so what all are sent.
    int64_t width;
    /// Sender and receiver coordinates.
    llvm::SmallVector<std::pair<int64_t, int64_t>> pairs;
  };

  /// The rounds that bring every device its new block, by rising distance.
  llvm::SmallVector<Round> getRounds() const;

  /// The elements along the dim that one device sends over all rounds.
  int64_t getElementsSent() const;
};

} // namespace mlir::dtensor

#endif // DTENSOR_PLANNER_REBLOCK_H
