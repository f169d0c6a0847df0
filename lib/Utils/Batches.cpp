//===- Batches.cpp - Collectives of several operands ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Utils/Batches.h"

#include "dtensor/Dialect/DTensor/Reasons.h"
#include "dtensor/Support/RingModel.h"

#include "mlir/IR/Iterators.h"

using namespace mlir;
using namespace mlir::dtensor;

/// The attribute that holds an entry for each operand, in the ops that split.
static constexpr StringLiteral kDims = "dims";

double dtensor::getBytesSent(OpResult result) {
  auto op = cast<CollectiveOpInterface>(result.getOwner());
  int64_t size = op.getDeviceGroups().getGroupSize();
  if (isa<AllReduceOp>(op))
    return ring::allReduce(getTensorBytes(result.getType()), size);
  Value block = isa<AllGatherOp>(op) ? getInputOf(result) : result;
  return getTensorBytes(block.getType()) * static_cast<double>(size - 1);
}

static Operation *create(OpBuilder &builder, ArrayRef<OpResult> models,
                         ValueRange inputs, TypeRange types) {
  Operation *model = models.front().getOwner();
  NamedAttrList attrs(model->getAttrDictionary());
  if (attrs.get(kDims))
    attrs.set(kDims, builder.getArrayAttr(
                         llvm::map_to_vector(models, [](OpResult result) {
                           return result.getOwner()->getAttrOfType<ArrayAttr>(
                               kDims)[result.getResultNumber()];
                         })));
  if (llvm::any_of(models, [](OpResult result) { return getReason(result); }))
    attrs.set(DTensorDialect::kReasonsAttr,
              builder.getArrayAttr(
                  llvm::map_to_vector(models, [](OpResult result) -> Attribute {
                    return getShownReason(result.getOwner(),
                                          result.getResultNumber());
                  })));
  auto locs = llvm::map_to_vector(models, [](OpResult result) {
    return getOperandLoc(result.getOwner(), result.getResultNumber());
  });
  // Unlike the usual builder, this one keeps locations that are repeated.
  Location loc = locs.size() == 1
                     ? locs.front()
                     : FusedLoc::get(builder.getContext(), locs, Attribute());
  return builder.create(loc, model->getName().getIdentifier(), inputs, types,
                        attrs);
}

Operation *dtensor::createBatch(OpBuilder &builder,
                                ArrayRef<OpResult> results) {
  return create(builder, results, llvm::map_to_vector(results, getInputOf),
                llvm::map_to_vector(
                    results, [](OpResult result) { return result.getType(); }));
}

Value dtensor::createLike(OpBuilder &builder, OpResult result, Value input,
                          Type type) {
  return create(builder, result, input, type)->getResult(0);
}

void dtensor::dropUnusedResults(RewriterBase &rewriter, Operation *op) {
  SmallVector<OpResult> used = llvm::filter_to_vector(
      op->getResults(), [](OpResult result) { return !result.use_empty(); });
  if (used.size() == op->getNumResults())
    return;
  if (!used.empty()) {
    rewriter.setInsertionPoint(op);
    Operation *smaller = createBatch(rewriter, used);
    for (auto [old, kept] : llvm::zip_equal(used, smaller->getResults()))
      rewriter.replaceAllUsesWith(old, kept);
  }
  rewriter.eraseOp(op);
}

void dtensor::eraseUnused(Operation *function) {
  IRRewriter rewriter(function->getContext());
  function->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (isBatch(op))
      dropUnusedResults(rewriter, op);
    else if (op != function && isOpTriviallyDead(op))
      op->erase();
  });
}
