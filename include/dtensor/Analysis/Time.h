//===- Time.h - How long a call takes -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_ANALYSIS_TIME_H
#define DTENSOR_ANALYSIS_TIME_H

#include "dtensor/Analysis/Machine.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/Support/JSON.h"

namespace mlir::dtensor {

/// Seconds on a device's stream of kernels, by what they are spent on.
struct TimeSplit {
  double getTotal() const { return compute + memory + communication; }
  void add(const TimeSplit &other, double times = 1);

  /// In kernels that arithmetic bounds, and in those that memory traffic does.
  double compute = 0, memory = 0;
  /// In waiting for collectives.
  double communication = 0;
  /// What the matrix work would take at the peak rate. It is no part of the
  /// total.
  double ideal = 0;
};

/// The predicted course of one call of a per-device function.
///
/// Each kernel takes the longer of its arithmetic and its memory traffic, which
/// is the roofline model. Each collective takes a latency and its bytes over a
/// bandwidth. The two kinds run on a stream each, and list scheduling starts
/// whichever op has its operands, so that independent work hides a collective:
///
///     kernels       | %dx = matmul | %dw = matmul |  wait | %y = add %sum |
///     collectives                  | %sum = all_reduce %dx |
///
/// Both streams drain at the start of a loop and at the end of each trip. A
/// schedule covers one mesh; those of a pipeline's stages are not yet joined.
struct Schedule {
  /// None unless the program is one function whose text tells its sizes.
  static std::optional<Schedule> get(ArrayRef<func::FuncOp> functions,
                                     const Machine &machine);

  /// An op of the function's body, or of the first trip of a loop in it.
  struct Span {
    Operation *op;
    double start, seconds;
    /// For a loop or a branch, its course on one trip.
    std::vector<Span> body;
  };

  TimeSplit time;
  /// False if a branch, or a loop of unknown length, was counted once.
  bool isExact = true;
  std::vector<Span> spans;
};

llvm::json::Value toJSON(const Schedule &schedule);

/// What each op of `function` takes in one run, with no overlap. An op that is
/// fused has none, as its time is in its kernel's.
DenseMap<Operation *, double> priceOps(func::FuncOp function,
                                       const Machine &machine);

/// The kind of matrix work that the heavy op `op` does, and its element type.
std::pair<MatrixWork, Type> classifyWork(Operation *op);

/// The flops of `op` itself in matrix work.
double getMatrixFlops(Operation *op);

} // namespace mlir::dtensor

#endif // DTENSOR_ANALYSIS_TIME_H
