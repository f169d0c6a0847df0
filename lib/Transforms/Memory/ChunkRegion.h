//===- ChunkRegion.h - The ops that can run on chunks of a dim ------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_TRANSFORMS_MEMORY_CHUNKREGION_H
#define DTENSOR_LIB_TRANSFORMS_MEMORY_CHUNKREGION_H

#include "dtensor/Analysis/Fusion.h"
#include "dtensor/Dialect/DTensor/OpRule.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::dtensor {

/// How a dim, or a factor, is cut: its element `i` is in the chunk
/// `i / stride % count`. Chunks so interleave, and each has a share of every
/// device's block.
struct Cut {
  bool operator==(const Cut &other) const {
    return dim == other.dim && stride == other.stride;
  }

  unsigned dim;
  int64_t stride;
};

/// Some ops of one block that one loop can run, a chunk on each trip.
struct ChunkRegion {
  /// The region that spares most memory in `count` chunks, or with a `count` of
  /// 1, in any number. It has none of the dims `taken`.
  static std::optional<ChunkRegion>
  findBest(func::FuncOp function, int64_t count, bool reordersFloatSums,
           const DenseSet<std::pair<Value, unsigned>> &taken = {});

  /// Whether `use` takes its value just as a trip makes it.
  bool isDirect(OpOperand &use) const;

  /// In program order. Loops, branches and manual regions come whole.
  SetVector<Operation *> members;
  /// The values of which a trip makes a chunk.
  llvm::MapVector<Value, Cut> cuts;
  /// The operands of which a trip reads a chunk.
  llvm::MapVector<OpOperand *, Cut> reads;
  /// The factor along which each op with a rule is cut.
  llvm::MapVector<Operation *, Cut> factors;
  /// The values of which a trip makes a term.
  SetVector<Value> sums;
  /// Any divisor of this is a possible count.
  int64_t extent = 0;
  /// The bytes that are never whole, less those of the accumulators.
  double sparedBytes = 0;
};

/// Whether `value` is one constant throughout, or undefined, so that a chunk of
/// it can be made from nothing.
bool isBlank(Value value);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_TRANSFORMS_MEMORY_CHUNKREGION_H
