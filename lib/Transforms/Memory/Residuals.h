//===- Residuals.h - What to keep, and what to compute again --------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_TRANSFORMS_MEMORY_RESIDUALS_H
#define DTENSOR_LIB_TRANSFORMS_MEMORY_RESIDUALS_H

#include "dtensor/Analysis/Machine.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::dtensor {

/// Weighs the bytes of *residuals*, the values that wait for a much later use,
/// against the time that it takes to make them again.
class ResidualChooser {
public:
  /// `price` is in seconds for each byte held.
  ResidualChooser(func::FuncOp function, const Machine &machine, double price);

  /// Which of `ops` to repeat, so as to have the values `needed` most cheaply.
  /// `getCopies` says how many of a value would have to be held. As in
  /// PyTorch's AOTAutograd, this is a minimum cut:
  ///
  ///     source --time--> op --bytes--> result ----> user
  ///                                    needed ----> sink
  ///
  /// The ops on the sink's side are repeated, and the results that are cut from
  /// their ops are kept. The last two kinds of edge cannot be cut.
  DenseSet<Operation *> choose(ArrayRef<Operation *> ops,
                               ArrayRef<Value> needed,
                               function_ref<double(Value)> getCopies) const;

private:
  double getRepeatCost(Operation *op) const;

  const Machine &machine;
  double price;
  DenseMap<Operation *, double> seconds;
};

/// The operands of `op`, and the values that its regions read from above.
SetVector<Value> getInputs(Operation *op);

/// Builds `value` again, from copies of those of the ops `repeated` that it
/// needs and that `mapping` lacks. `getKept` stands in for all other inputs.
Value createRepeated(OpBuilder &builder, Value value,
                     const DenseSet<Operation *> &repeated, IRMapping &mapping,
                     function_ref<Value(Value)> getKept);

/// Has the loops that read what an earlier loop stacked compute it again, where
/// that is cheaper.
void recomputeStacks(func::FuncOp function, const ResidualChooser &chooser);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_TRANSFORMS_MEMORY_RESIDUALS_H
