//===- Fusion.h - The values that are never stored ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_ANALYSIS_FUSION_H
#define DTENSOR_ANALYSIS_FUSION_H

#include "mlir/IR/Operation.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::dtensor {

/// Decides, from the last op to the first, in which kernels each elementwise op
/// is computed. This is producer-consumer fusion, much as any back end does it:
/// an op is inlined into its users if that repeats little work.
///
///     %0 = broadcast %bias    inlined into %2, as it is free to read through
///     %1 = matmul %a, %b      stored
///     %2 = addf %1, %0        inlined into %3, its one kernel
///     %3 = exp %2             stored, since a contraction reads it
///     %4 = matmul %3, %c      stored
class Fusion {
public:
  /// Looks at the ops under `root` that are structured, elementwise or gathers,
  /// and of those only at the ones that `filter` accepts, if there is one.
  explicit Fusion(Operation *root,
                  function_ref<bool(Operation *)> filter = nullptr);

  /// Whether the user computes the operand's elements, and does not load them.
  bool isInlined(OpOperand &use) const { return inlined.contains(&use); }
  /// Whether every user of `op` does so.
  bool isFused(Operation *op) const {
    return placements.contains(op) && !roots.contains(op);
  }
  /// The kernels: the ops whose results are stored, last first.
  ArrayRef<Operation *> getRoots() const { return roots.getArrayRef(); }

private:
  struct Placement {
    llvm::SmallSetVector<Operation *, 2> kernels;
    /// Whether a kernel computes an element of the op more than once.
    bool isRepeated = false;
    unsigned depth = 0;
  };

  void visit(Operation *op);
  bool canInline(Operation *producer, OpOperand &use) const;
  void addUse(Placement &placement, OpOperand &use) const;

  DenseMap<Operation *, Placement> placements;
  DenseSet<OpOperand *> inlined;
  SetVector<Operation *> roots;
  /// The contractions, and the transposes that they have absorbed.
  DenseSet<Operation *> feedsBlas;
};

/// Whether `op` is a structured op that sums products over some loop.
bool isContraction(Operation *op);

/// The map from the result of `op` to the input that it only copies; null for
/// any other op.
AffineMap getCopyMap(Operation *op);

/// The contraction that can write the result of `op` itself, because `op` is
/// its one user and only transposes it; null if there is none.
Operation *getTransposedContraction(Operation *op);

/// Whether the result of `op` is only another way to index its first operand.
bool isReindexing(Operation *op);

/// Whether the owner of `use` needs its elements, and not only its shape.
bool readsElements(OpOperand &use);

} // namespace mlir::dtensor

#endif // DTENSOR_ANALYSIS_FUSION_H
