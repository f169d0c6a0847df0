//===- LinalgCombiners.cpp - Reductions that no collective does -----------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "LinalgCombiners.h"
#include "dtensor/Dialect/DTensor/Reasons.h"
#include "dtensor/Utils/Indices.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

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

/// The loops that a device may reduce before the gather. The elements combine
/// in the order of the loops, and a block holds consecutive ones only from the
/// last split loop on. So unless the body commutes, earlier loops must wait.
static llvm::SmallBitVector findEarlyLoops(linalg::LinalgOp op,
                                           const LocalOp &local) {
  bool commutes = matchCommutativeOp(*op.getBlock());
  llvm::SmallBitVector early(op.getNumLoops());
  for (auto [loop, iterator] : llvm::enumerate(op.getIteratorTypesArray())) {
    if (iterator != utils::IteratorType::reduction)
      continue;
    if (!commutes && !local.split[loop].empty())
      early.reset();
    early.set(loop);
  }
  return early;
}

/// Reduces the device's own `inputs` along the loops `early`, without the
/// inits, which must count only once. The body has no known identity, so each
/// element and each result gets a flag that says whether it holds anything.
/// That is associative too. The results keep the order of the other dims.
static ValueRange reduceBlock(linalg::LinalgOp op, const LocalOp &local,
                              ValueRange inputs,
                              const llvm::SmallBitVector &early) {
  OpBuilder &builder = local.context.getBuilder();
  Location loc = op.getLoc();
  SmallVector<Value> flaggedInputs(inputs);
  flaggedInputs.push_back(createRealFlags(op, local, inputs.front()));

  AffineMap inputMap = op.getIndexingMapsArray().front();
  SmallVector<unsigned> keptLoops;
  SmallVector<OpFoldResult> sizes;
  for (unsigned dim : llvm::seq(inputMap.getNumResults())) {
    if (unsigned loop = inputMap.getDimPosition(dim); !early[loop]) {
      keptLoops.push_back(loop);
      sizes.push_back(builder.getIndexAttr(local.getBlockSize(loop)));
    }
  }
  auto inits = llvm::map_to_vector(flaggedInputs, [&](Value input) {
    return createFilled(builder, loc, sizes,
                        createZero(builder, loc, getElementTypeOrSelf(input)));
  });
  SmallVector<AffineMap> maps(inits.size(), inputMap);
  maps.append(inits.size(), AffineMap::getMultiDimMapWithTargets(
                                op.getNumLoops(), keptLoops, op.getContext()));
  SmallVector<utils::IteratorType> iterators(op.getNumLoops(),
                                             utils::IteratorType::reduction);
  for (unsigned loop : keptLoops)
    iterators[loop] = utils::IteratorType::parallel;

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
  auto own =
      linalg::GenericOp::create(builder, loc, ValueRange(inits).getTypes(),
                                flaggedInputs, inits, maps, iterators, combine);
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
  llvm::SmallBitVector early = findEarlyLoops(op, local);
  ValueRange own = reduceBlock(op, local, inputs, early);

  // The results stand in for the inputs. Along a dim that has been reduced,
  // they have an element for each block that is not all padding.
  AffineMap inputMap = op.getIndexingMapsArray().front(),
            resultMap = op.getIndexingMapsArray().back();
  Shape unit, gathered;
  Sharding split(inputMap.getNumResults());
  for (unsigned dim : llvm::seq(inputMap.getNumResults())) {
    unsigned loop = inputMap.getDimPosition(dim);
    int64_t block = local.getBlockSize(loop);
    int64_t size = local.rule.factors[loop].size;
    unit.push_back(early[loop] ? 1 : block);
    if (resultMap.isFunctionOfDim(loop)) {
      gathered.push_back(block);
      continue;
    }
    gathered.push_back(early[loop] ? getBlockSize(size, block) : size);
    split.dims[dim] = local.split[loop];
  }
  ReasonScope reason(
      builder,
      "no collective has this reducer, so the blocks' results are gathered");
  for (auto [input, result] : llvm::zip_equal(inputs, own)) {
    Value part = createReshape(builder, loc, result, unit);
    input =
        AllGatherOp::create(builder, loc, getTensorType(part).clone(gathered),
                            part, local.context.getMesh(), split)
            .getResult(0);
  }
  inputs.append(inits);
  return local.context.cloneLocal(op, inputs, local.resultTypes)->getResults();
}
