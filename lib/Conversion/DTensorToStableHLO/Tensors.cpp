//===- Tensors.cpp - The tensor dialect as StableHLO ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Vectorizer.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::dtensor;
using namespace mlir::dtensor::hlo;

/// `start` without a clamp to `0` through `last`, if it has one.
static Value skipClamp(Value start, int64_t last) {
  auto upper = start.getDefiningOp<arith::MinSIOp>();
  auto lower = upper ? upper.getLhs().getDefiningOp<arith::MaxSIOp>() : nullptr;
  return lower && getConstantIntValue(upper.getRhs()) == last &&
                 getConstantIntValue(lower.getRhs()) == 0
             ? lower.getLhs()
             : start;
}

/// `size` elements of a dim of `extent`, which are `step` apart.
static Span getSpan(Converter &converter, OpFoldResult start, int64_t extent,
                    int64_t size = 1, int64_t step = 1) {
  Span span{size, step};
  std::optional<int64_t> constant = getConstantIntValue(start);
  span.constant = constant.value_or(0);
  if (!constant) {
    // XLA clamps a dynamic start by itself.
    auto dynamic = cast<Value>(start);
    span.dynamic = converter.lookUp(
        step > 0 ? skipClamp(dynamic, extent - span.getReach()) : dynamic);
  } else if (span.getLowest() < 0 ||
             span.getLowest() + span.getReach() > extent) {
    // Code that never runs may be out of bounds, but must still verify.
    span.dynamic = converter.getBuilder().createIndex(0);
  }
  return span;
}

static SmallVector<Span> getSpans(Converter &converter, Value tensor,
                                  ValueRange indices) {
  SmallVector<Span> spans;
  for (auto [index, extent] : llvm::zip_equal(indices, getShape(tensor)))
    spans.push_back(getSpan(converter, index, extent));
  return spans;
}

static FailureOr<SmallVector<Span>>
getSpans(Converter &converter, Value tensor,
         OffsetSizeAndStrideOpInterface op) {
  SmallVector<Span> spans;
  for (auto [start, extent, size, stride] :
       llvm::zip_equal(op.getMixedOffsets(), getShape(tensor),
                       op.getStaticSizes(), op.getMixedStrides())) {
    std::optional<int64_t> step = getConstantIntValue(stride);
    if (step.value_or(0) == 0)
      return refuse(op) << "strides must be static, and not zero";
    spans.push_back(getSpan(converter, start, extent, size, *step));
  }
  return spans;
}

namespace {
/// Each of the ops has one result, of `type`.
struct TensorConverter {
  FailureOr<Value> convert(tensor::ExtractSliceOp op) const {
    FailureOr<SmallVector<Span>> spans =
        getSpans(converter, op.getSource(), op);
    if (failed(spans))
      return failure();
    return b.createReshape(
        b.createSlice(converter.lookUp(op.getSource()), *spans),
        type.getShape());
  }

  FailureOr<Value> convert(tensor::InsertSliceOp op) const {
    Value dest = converter.lookUp(op.getDest());
    if (op.getSourceType().getNumElements() == 0)
      return dest;
    FailureOr<SmallVector<Span>> spans = getSpans(converter, dest, op);
    if (failed(spans))
      return failure();
    return b.createUpdate(
        dest,
        b.createReshape(converter.lookUp(op.getSource()), op.getStaticSizes()),
        *spans);
  }

  FailureOr<Value> convert(tensor::ExtractOp op) const {
    Value source = converter.lookUp(op.getTensor());
    if (llvm::is_contained(getShape(source), 0))
      return b.createNumber(0, type);
    return b.createReshape(
        b.createSlice(source, getSpans(converter, source, op.getIndices())),
        {});
  }

  FailureOr<Value> convert(tensor::InsertOp op) const {
    Value dest = converter.lookUp(op.getDest());
    Value update = b.createReshape(converter.lookUp(op.getScalar()),
                                   Shape(type.getRank(), 1));
    return b.createUpdate(dest, update,
                          getSpans(converter, dest, op.getIndices()));
  }

  FailureOr<Value> convert(tensor::FromElementsOp op) const {
    auto elements = llvm::map_to_vector(op.getElements(), [&](Value element) {
      return b.createReshape(converter.lookUp(element), {1});
    });
    return b.createReshape(b.createConcatenate(elements, 0), type.getShape());
  }

  /// Computes a region that takes the indices of an element of the result.
  FailureOr<Value> generate(Operation *op) const {
    if (failed(verifyScalarCode(op)))
      return failure();
    Vectorizer vectorizer(converter, type.getShape());
    Block &body = op->getRegion(0).front();
    for (BlockArgument index : body.getArguments())
      vectorizer.bind(index, vectorizer.getIndex(index.getArgNumber()));
    return vectorizer.write(vectorizer.get(body.getTerminator()->getOperand(0)),
                            b.getMultiDimIdentityMap(type.getRank()));
  }

  FailureOr<Value> convert(tensor::PadOp op) const {
    Value source = converter.lookUp(op.getSource());
    Padding padding(type.getRank());
    SmallVector<Span> spans;
    for (auto [dim, low, size, extent] : llvm::enumerate(
             op.getMixedLowPad(), getShape(source), type.getShape())) {
      spans.push_back(getSpan(converter, low, extent, size));
      padding.low[dim] = spans.back().constant;
      padding.high[dim] = extent - size - padding.low[dim];
    }
    if (Value fill = op.getConstantPaddingValue();
        fill && getConstantIntValues(op.getMixedLowPad()))
      return b.createPad(source, converter.lookUp(fill), padding);
    FailureOr<Value> filled = generate(op);
    if (failed(filled) || op.getSourceType().getNumElements() == 0)
      return filled;
    return b.createUpdate(*filled, source, spans);
  }

  FailureOr<Value> convert(Operation *op) const {
    return TypeSwitch<Operation *, FailureOr<Value>>(op)
        .Case<tensor::ExtractOp, tensor::ExtractSliceOp, tensor::FromElementsOp,
              tensor::InsertOp, tensor::InsertSliceOp, tensor::PadOp>(
            [&](auto op) { return convert(op); })
        .Case<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp,
              tensor::ReshapeOp>([&](Operation *op) {
          return b.createReshape(converter.lookUp(op->getOperand(0)),
                                 type.getShape());
        })
        .Case([&](tensor::BitcastOp op) {
          return b.createBitcast(converter.lookUp(op.getSource()),
                                 type.getElementType());
        })
        .Case([&](tensor::ConcatOp op) {
          return b.createConcatenate(converter.lookUp(op.getInputs()),
                                     op.getDim());
        })
        .Case([&](tensor::DimOp op) {
          Value shape =
              b.createConstant(b.getI64TensorAttr(getShape(op.getSource())),
                               type.clone(static_cast<int64_t>(
                                   getShape(op.getSource()).size())));
          return b.createReshape(
              b.createSlice(shape, getSpans(converter, shape, op.getIndex())),
              {});
        })
        .Case([&](tensor::GenerateOp op) { return generate(op); })
        .Case([&](tensor::SplatOp op) {
          return b.createBroadcast(converter.lookUp(op.getInput()),
                                   type.getShape());
        })
        .Default(
            [](Operation *op) { return refuse(op) << "it has no such op"; });
  }

  Converter &converter;
  HloBuilder &b;
  RankedTensorType type;
};
} // namespace

Results hlo::convertTensorOp(Converter &converter, Operation *op) {
  FailureOr<Value> result =
      TensorConverter{converter, converter.getBuilder(),
                      convertType(op->getResultTypes()[0])}
          .convert(op);
  if (failed(result))
    return failure();
  return SmallVector<Value>{*result};
}
