//===- Report.h - What a per-device program costs -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_ANALYSIS_REPORT_H
#define DTENSOR_ANALYSIS_REPORT_H

#include "dtensor/Analysis/Frequency.h"
#include "dtensor/Dialect/DTensor/DTensorAttrs.h"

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

  /// Two for each multiply-add of a contraction or a convolution.
  double getFlops() const;

  SmallVector<func::FuncOp> functions;
  SmallVector<Collective> collectives;
  /// With a loop of unknown length counted once, and as the passes expect it.
  double bytesSent = 0, expectedBytes = 0;
  /// The bytes sent, less the solver's search gap. It bounds the plans of the
  /// solver's model that differ in one mesh axis, and no others.
  std::optional<double> lowerBound;
};

llvm::json::Value toJSON(const Report &report);
/// Only its `bytes_sent`, `lower_bound` and `flops`.
llvm::json::Object describeTotals(const Report &report);
llvm::json::Value toJSON(MeshAttr mesh);
llvm::json::Value toJSON(LayoutAttr layout);
/// The layouts that a global function pins, by the keys of `leave-open`.
llvm::json::Value describeAnnotations(func::FuncOp function);
/// Adds the `location`, the `file` and the `line` of `loc` to `object`.
llvm::json::Object withLocation(llvm::json::Object object, Location loc);
/// `text` as valid UTF-8.
std::string toText(StringRef text);
void print(const Report &report, raw_ostream &os);

/// Like "all_reduce sum [x]: 1,024 bytes, 8 times".
std::string summarize(const Report::Collective &collective);
/// Like "1,024".
std::string formatCount(double number);
/// Like "model.py:12:4".
std::string describeLocation(Location loc);

} // namespace mlir::dtensor

#endif // DTENSOR_ANALYSIS_REPORT_H
