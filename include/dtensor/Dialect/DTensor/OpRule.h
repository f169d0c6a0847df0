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

/// How the devices share out an op.
struct OpSplit {
  OpSplit(FactorSplit factors = {}, AxisList carried = {},
          unsigned linearSet = 0)
      : factors(std::move(factors)), carried(std::move(carried)),
        linearSet(linearSet) {}

  /// To and from `dtensor.split`; none if that is not well formed.
  Attribute toAttr(MeshAttr mesh) const;
  static std::optional<OpSplit> fromAttr(MeshAttr mesh, Attribute attr);

  bool operator==(const OpSplit &other) const {
    return factors == other.factors && carried == other.carried &&
           linearSet == other.linearSet;
  }

  FactorSplit factors;
  /// Along these axes the operands of one of the rule's `linearSets` are
  /// partial sums, and so is the result.
  AxisList carried;
  unsigned linearSet;
};

/// Describes how the dims of an op's operands and results correspond, in the
/// manner of an einsum: each dim is made of *factors*, and the op can be split
/// along a factor by splitting every dim that has it. The rule also says in
/// which operands the op is linear, and how much work it does. Propagation, the
/// solver, expansion, the placement of reductions and the report all read it.
///
/// A product `c[i, j] += a[i, k] * b[k, j]` has this rule:
///
///     factors      i, j: Parallel    k: Reduced
///     operands     a: [i][k]    b: [k][j]    c: [i][j], an accumulator
///     results      [i][j]
///     linearSets   {a, c}, {b, c}
class OpRule {
public:
  enum class FactorKind {
    /// Each block of the results depends on that block of the operands alone.
    Parallel,
    /// Splitting it leaves partial the results that lack it.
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
    /// About how many of its elements a device then needs from others.
    int64_t halo = 0;
    /// If not zero, it can be split although the factors before it in its dim,
    /// which have this many elements, are whole. The blocks of that dim then
    /// consist of as many pieces, which the op's expander deals out.
    int64_t numPieces = 0;
    /// Whether the work at an element grows with its index, as that of a query
    /// does in causal attention. The last block then sets the pace.
    bool isTriangular = false;

    /// Makes the factor windowed.
    void setHalo(int64_t elements) {
      isWindowed = true;
      halo = std::max(halo, elements);
    }

    bool operator==(const Factor &other) const {
      return size == other.size && kind == other.kind &&
             needsEvenSplit == other.needsEvenSplit &&
             isWindowed == other.isWindowed && halo == other.halo &&
             numPieces == other.numPieces && isTriangular == other.isTriangular;
    }
  };

  enum class Role {
    Read,
    /// The operand gives the op only a shape.
    Unread,
    /// A reduction starts from the operand, so it must count once however many
    /// devices share the reduction.
    Accumulator,
  };

  /// What an operand does to the parts of a sum that pass through the op. Parts
  /// that are zero or differ in sign sum to NaN where the whole would give an
  /// infinity, so expansion tests such an operand at run time.
  enum class Scaling {
    /// Nothing, or it is known to be finite and no zero divisor.
    Harmless,
    /// It multiplies them, and may be infinite.
    Multiplies,
    /// It divides them, and may be zero.
    Divides,
  };

  /// An operand or a result.
  struct Tensor {
    /// The factors of each dim, major first. A dim with none is needed whole.
    SmallVector<SmallVector<unsigned, 2>, 4> dims;
    Role role = Role::Read;
    /// For results and accumulators: how the `Reduced` factors are reduced.
    Reduction reduction = Reduction::Sum;
    /// For an operand of real floats, when it is not in the linear set.
    Scaling scaling = Scaling::Harmless;

    bool hasFactor(unsigned factor) const;
    bool operator==(const Tensor &other) const {
      return dims == other.dims && role == other.role &&
             reduction == other.reduction && scaling == other.scaling;
    }
  };

  /// A rule under which `op` needs every dim whole.
  explicit OpRule(Operation *op);

  /// A rule with a parallel factor for each dim on whose size the results and
  /// all the operands that have dims agree.
  static OpRule getElementwise(Operation *op);

  /// Adds a factor. One of dynamic size is always `Whole`.
  unsigned addFactor(int64_t size, FactorKind kind = FactorKind::Parallel);

  /// Adds a factor that can be split even if its size is dynamic, because the
  /// op's expander does not need to know the size.
  unsigned addFactorOfAnySize(int64_t size,
                              FactorKind kind = FactorKind::Parallel);

  /// Makes whole each factor that the types of `op` do not allow to be split:
  /// one of a dim that has a scale for each index, and one whose size only some
  /// of its dims state.
  void restrictTo(Operation *op);

  /// Adds a parallel factor that is dim `dim` of all operands and results of
  /// the rank of the first result.
  void addSharedDim(unsigned dim, int64_t size);

  /// States that the result only holds copies of the elements of `sources`.
  void setMoved(ArrayRef<unsigned> sources) {
    linearSets.assign(1, llvm::to_vector<2>(sources));
    movesElements = true;
  }

  /// The axes that `sharding` of `tensor` puts on each factor. Axes that the op
  /// cannot be split along are left out.
  FactorSplit project(const Tensor &tensor, const Sharding &sharding) const;

  /// Extends the factors of `split` with what `other` adds to them, as long as
  /// all axes stay independent and every dim stays in contiguous blocks.
  void merge(FactorSplit &split, const FactorSplit &other) const;

  /// The axes that `split` puts on the dims of `tensor`.
  Sharding getSharding(const Tensor &tensor, const FactorSplit &split) const;

  /// The layouts of the operands and the results when the op is split.
  Layout getOperandLayout(unsigned index, const OpSplit &split) const;
  Layout getResultLayout(unsigned index, const OpSplit &split) const;

  /// The operands that have to be tested before they scale the parts which
  /// `split` carries.
  SmallVector<unsigned, 1> getRiskyScales(const OpSplit &split) const;

  /// The combinations of its factors' indices that a device runs through under
  /// `split`, which is empty for the whole op. A dynamic size counts as 1.
  double getNumPoints(const FactorSplit &split = {}) const;
  double getFlops(const FactorSplit &split = {}) const;

  /// Whether `split` has the pieces of `factor` dealt out.
  bool dealsPieces(const FactorSplit &split, unsigned factor) const;

  /// Whether the op can be split so.
  bool allows(const OpSplit &split) const;

  /// The splits that grant one of `wishes` in full, and the others as far as
  /// they fit. An op that is not heavy may also ignore the others.
  SmallVector<FactorSplit, 3> getCandidates(ArrayRef<FactorSplit> wishes) const;

  /// The operands of `op` that it reads and that have dims, largest first.
  /// Where operands disagree, the largest is the one to leave in place.
  SmallVector<unsigned> getReadOperands(Operation *op) const;

  bool operator==(const OpRule &other) const {
    return factors == other.factors && operands == other.operands &&
           results == other.results && linearSets == other.linearSets &&
           movesElements == other.movesElements && isHeavy == other.isHeavy &&
           flopsPerPoint == other.flopsPerPoint &&
           sentShare == other.sentShare && sentAlong == other.sentAlong;
  }

  SmallVector<Factor, 4> factors;
  SmallVector<Tensor, 3> operands;
  SmallVector<Tensor, 1> results;

  /// The sets of operands in which an op with one result is linear: given the
  /// parts of a sum for those, it gives a part of the result.
  SmallVector<SmallVector<unsigned, 2>, 1> linearSets;
  /// Whether the result only holds copies of those operands' elements. Every
  /// reduction then passes the op, and not only a sum.
  bool movesElements = false;
  /// Whether the op does so much work for each element that devices must not
  /// repeat it to save communication.
  bool isHeavy = false;
  /// The matrix work of a heavy op at each point: by default a multiply-add.
  double flopsPerPoint = 2;

  /// What the op itself sends for each byte of its operands, and along which
  /// axes, as a collective in a manual region does.
  double sentShare = 0;
  AxisList sentAlong;

private:
  bool isContiguous(const FactorSplit &split, bool mayDeal = false) const;
  Layout getPartialLayout(const Tensor &tensor, const FactorSplit &split) const;
};

} // namespace mlir::dtensor

#endif // DTENSOR_DIALECT_DTENSOR_OPRULE_H
