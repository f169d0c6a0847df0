//===- KernelBuilder.cpp - One generic from many --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "KernelBuilder.h"

#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::dtensor;

namespace {
/// Builds the body of the fused op. Every map here starts from its loops.
class KernelBuilder {
public:
  KernelBuilder(linalg::GenericOp root,
                function_ref<bool(OpOperand &)> shouldInline)
      : root(root), shouldInline(shouldInline), builder(root.getContext()) {
    builder.setInsertionPointToEnd(body.get());
  }

  void build(RewriterBase &rewriter);

private:
  SmallVector<Value> emitBody(linalg::GenericOp op, AffineMap loops);
  Value emitElement(OpOperand &operand, AffineMap map);
  Value addInput(Value tensor, AffineMap map);

  linalg::GenericOp root;
  function_ref<bool(OpOperand &)> shouldInline;
  std::unique_ptr<Block> body = std::make_unique<Block>();
  OpBuilder builder;
  SmallVector<Value> inputs, accumulators;
  SmallVector<AffineMap> maps;
  DenseMap<std::pair<Value, AffineMap>, Value> elements;
};
} // namespace

Value KernelBuilder::addInput(Value tensor, AffineMap map) {
  inputs.push_back(tensor);
  maps.push_back(map);
  return body->insertArgument(inputs.size() - 1, getElementTypeOrSelf(tensor),
                              tensor.getLoc());
}

Value KernelBuilder::emitElement(OpOperand &operand, AffineMap map) {
  Value tensor = operand.get();
  if (!isa<ShapedType>(tensor.getType()))
    return tensor;
  if (Value known = elements.lookup({tensor, map}))
    return known;

  Value element;
  if (Attribute splat = matchSplat(tensor)) {
    element = createScalar(builder, root.getLoc(), splat,
                           getElementTypeOrSelf(tensor));
  } else if (shouldInline(operand)) {
    auto producer = tensor.getDefiningOp<linalg::GenericOp>();
    AffineMap loops =
        inversePermutation(producer.getIndexingMapsArray().back());
    element = emitBody(producer, loops.compose(map)).front();
  } else {
    element = addInput(tensor, map);
  }
  return elements[{tensor, map}] = element;
}

/// Emits the body of `op` at the point of its iteration space that `loops`
/// gives, and returns what it yields.
SmallVector<Value> KernelBuilder::emitBody(linalg::GenericOp op,
                                           AffineMap loops) {
  IRMapping mapping;
  if (op == root)
    mapping.map(op.getRegionOutputArgs(), accumulators);
  for (OpOperand &operand : op->getOpOperands()) {
    BlockArgument argument = op.getMatchingBlockArgument(&operand);
    if (!argument.use_empty() && !mapping.contains(argument))
      mapping.map(
          argument,
          emitElement(operand,
                      op.getMatchingIndexingMap(&operand).compose(loops)));
  }

  for (Operation &nested : op.getBody()->without_terminator()) {
    auto index = dyn_cast<linalg::IndexOp>(nested);
    if (!index) {
      builder.clone(nested, mapping);
      continue;
    }
    SmallVector<Value> indices;
    for (unsigned dim : llvm::seq(loops.getNumDims()))
      indices.push_back(linalg::IndexOp::create(builder, index.getLoc(), dim));
    mapping.map(index.getResult(),
                affine::AffineApplyOp::create(builder, index.getLoc(),
                                              loops.getSubMap(index.getDim()),
                                              indices));
  }
  return llvm::map_to_vector(
      op.getBody()->getTerminator()->getOperands(),
      [&](Value yielded) { return mapping.lookupOrDefault(yielded); });
}

void KernelBuilder::build(RewriterBase &rewriter) {
  Location loc = root.getLoc();
  for (Value accumulator : root.getRegionOutputArgs())
    accumulators.push_back(body->addArgument(accumulator.getType(), loc));
  AffineMap identity = builder.getMultiDimIdentityMap(root.getNumLoops());
  linalg::YieldOp::create(builder, loc, emitBody(root, identity));

  SmallVector<AffineMap> rootMaps = root.getIndexingMapsArray();
  ArrayRef<AffineMap> outputMaps =
      ArrayRef(rootMaps).take_back(root.getNumDpsInits());
  auto getAllMaps = [&] {
    return llvm::to_vector(llvm::concat<const AffineMap>(maps, outputMaps));
  };
  // A loop gets its bounds from an operand. Where none is left to give them,
  // an unread input stands in for one that is gone.
  rewriter.setInsertionPoint(root);
  for (OpOperand *input : root.getDpsInputOperands()) {
    if (inversePermutation(concatAffineMaps(getAllMaps(), root.getContext())))
      break;
    auto type = dyn_cast<RankedTensorType>(input->get().getType());
    if (type)
      addInput(tensor::EmptyOp::create(
                   rewriter, loc,
                   tensor::getMixedSizes(rewriter, loc, input->get()),
                   type.getElementType()),
               root.getMatchingIndexingMap(input));
  }

  auto fused = linalg::GenericOp::create(
      rewriter, loc, root.getResultTypes(), inputs, root.getOutputs(),
      getAllMaps(), root.getIteratorTypesArray());
  fused.getRegion().push_back(body.release());
  copyPrecision(root, fused);
  rewriter.replaceOp(root, fused);
}

void dtensor::buildFusedKernel(RewriterBase &rewriter, linalg::GenericOp root,
                               function_ref<bool(OpOperand &)> shouldInline) {
  KernelBuilder(root, shouldInline).build(rewriter);
}
