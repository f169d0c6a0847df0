//===- MemoryProfile.h - What a device holds, and when --------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_CODEGEN_MEMORYPROFILE_H
#define DTENSOR_CODEGEN_MEMORYPROFILE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/Support/JSON.h"

namespace mlir::dtensor {

/// The memory of a function whose arena has been planned.
struct MemoryProfile {
  explicit MemoryProfile(func::FuncOp function);

  /// A moment at which a buffer comes into use.
  struct Sample {
    Location loc;
    /// Those of all the buffers in use, arguments and results included.
    int64_t bytes;
  };
  struct Buffer {
    Location loc;
    MemRefType type;
    int64_t bytes;
    bool isBoundary;
  };

  /// The bytes of the arguments and results, and those with the arena's.
  int64_t boundaryBytes = 0, peakBytes = 0;
  SmallVector<Sample, 0> samples;
  /// The largest of the buffers in use when most is, largest first.
  SmallVector<Buffer> largest;
};

/// When the ops under `root` start and end, counted in ops.
class Timeline {
public:
  explicit Timeline(Operation *root);

  /// The first and the last of the ops in the block of `buffer` that touch its
  /// memory, or hold ops that do.
  std::pair<Operation *, Operation *> getAccessors(Value buffer) const;

  int64_t getBegin(Operation *op) const { return spans.at(op).first; }
  int64_t getEnd(Operation *op) const { return spans.at(op).second; }

private:
  DenseMap<Operation *, std::pair<int64_t, int64_t>> spans;
};

} // namespace mlir::dtensor

#endif // DTENSOR_CODEGEN_MEMORYPROFILE_H
