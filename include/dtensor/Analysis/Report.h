//===- Report.h - What a per-device program costs -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_ANALYSIS_REPORT_H
#define DTENSOR_ANALYSIS_REPORT_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/Support/JSON.h"

namespace mlir::dtensor {

/// How often an op runs in one call of its function.
struct Frequency {
  double times = 1;
  /// False if a branch, or a loop of unknown length, was counted once.
  bool isExact = true;
};

Frequency getFrequency(Operation *op);

/// The communication and the matrix work of a device in one call of a program.
/// With several meshes, the totals are those of the device that does most.
struct Report {
  struct Collective {
    Operation *op;
    /// Under the ring model, for one execution.
    double bytes;
    Frequency frequency;
  };

  explicit Report(ArrayRef<func::FuncOp> functions);

  SmallVector<Collective> collectives;
  double bytesSent = 0;
  /// Two for each multiply-add of a contraction or a convolution.
  double flops = 0;
};

llvm::json::Value toJSON(const Report &report);

} // namespace mlir::dtensor

#endif // DTENSOR_ANALYSIS_REPORT_H
