//===- Memory.h - What a device holds, and when ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_ANALYSIS_MEMORY_H
#define DTENSOR_ANALYSIS_MEMORY_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/Support/JSON.h"

namespace mlir::dtensor {

/// The memory of a per-device function, as its live ranges predict it.
struct MemoryProfile {
  explicit MemoryProfile(func::FuncOp function);

  /// A moment at which a tensor comes into use.
  struct Sample {
    Location loc;
    /// Those of all the tensors in use, arguments and results included.
    int64_t bytes;
  };
  struct Tensor {
    Value value;
    int64_t bytes;
    bool isBoundary;
  };

  /// The bytes of the arguments and results, and those with the temporaries.
  int64_t boundaryBytes = 0, peakBytes = 0;
  SmallVector<Sample, 0> samples;
  /// The largest of the tensors in use when most is, largest first.
  SmallVector<Tensor> largest;
};

struct ProgramMemory {
  /// None if the program's text does not tell: it has calls, several blocks, or
  /// an argument or a result of dynamic shape.
  static std::optional<ProgramMemory> get(ArrayRef<func::FuncOp> functions);
  /// The same, with an error that says why there is none.
  static FailureOr<ProgramMemory> getChecked(ArrayRef<func::FuncOp> functions);

  /// The most that one device holds.
  int64_t peakBytes = 0;
  SmallVector<MemoryProfile, 1> stages;
};

llvm::json::Value toJSON(const ProgramMemory &memory);

} // namespace mlir::dtensor

#endif // DTENSOR_ANALYSIS_MEMORY_H
