//===- Terms.h - Values as a part and a rest ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_TRANSFORMS_COLLECTIVES_TERMS_H
#define DTENSOR_LIB_TRANSFORMS_COLLECTIVES_TERMS_H

#include "Placement.h"

namespace mlir::dtensor {

enum class Side { Part, Rest };

/// Builds the parts and the rests of the values that a placement leaves
/// unreduced. A term that would be the identity is null, and is left out of the
/// arithmetic: a zero would turn into NaN under an infinite scale.
class TermBuilder {
public:
  TermBuilder(OpBuilder &builder, const Reducer &reducer,
              const Placement &placement)
      : builder(builder), reducer(reducer), placement(placement) {}

  void set(Value value, Value part, Value rest) { terms[value] = {part, rest}; }

  /// A value that is not unreduced is all rest.
  Value get(Value value, Side side) const;

  /// As `get`, with the identity spelled out.
  Value getOrIdentity(Value value, Side side, Location loc);

  /// Builds a term of the result of `op`, which has no regions.
  Value buildPlain(Operation *op, Side side);

  /// Builds `rest + reduce(part)`.
  Value buildReduced(Value part, Value rest, Location loc);

  /// Replaces the terms of `value` by ones that may be multiplied by `scale`.
  void guardScale(Value value, Value scale, Location loc);

  /// An operand of a structured op, and the scalar that its body sees.
  struct Input {
    Value scalar, tensor;
    AffineMap map;
  };
  static SmallVector<Input> getInputs(linalg::LinalgOp op);

  /// Builds a term of `scalar`, from the body of `op`, at every point of the
  /// op's loops.
  Value buildPointwise(linalg::LinalgOp op, ArrayRef<Input> inputs,
                       Value scalar, Side side);

  /// Builds a term of the one result of `op`.
  Value buildResult(linalg::LinalgOp op, ArrayRef<Input> inputs, Side side);

  /// Builds the equal of `op` that takes its reduced scalars from `inputs`.
  Operation *buildRemainder(linalg::LinalgOp op, ArrayRef<Input> inputs);

private:
  class Body;
  using Lookup = function_ref<Value(Value)>;

  Value apply(OpBuilder &at, Operation *op, Lookup getTerm,
              Lookup getParameter) const;
  Value buildMapped(linalg::LinalgOp op, ArrayRef<Input> inputs, Value scalar,
                    Side side, AffineMap map);
  Value createIdentity(OpBuilder &at, Location loc, Type type) const;
  bool isIdentity(Value value) const;
  RankedTensorType getType(Type type, Side side) const;

  OpBuilder &builder;
  const Reducer &reducer;
  const Placement &placement;
  DenseMap<Value, std::pair<Value, Value>> terms;
};

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_TRANSFORMS_COLLECTIVES_TERMS_H
