//===- Report.h - What a per-device program costs -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_ANALYSIS_REPORT_H
#define DTENSOR_ANALYSIS_REPORT_H

#include "dtensor/Analysis/Frequency.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/Support/JSON.h"

namespace mlir::dtensor {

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

  SmallVector<func::FuncOp> functions;
  SmallVector<Collective> collectives;
  /// No other use of any one mesh axis would send less, by the solver's model.
  std::optional<double> lowerBound;
  double bytesSent = 0;
  /// Two for each multiply-add of a contraction or a convolution.
  double flops = 0;
};

llvm::json::Value toJSON(const Report &report);
void print(const Report &report, raw_ostream &os);

/// Like "all_reduce sum [x]: 1,024 bytes, 8 times".
std::string summarize(const Report::Collective &collective);
/// Like "1,024".
std::string formatCount(double number);
/// Like "model.py:12:4".
std::string describeLocation(Location loc);

} // namespace mlir::dtensor

#endif // DTENSOR_ANALYSIS_REPORT_H
