//===- HloBuilder.h - Builds StableHLO by name ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// This project does not depend on StableHLO, so ops are made from their names
// and the dialect's attributes from their text. In a compiler that has the
// dialect they become the real ones, and elsewhere they print in generic form.
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_CONVERSION_DTENSORTOSTABLEHLO_HLOBUILDER_H
#define DTENSOR_LIB_CONVERSION_DTENSORTOSTABLEHLO_HLOBUILDER_H

#include "dtensor/Support/Sharding.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"

namespace mlir::dtensor::hlo {

/// The tensor type that stands for `type`. A scalar becomes a tensor of rank 0,
/// and `index` becomes `i64`. Null if StableHLO has no such type.
RankedTensorType convertType(Type type);

ArrayRef<int64_t> getShape(Value tensor);

/// The scalar that `tensor` is filled with, if it is such a constant.
Attribute matchConstant(Value tensor);

/// The elements that a slice takes of one dim: `size` of them, `step` apart,
/// from `constant + dynamic` on.
struct Span {
  int64_t size = 1;
  int64_t step = 1;
  int64_t constant = 0;
  /// An `i64` of rank 0, or null.
  Value dynamic = {};

  /// The distance between the first and the last element, plus one.
  int64_t getReach() const { return (size - 1) * std::abs(step) + 1; }
  /// Where the lowest element lies, apart from `dynamic`.
  int64_t getLowest() const {
    return constant + std::min<int64_t>(0, (size - 1) * step);
  }
};

/// For each dim, the elements that go before, after and between those of a
/// tensor. A negative end cuts.
struct Padding {
  explicit Padding(size_t rank) : low(rank), high(rank), interior(rank) {}

  bool isZero(size_t dim) const {
    return low[dim] == 0 && high[dim] == 0 && interior[dim] == 0;
  }

  Shape low, high, interior;
};

/// Undoes a `stablehlo.pad` with the constant `fill`, and a slice of it.
/// Returns what was padded and how: `tensor` and zeros, if it is no such thing.
std::pair<Value, Padding> peelPadding(Value tensor, Attribute fill);

/// Appends StableHLO ops to blocks. An op that would change nothing is left
/// out, so callers need not ask first.
class HloBuilder : public ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;
  using Attrs = ArrayRef<NamedAttribute>;
  using BodyFn = function_ref<SmallVector<Value>(ValueRange arguments)>;

  /// `name` is in the `stablehlo` dialect, unless it names another.
  Operation *createOp(StringRef name, TypeRange types, ValueRange operands,
                      Attrs attrs = {}, unsigned numRegions = 0);
  Value createValue(StringRef name, Type type, ValueRange operands,
                    Attrs attrs = {});
  /// An op whose result has the type of its last operand.
  Value createMap(StringRef name, ValueRange operands);

  /// Gives `region` a block that returns what `body` makes of its arguments.
  void addBody(Region &region, TypeRange types, BodyFn body);

  /// The attribute that `text` spells.
  Attribute parse(const Twine &text);
  /// `#stablehlo.NAME<KEY = [1, 2], ..., REST>`, without the empty lists.
  Attribute
  getDimensionNumbers(StringRef name,
                      ArrayRef<std::pair<StringRef, ArrayRef<int64_t>>> lists,
                      const Twine &rest = "");
  /// The `padding` attribute of the ops that slide a window.
  Attribute getPaddingAttr(ArrayRef<int64_t> low, ArrayRef<int64_t> high);

  /// `value` is a scalar, which fills `type`, or has all the elements.
  Value createConstant(Attribute value, RankedTensorType type);
  /// A tensor of `type` that is filled with `number`.
  Value createNumber(double number, Type type);
  Value createInteger(int64_t number, Type type);
  Value createIndex(int64_t number);

  Value createConvert(Value tensor, Type elementType);
  Value createBitcast(Value tensor, Type elementType);
  /// `direction` is one of StableHLO's, such as `LT`.
  Value createCompare(StringRef direction, Value lhs, Value rhs,
                      bool isTotalOrder = false);
  Value createSelect(Value condition, Value ifTrue, Value ifFalse);

  Value createReshape(Value tensor, ArrayRef<int64_t> shape);
  /// Dim `i` of `tensor` becomes dim `dims[i]` of the result, in any order.
  Value createBroadcast(Value tensor, ArrayRef<int64_t> shape,
                        ArrayRef<int64_t> dims = {});
  /// Dim `i` of the result is dim `permutation[i]` of `tensor`.
  Value createTranspose(Value tensor, ArrayRef<int64_t> permutation);
  Value createConcatenate(ValueRange tensors, int64_t dim);
  Value createPad(Value tensor, Value fill, const Padding &padding);

  /// The spans must lie within `tensor`, but for dynamic ones of one element,
  /// which are clamped to it.
  Value createSlice(Value tensor, ArrayRef<Span> spans);
  /// The part of `tensor` that has `shape` and starts at its origin.
  Value createCrop(Value tensor, ArrayRef<int64_t> shape);
  /// Writes `update` to the spans of `tensor`.
  Value createUpdate(Value tensor, Value update, ArrayRef<Span> spans);

  /// A loop that calls `body` with a counter, which goes from `start` up to
  /// `limit`, and then with the carried values. Returns their last ones.
  SmallVector<Value> createCountedLoop(Value start, Value limit, Value step,
                                       ValueRange carried, BodyFn body);

private:
  Value createReverse(Value tensor, ArrayRef<Span> spans);
  Value createLowest(const Span &span, int64_t dimSize);

  llvm::StringMap<Attribute> parsed;
  /// Ops are only appended, so a block's constants dominate all that follows.
  DenseMap<std::pair<Block *, Attribute>, Value> constants;
};

} // namespace mlir::dtensor::hlo

#endif // DTENSOR_LIB_CONVERSION_DTENSORTOSTABLEHLO_HLOBUILDER_H
