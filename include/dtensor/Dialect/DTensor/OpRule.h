//===- OpRule.h - An op described as data ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_DIALECT_DTENSOR_OPRULE_H
#define DTENSOR_DIALECT_DTENSOR_OPRULE_H

#include "dtensor/Dialect/DTensor/DTensorAttrs.h"

namespace mlir::dtensor {

/// The axes that split each factor of an `OpRule`.
using FactorSplit = SmallVector<AxisList, 4>;

/// Describes how the dims of an op's operands and results correspond, in the
/// manner of an einsum: each dim is made of *factors*, and the op can be split
/// along a factor by splitting every dim that has it. Propagation and the
/// default expansion both derive from the rule.
class OpRule {
public:
  enum class FactorKind {
    /// Each block of the results depends on that block of the operands alone.
    Parallel,
    /// The results lack the factor; splitting it leaves them partial.
    Reduced,
    /// The results lack the factor; if it is split, the op's expander combines
    /// the devices' shares by a small exchange.
    Exchanged,
    /// The op needs all of it.
    Whole,
  };

  struct Factor {
    int64_t size;
    FactorKind kind;
    /// Whether it can be split only into blocks with no padding.
    bool needsEvenSplit = false;
    /// Whether its dims differ in size or are shifted against each other, so
    /// that their blocks do not line up. The op's expander then moves what
    /// crosses a boundary. If the factor also `needsEvenSplit`, that is its way
    /// out when the axes do not divide its dim.
    bool isWindowed = false;
  };

  enum class Role {
    Read,
    /// The operand gives the op only a shape.
    Unread,
    /// A reduction starts from the operand, so it must count once however many
    /// devices share the reduction.
    Accumulator,
  };

  /// An operand or a result.
  struct Tensor {
    /// The factors of each dim, major first. A dim with none is needed whole.
    SmallVector<SmallVector<unsigned, 2>, 4> dims;
    Role role = Role::Read;
    /// For results and accumulators: how the `Reduced` factors are reduced.
    Reduction reduction = Reduction::Sum;

    bool hasFactor(unsigned factor) const;
  };

  /// A rule under which `op` needs every dim whole.
  explicit OpRule(Operation *op);

  /// A rule with a parallel factor for each dim on whose size the results and
  /// all the operands that have dims agree.
  static OpRule getElementwise(Operation *op);

  /// Adds a factor. One of dynamic size is always `Whole`.
  unsigned addFactor(int64_t size, FactorKind kind = FactorKind::Parallel);

  /// Adds a parallel factor that is dim `dim` of all operands and results of
  /// the rank of the first result.
  void addSharedDim(unsigned dim, int64_t size);

  /// The axes that `sharding` of `tensor` puts on each factor. Axes that the op
  /// cannot be split along are left out.
  FactorSplit project(const Tensor &tensor, const Sharding &sharding) const;

  /// Extends the factors of `split` with what `other` adds to them, as long as
  /// all axes stay independent and every dim stays in contiguous blocks.
  void merge(FactorSplit &split, const FactorSplit &other) const;

  /// The axes that `split` puts on the dims of `tensor`.
  Sharding getSharding(const Tensor &tensor, const FactorSplit &split) const;

  /// The layouts of the operands and the results when the op is split.
  Layout getOperandLayout(unsigned index, const FactorSplit &split) const;
  Layout getResultLayout(unsigned index, const FactorSplit &split) const;

  SmallVector<Factor, 4> factors;
  SmallVector<Tensor, 3> operands;
  SmallVector<Tensor, 1> results;
  /// Whether the op does so much work for each element that devices must not
  /// repeat it to save communication.
  bool isHeavy = false;

private:
  bool isContiguous(const FactorSplit &split) const;
  Layout getPartialLayout(const Tensor &tensor, const FactorSplit &split) const;
};

} // namespace mlir::dtensor

#endif // DTENSOR_DIALECT_DTENSOR_OPRULE_H
