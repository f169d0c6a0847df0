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

/// Makes `op`, which runs on a block, start from the first element in place of
/// an init, and pass over padding.
static void startFromFirst(linalg::GenericOp op, const LocalOp &local) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  SmallVector<unsigned> loops;
  op.getReductionDims(loops);
  auto offsets = llvm::map_to_vector(loops, [&](unsigned loop) {
    OpBuilder::InsertionGuard guard(local.context.getBuilder());
    local.context.getBuilder().setInsertionPoint(op);
    return local.createOffset(loop);
  });

  Operation *yield = op.getBody()->getTerminator();
  b.setInsertionPoint(yield);
  Value isFirst = arith::ConstantIntOp::create(b, 1, /*width=*/1),
        isReal = isFirst;
  for (auto [loop, offset] : llvm::zip_equal(loops, offsets)) {
    Value index = linalg::IndexOp::create(b, loop);
    isFirst = b.createOrFold<arith::AndIOp>(
        createIsBelow(b, b.getLoc(), index, 1), isFirst);
    if (local.isPadded(loop))
      isReal = b.createOrFold<arith::AndIOp>(
          createIsBelow(b, b.getLoc(), arith::AddIOp::create(b, index, offset),
                        local.rule.factors[loop].size),
          isReal);
  }
  for (auto [yielded, element, accumulator] :
       llvm::zip_equal(yield->getOpOperands(), op.getRegionInputArgs(),
                       op.getRegionOutputArgs())) {
    Value next =
        b.createOrFold<arith::SelectOp>(isReal, yielded.get(), accumulator);
    yielded.set(arith::SelectOp::create(b, isFirst, element, next));
  }
}

SmallVector<Value> dtensor::createExchangedReduction(linalg::LinalgOp op,
                                                     LocalOp &local) {
  OpBuilder &builder = local.context.getBuilder();
  Location loc = op.getLoc();
  IRRewriter rewriter(op.getContext());
  size_t count = op->getNumResults();
  SmallVector<Value> inputs(ArrayRef(local.operands).take_front(count));
  SmallVector<Value> inits(ArrayRef(local.operands).take_back(count));
  auto createReduction = [&](ValueRange from, ValueRange into) {
    auto operands = llvm::to_vector(llvm::concat<Value>(from, into));
    return generalize(rewriter, cast<linalg::LinalgOp>(local.context.cloneLocal(
                                    op, operands, local.resultTypes)));
  };

  // The inits only give the first stage its shapes.
  linalg::GenericOp own = createReduction(inputs, inits);
  own->removeAttr(DTensorDialect::kAssociativeAttr);
  startFromFirst(own, local);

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
  for (auto [input, result] : llvm::zip_equal(inputs, own.getResults())) {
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
  return createReduction(inputs, inits)->getResults();
}
