//===- LinalgCombiners.cpp - Reductions that no collective does -----------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "LinalgCombiners.h"
#include "dtensor/Dialect/DTensor/Reasons.h"
#include "dtensor/Utils/Indices.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::dtensor;

bool dtensor::isAssociativeReduction(linalg::LinalgOp op) {
  int64_t count = op.getNumDpsInits();
  if (!op->hasAttr(DTensorDialect::kAssociativeAttr) ||
      op.getNumDpsInputs() != count || op.hasIndexSemantics() ||
      op.hasDynamicShape() || !isMemoryEffectFree(op) ||
      llvm::is_contained(op.getStaticLoopRanges(), 0))
    return false;
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  TypeRange types = op.getBlock()->getArgumentTypes();
  return maps.front().isPermutation() && maps.back().isProjectedPermutation() &&
         llvm::all_equal(ArrayRef(maps).take_front(count)) &&
         llvm::all_equal(ArrayRef(maps).take_back(count)) &&
         types.take_front(count) == types.take_back(count);
}

/// Flags for the elements of `block`, an input of `op`, that are not padding.
static Value createRealFlags(linalg::LinalgOp op, const LocalOp &local,
                             Value block) {
  OpBuilder &builder = local.context.getBuilder();
  Location loc = op.getLoc();
  AffineMap map = op.getIndexingMapsArray().front();
  SmallVector<std::pair<unsigned, Value>> paddedDims;
  for (unsigned dim : llvm::seq(map.getNumResults()))
    if (unsigned loop = map.getDimPosition(dim);
        local.rule.factors[loop].kind == OpRule::FactorKind::Exchanged &&
        local.isPadded(loop))
      paddedDims.emplace_back(dim, local.createOffset(loop));
  auto isReal = [&](OpBuilder &nested, ValueRange) {
    Value all = arith::ConstantIntOp::create(nested, loc, 1, /*width=*/1);
    for (auto [dim, offset] : paddedDims)
      all = nested.createOrFold<arith::AndIOp>(
          loc, local.createIsReal(nested, map.getDimPosition(dim), dim, offset),
          all);
    return all;
  };
  return createElementwise(builder, loc, block, builder.getI1Type(), isReal);
}

/// Reduces the device's own `inputs`, without the inits, which must count only
/// once. The body has no known identity, so each element and each result gets a
/// flag that says whether it holds anything. That is associative too.
static ValueRange reduceBlock(linalg::LinalgOp op, const LocalOp &local,
                              ValueRange inputs, ValueRange shapes) {
  OpBuilder &builder = local.context.getBuilder();
  Location loc = op.getLoc();
  SmallVector<Value> flaggedInputs(inputs), inits(shapes);
  flaggedInputs.push_back(createRealFlags(op, local, inputs.front()));
  inits.push_back(createFilled(builder, loc,
                               tensor::getMixedSizes(builder, loc, inits[0]),
                               createZero(builder, loc, builder.getI1Type())));
  SmallVector<AffineMap> maps(inits.size(), op.getIndexingMapsArray().front());
  maps.append(inits.size(), op.getIndexingMapsArray().back());

  // The copy's body reads the device's own form of what the op's body captures.
  Operation *copy = local.clone();
  auto combine = [&](OpBuilder &nested, Location, ValueRange arguments) {
    ImplicitLocOpBuilder b(loc, nested);
    ValueRange next = arguments.take_front(inits.size()),
               soFar = arguments.take_back(inits.size());
    SmallVector<Value> unflagged(next.drop_back());
    llvm::append_range(unflagged, soFar.drop_back());
    SmallVector<Value> results =
        createInlined(b, copy->getRegion(0), unflagged);
    for (auto [result, element, accumulator] : llvm::zip(results, next, soFar))
      result = arith::SelectOp::create(
          b, soFar.back(),
          arith::SelectOp::create(b, next.back(), result, accumulator),
          element);
    results.push_back(arith::OrIOp::create(b, soFar.back(), next.back()));
    linalg::YieldOp::create(b, results);
  };
  auto own = linalg::GenericOp::create(
      builder, loc, ValueRange(inits).getTypes(), flaggedInputs, inits, maps,
      op.getIteratorTypesArray(), combine);
  own->setAttr(DTensorDialect::kAssociativeAttr, builder.getUnitAttr());
  copy->erase();
  return own.getResults().drop_back();
}

SmallVector<Value> dtensor::createExchangedReduction(linalg::LinalgOp op,
                                                     LocalOp &local) {
  OpBuilder &builder = local.context.getBuilder();
  Location loc = op.getLoc();
  size_t count = op->getNumResults();
  SmallVector<Value> inputs(ArrayRef(local.operands).take_front(count));
  SmallVector<Value> inits(ArrayRef(local.operands).take_back(count));
  ValueRange own = reduceBlock(op, local, inputs, inits);

  // The results stand in for the inputs, with an element for each block of a
  // reduced dim that is not all padding.
  AffineMap inputMap = op.getIndexingMapsArray().front(),
            resultMap = op.getIndexingMapsArray().back();
  Shape unit, gathered;
  Sharding split(inputMap.getNumResults());
  SmallVector<int64_t> permutation;
  for (unsigned dim : llvm::seq(inputMap.getNumResults())) {
    unsigned loop = inputMap.getDimPosition(dim);
    int64_t block = local.getBlockSize(loop);
    std::optional<unsigned> kept =
        resultMap.getResultPosition(inputMap.getResult(dim));
    unit.push_back(kept ? block : 1);
    gathered.push_back(
        kept ? block : getBlockSize(local.rule.factors[loop].size, block));
    if (kept)
      permutation.push_back(*kept);
    else
      split.dims[dim] = local.split[loop];
  }
  for (auto [input, result] : llvm::zip_equal(inputs, own)) {
    Value part = createReshape(
        builder, loc, createTranspose(builder, loc, result, permutation), unit);
    input =
        AllGatherOp::create(builder,
                            addReason(loc, "no collective has this reducer, so "
                                           "the blocks' results are gathered"),
                            getTensorType(part).clone(gathered), part,
                            local.context.getMesh(), split)
            .getResult(0);
  }
  inputs.append(inits);
  return local.context.cloneLocal(op, inputs, local.resultTypes)->getResults();
}
