//===- Vectorizer.h - Code on scalars as code on tensors ------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// The body of a structured op computes one iteration of a nest of loops. To
// run all of them at once, each scalar becomes a tensor with a dim for each
// loop that it varies along. In a nest of 4 by 8,
//
//   %j = linalg.index 1                  iota                      : 8xi64
//   %k = arith.addi %j, %offset          add                       : 8xi64
//   %x = tensor.extract %table[%k]       dynamic_slice             : 8xf32
//   %y = arith.mulf %in, %x              broadcast_in_dim, multiply: 4x8xf32
//
// Both sides of an `scf.if` are computed, as no op of StableHLO can trap.
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_CONVERSION_DTENSORTOSTABLEHLO_VECTORIZER_H
#define DTENSOR_LIB_CONVERSION_DTENSORTOSTABLEHLO_VECTORIZER_H

#include "Converter.h"

namespace mlir::dtensor::hlo {

using LoopList = SmallVector<unsigned, 4>;

/// The values that a scalar takes in all iterations.
struct Lanes {
  Value tensor;
  /// The loop that walks each dim. Along all others the scalar is the same.
  LoopList loops = {};
};

/// Checks that a `Vectorizer` can compute the regions of `op`.
LogicalResult verifyScalarCode(Operation *op);

/// Whether `region` reads nothing from outside but constants, as those of
/// StableHLO's reductions and sorts must.
bool isSelfContained(Region &region);

/// What the code on scalars in `region` yields for `arguments`, which are
/// tensors of one shape.
SmallVector<Value> applyRegion(Converter &converter, Region &region,
                               ValueRange arguments);

/// Computes scalars on demand, so that code which is not asked for, such as the
/// combiner of a reduction, needs no inputs.
class Vectorizer {
public:
  /// `extents` has the trips of each loop of the nest.
  Vectorizer(Converter &converter, ArrayRef<int64_t> extents)
      : converter(converter), b(converter.getBuilder()), extents(extents) {}

  /// Takes only the one iteration of `loop` that `position` starts at.
  void fix(unsigned loop, Span position) { fixed[loop] = position; }

  void bind(Value scalar, Lanes lanes) { known[scalar] = std::move(lanes); }

  /// An argument of a structured op that is not bound is read from its operand,
  /// whose map must be a projected permutation.
  Lanes get(Value scalar);

  /// The number of the iteration of `loop`.
  Lanes getIndex(unsigned loop);

  /// The tensor whose dims `loops` walk, which include those of `lanes`.
  Value spread(const Lanes &lanes, ArrayRef<unsigned> loops);

  /// Spreads each of `all` over the loops of them all, which it returns too.
  std::pair<SmallVector<Value>, LoopList> align(ArrayRef<Lanes> all);

  /// Passes from `tensor` to the elements that `map` reads of it, and back.
  Lanes read(Value tensor, AffineMap map);
  Value write(const Lanes &lanes, AffineMap map);

private:
  /// An index that steps evenly along at most one loop.
  struct Subscript {
    Span span;
    std::optional<unsigned> loop = {};
  };

  Subscript getLoopSubscript(unsigned loop) const;
  std::optional<Subscript> matchSubscript(Value index, unsigned depth = 0);
  Lanes compute(Value scalar, ArrayRef<Value> inputs);
  Lanes computeExtract(tensor::ExtractOp op);

  Converter &converter;
  HloBuilder &b;
  Shape extents;
  DenseMap<unsigned, Span> fixed;
  DenseMap<Value, Lanes> known;
};

} // namespace mlir::dtensor::hlo

#endif // DTENSOR_LIB_CONVERSION_DTENSORTOSTABLEHLO_VECTORIZER_H
