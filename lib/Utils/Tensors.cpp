//===- Tensors.cpp - Building small tensor computations -------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Utils/Tensors.h"

#include "dtensor/Dialect/DTensor/DTensorAttrs.h"
#include "dtensor/Utils/Structured.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::dtensor;

Value dtensor::createScalar(OpBuilder &builder, Location loc, Attribute value,
                            Type type) {
  if (auto parts = dyn_cast<ArrayAttr>(value))
    return complex::ConstantOp::create(builder, loc, type, parts);
  return arith::ConstantOp::create(builder, loc, cast<TypedAttr>(value));
}

Value dtensor::createZero(OpBuilder &builder, Location loc, Type type) {
  auto complex = dyn_cast<ComplexType>(type);
  if (!complex)
    return createScalar(builder, loc, builder.getZeroAttr(type), type);
  Attribute zero = builder.getZeroAttr(complex.getElementType());
  return createScalar(builder, loc, builder.getArrayAttr({zero, zero}), type);
}

std::optional<unsigned> dtensor::matchCopiedInput(linalg::LinalgOp op) {
  if (op->getNumResults() != 1)
    return std::nullopt;
  // The body is much quicker to look at than the maps.
  auto yielded =
      dyn_cast<BlockArgument>(op.getBlock()->getTerminator()->getOperand(0));
  if (!yielded || yielded.getOwner() != op.getBlock() ||
      yielded.getArgNumber() >= getNumInputs(op) ||
      op.getNumReductionLoops() != 0 ||
      !op.getIndexingMapsArray().back().isPermutation())
    return std::nullopt;
  return yielded.getArgNumber();
}

/// The value that all the elements of the result of `op` come from, if any.
static Value getElementSource(Operation *op) {
  if (isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp, tensor::ReshapeOp,
          tensor::ExtractSliceOp, tensor::SplatOp, tensor::ExtractOp>(op))
    return op->getOperand(0);
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured || op->getNumResults() != 1)
    return {};
  if (std::optional<unsigned> input = matchCopiedInput(structured))
    return op->getOperand(*input);
  Value yielded = structured.getBlock()->getTerminator()->getOperand(0);
  Operation *maker = yielded.getDefiningOp();
  bool isComputed = maker && maker->getParentOp() == op &&
                    maker->getNumOperands() != 0 &&
                    !isa<tensor::ExtractOp>(maker);
  if (isComputed || structured.getNumReductionLoops() != 0 ||
      !structured.getIndexingMapsArray().back().isPermutation())
    return {};
  return yielded;
}

Attribute dtensor::matchSplat(Value value) {
  while (Operation *op = value ? value.getDefiningOp() : nullptr) {
    Attribute constant;
    if (!matchPattern(op, m_Constant(&constant))) {
      value = getElementSource(op);
      continue;
    }
    if (auto splat = dyn_cast<SplatElementsAttr>(constant))
      return splat.getSplatValue<Attribute>();
    return isa<IntegerAttr, FloatAttr, ArrayAttr>(constant) ? constant
                                                            : nullptr;
  }
  return {};
}

/// The scalar, or the tensor of rank 0, that all the elements of `value` are
/// copies of; null if there is none.
static Value findRepeated(Value value) {
  while (value && getRank(value.getType()) != 0) {
    Operation *op = value.getDefiningOp();
    value = op ? getElementSource(op) : Value();
    if (value && value.getParentBlock()->getParentOp() == op)
      return {};
  }
  return value;
}

bool dtensor::isRepeated(Value value) {
  return findRepeated(value) || matchSplat(value);
}

Value dtensor::createRepeatedScalar(OpBuilder &builder, Location loc,
                                    Value value) {
  if (Attribute constant = matchSplat(value))
    return createScalar(builder, loc, constant, getElementTypeOrSelf(value));
  Value source = findRepeated(value);
  if (isa<RankedTensorType>(source.getType()))
    return tensor::ExtractOp::create(builder, loc, source, ValueRange());
  return source;
}

std::optional<unsigned> dtensor::matchIota(Value tensor) {
  auto op = tensor.getDefiningOp<linalg::GenericOp>();
  if (!op || op->getNumResults() != 1 ||
      !op.getIndexingMapsArray().back().isIdentity())
    return std::nullopt;
  Value element = op.getBody()->getTerminator()->getOperand(0);
  if (auto cast = element.getDefiningOp<arith::IndexCastOp>())
    element = cast.getIn();
  auto index = element.getDefiningOp<linalg::IndexOp>();
  if (!index || index->getParentOp() != op)
    return std::nullopt;
  return index.getDim();
}

Value dtensor::createFilled(OpBuilder &builder, Location loc,
                            ArrayRef<OpFoldResult> sizes, Value scalar) {
  Value empty = tensor::EmptyOp::create(builder, loc, sizes, scalar.getType());
  return linalg::FillOp::create(builder, loc, scalar, empty).getResult(0);
}

Value dtensor::createElementwise(
    OpBuilder &builder, Location loc, ValueRange inputs, Type elementType,
    function_ref<Value(OpBuilder &, ValueRange)> body) {
  auto sizes = tensor::getMixedSizes(builder, loc, inputs.front());
  Value empty = tensor::EmptyOp::create(builder, loc, sizes, elementType);
  SmallVector<AffineMap> maps(inputs.size() + 1,
                              builder.getMultiDimIdentityMap(sizes.size()));
  SmallVector<utils::IteratorType> iterators(sizes.size(),
                                             utils::IteratorType::parallel);
  auto buildBody = [&](OpBuilder &nested, Location, ValueRange arguments) {
    linalg::YieldOp::create(nested, loc, body(nested, arguments.drop_back()));
  };
  return linalg::GenericOp::create(builder, loc, empty.getType(), inputs, empty,
                                   maps, iterators, buildBody)
      .getResult(0);
}

SmallVector<Value> dtensor::createInlined(OpBuilder &builder, Region &region,
                                          ValueRange arguments) {
  IRMapping mapping;
  mapping.map(region.getArguments(), arguments);
  for (Operation &op : region.front().without_terminator())
    builder.clone(op, mapping);
  return llvm::map_to_vector(
      region.front().getTerminator()->getOperands(),
      [&](Value yielded) { return mapping.lookupOrDefault(yielded); });
}

Value dtensor::createFloatCast(OpBuilder &builder, Location loc, Value tensor,
                               Type elementType) {
  auto convert = [&](OpBuilder &nested, ValueRange elements) {
    return convertScalarToDtype(nested, loc, elements[0], elementType,
                                /*isUnsignedCast=*/false);
  };
  // A constant stays evident, so that an identity is still seen to be one.
  if (auto splat = dyn_cast_if_present<FloatAttr>(matchSplat(tensor)))
    return createFilled(
        builder, loc, tensor::getMixedSizes(builder, loc, tensor),
        createScalar(builder, loc,
                     FloatAttr::get(elementType, splat.getValueAsDouble()),
                     elementType));
  return createElementwise(builder, loc, tensor, elementType, convert);
}

Value dtensor::createReshape(OpBuilder &builder, Location loc, Value tensor,
                             ArrayRef<int64_t> shape) {
  RankedTensorType from = getTensorType(tensor), to = from.clone(shape);
  if (from == to)
    return tensor;
  if (to.getNumElements() == 0)
    return tensor::EmptyOp::create(builder, loc, shape, to.getElementType());
  assert(from.getNumElements() == to.getNumElements() &&
         "a reshape keeps the elements");
  if (auto groups = getReassociationIndicesForReshape(from, to)) {
    if (from.getRank() > to.getRank())
      return tensor::CollapseShapeOp::create(builder, loc, to, tensor, *groups);
    return tensor::ExpandShapeOp::create(builder, loc, to, tensor, *groups);
  }
  Value flat = createReshape(builder, loc, tensor, to.getNumElements());
  return createReshape(builder, loc, flat, shape);
}

Value dtensor::createDirectReshape(OpBuilder &builder, Location loc,
                                   Value tensor, ArrayRef<int64_t> shape) {
  Value sizes = arith::ConstantOp::create(builder, loc,
                                          builder.getIndexTensorAttr(shape));
  return tensor::ReshapeOp::create(
      builder, loc, getTensorType(tensor).clone(shape), tensor, sizes);
}

Value dtensor::createTranspose(OpBuilder &builder, Location loc, Value tensor,
                               ArrayRef<int64_t> permutation) {
  if (isIdentityPermutation(permutation))
    return tensor;
  auto sizes = applyPermutation(tensor::getMixedSizes(builder, loc, tensor),
                                permutation);
  Value empty = tensor::EmptyOp::create(builder, loc, sizes,
                                        getTensorType(tensor).getElementType());
  return linalg::TransposeOp::create(builder, loc, tensor, empty, permutation)
      ->getResult(0);
}

Value dtensor::createSliceAlong(OpBuilder &builder, Location loc, Value tensor,
                                unsigned dim, OpFoldResult offset,
                                int64_t size) {
  auto sizes = tensor::getMixedSizes(builder, loc, tensor);
  SmallVector<OpFoldResult> offsets(sizes.size(), builder.getIndexAttr(0));
  SmallVector<OpFoldResult> strides(sizes.size(), builder.getIndexAttr(1));
  offsets[dim] = offset;
  sizes[dim] = builder.getIndexAttr(size);
  return builder.createOrFold<tensor::ExtractSliceOp>(loc, tensor, offsets,
                                                      sizes, strides);
}

Value dtensor::createInsertAlong(OpBuilder &builder, Location loc, Value piece,
                                 Value tensor, unsigned dim,
                                 OpFoldResult offset) {
  auto sizes = tensor::getMixedSizes(builder, loc, piece);
  SmallVector<OpFoldResult> offsets(sizes.size(), builder.getIndexAttr(0));
  SmallVector<OpFoldResult> strides(sizes.size(), builder.getIndexAttr(1));
  offsets[dim] = offset;
  return tensor::InsertSliceOp::create(builder, loc, piece, tensor, offsets,
                                       sizes, strides);
}

Value dtensor::createResize(OpBuilder &builder, Location loc, Value tensor,
                            ArrayRef<int64_t> shape) {
  OpFoldResult zero = builder.getIndexAttr(0);
  for (auto [dim, size] : llvm::enumerate(shape)) {
    RankedTensorType type = getTensorType(tensor);
    if (size < type.getDimSize(dim)) {
      tensor = createSliceAlong(builder, loc, tensor, dim, zero, size);
    } else if (size > type.getDimSize(dim)) {
      auto sizes = tensor::getMixedSizes(builder, loc, tensor);
      sizes[dim] = builder.getIndexAttr(size);
      Value zeros = createFilled(
          builder, loc, sizes, createZero(builder, loc, type.getElementType()));
      tensor = createInsertAlong(builder, loc, tensor, zeros, dim, zero);
    }
  }
  return tensor;
}

bool dtensor::hasStaticTensors(Operation *op) {
  auto isStatic = [](Type type) {
    auto shaped = dyn_cast<ShapedType>(type);
    return !shaped || (isa<RankedTensorType>(type) && shaped.hasStaticShape());
  };
  return llvm::all_of(op->getOperandTypes(), isStatic) &&
         llvm::all_of(op->getResultTypes(), isStatic);
}

void dtensor::copyPrecision(Operation *from, Operation *to) {
  for (StringRef name :
       {DTensorDialect::kPrecisionAttr, DTensorDialect::kAlgorithmAttr})
    if (Attribute value = from->getDiscardableAttr(name))
      to->setDiscardableAttr(name, value);
}

linalg::GenericOp dtensor::generalize(RewriterBase &rewriter,
                                      linalg::LinalgOp op) {
  if (auto generic = dyn_cast<linalg::GenericOp>(*op))
    return generic;
  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPoint(op);
  auto generic = linalg::GenericOp::create(
      rewriter, op.getLoc(), op->getResultTypes(), op.getDpsInputs(),
      op.getDpsInits(), op.getIndexingMapsArray(), op.getIteratorTypesArray());
  generic.getRegion().takeBody(op->getRegion(0));
  copyPrecision(op, generic);
  rewriter.replaceOp(op, generic);
  return generic;
}

void dtensor::eraseDeadOps(Operation *root) {
  root->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op != root && isOpTriviallyDead(op))
      op->erase();
  });
}
