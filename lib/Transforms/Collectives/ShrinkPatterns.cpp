//===- ShrinkPatterns.cpp - Moving smaller tensors ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "CleanupPatterns.h"
#include "dtensor/Expanders/Linearity.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::dtensor;

/// The `arith` op that does all the work of `op`, if that is to convert each
/// element of its first operand. All these casts keep the zeros that
/// collectives pad with.
static Operation *matchCast(Operation *op) {
  if (auto structured = dyn_cast_if_present<linalg::LinalgOp>(op)) {
    Block *body = structured.getBlock();
    if (op->getNumResults() != 1 || structured.getNumDpsInputs() != 1 ||
        !llvm::hasNItems(*body, 2) ||
        !llvm::all_of(structured.getIndexingMapsArray(),
                      [](AffineMap map) { return map.isIdentity(); }) ||
        !llvm::equal(body->front().getOperands(),
                     body->getArguments().take_front()) ||
        !llvm::equal(body->front().getResults(), body->back().getOperands()))
      return nullptr;
    op = &body->front();
  }
  if (!isa_and_present<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp,
                       arith::TruncFOp, arith::TruncIOp, arith::SIToFPOp,
                       arith::UIToFPOp, arith::FPToSIOp, arith::FPToUIOp>(op))
    return nullptr;
  // The runtime moves nothing narrower than a byte but booleans, and no 8-bit
  // floats.
  auto isMovable = [](Value value) {
    Type type = getElementTypeOrSelf(value);
    return type.isInteger(1) || type.isInteger(8) ||
           llvm::is_contained({16U, 32U, 64U}, type.getIntOrFloatBitWidth());
  };
  return isMovable(op->getOperand(0)) && isMovable(op->getResult(0)) ? op
                                                                     : nullptr;
}

static bool passes(Operation *cast, OpResult result) {
  std::optional<Reduction> reduction =
      TypeSwitch<Operation *, std::optional<Reduction>>(result.getOwner())
          .Case<AllReduceOp, ReduceScatterOp>(
              [](auto op) { return op.getReduction(); })
          .Default(std::nullopt);
  return !reduction || commutes(cast, *reduction);
}

static Value createCast(OpBuilder &builder, Operation *cast, Value tensor) {
  Type type = getElementTypeOrSelf(cast->getResult(0));
  NamedAttrList attrs(cast->getAttrDictionary());
  attrs.erase("overflowFlags");
  return builder
      .create(cast->getLoc(), cast->getName().getIdentifier(), tensor,
              getTensorType(tensor).clone(type), attrs)
      ->getResult(0);
}

static Value createOn(OpBuilder &builder, OpResult result, Value input) {
  return createLike(builder, result, input,
                    getTensorType(result).clone(getElementTypeOrSelf(input)));
}

namespace {
/// `collective(widen(x))` becomes `widen(collective(x))`.
struct MoveBeforeWidening : ResultPattern {
  using ResultPattern::ResultPattern;

  LogicalResult rewrite(OpResult result,
                        PatternRewriter &rewriter) const override {
    Operation *producer = getInputOf(result).getDefiningOp();
    Operation *cast = matchCast(producer);
    if (!cast || !passes(cast, result))
      return failure();
    Value narrow = producer->getOperand(0);
    if (!isa<RankedTensorType>(narrow.getType()) ||
        getElementBytes(narrow.getType()) >= getElementBytes(result.getType()))
      return failure();
    remark(result.getLoc()) << "data is moved as "
                            << getElementTypeOrSelf(narrow) << ", then widened";
    rewriter.replaceAllUsesWith(
        result, createCast(rewriter, cast, createOn(rewriter, result, narrow)));
    return success();
  }
};

/// `narrow(collective(x))` becomes `collective(narrow(x))`.
struct MoveAfterNarrowing : ResultPattern {
  using ResultPattern::ResultPattern;

  LogicalResult rewrite(OpResult result,
                        PatternRewriter &rewriter) const override {
    Operation *user = *result.user_begin();
    Operation *cast = result.hasOneUse() ? matchCast(user) : nullptr;
    if (!cast || user->getOperand(0) != result || !passes(cast, result) ||
        getElementBytes(cast->getResultTypes()[0]) >=
            getElementBytes(result.getType()))
      return failure();
    Value narrow = createCast(rewriter, cast, getInputOf(result));
    Value moved = createOn(rewriter, result, narrow);
    if (moved.getType() != user->getResultTypes()[0])
      moved = tensor::CastOp::create(rewriter, user->getLoc(),
                                     user->getResultTypes()[0], moved);
    remark(result.getLoc()) << "data is narrowed to "
                            << getElementTypeOrSelf(narrow) << ", then moved";
    rewriter.replaceOp(user, moved);
    return success();
  }
};

/// `collective(broadcast(x))` becomes `broadcast(collective(x))`. A gather
/// along a broadcast dim still brings one element from each device.
struct MoveBeforeBroadcast : ResultPattern {
  using ResultPattern::ResultPattern;

  LogicalResult rewrite(OpResult result,
                        PatternRewriter &rewriter) const override {
    Operation *op = result.getOwner();
    Value input = getInputOf(result);
    auto copy = input.getDefiningOp<linalg::LinalgOp>();
    std::optional<unsigned> source =
        copy ? matchCopiedInput(copy) : std::nullopt;
    if (!source || isa<ReduceScatterOp, AllToAllOp>(op) ||
        copy.hasDynamicShape())
      return failure();
    OpOperand &use = copy->getOpOperand(*source);
    AffineMap read = copy.getMatchingIndexingMap(&use);
    AffineMap write = copy.getIndexingMapsArray().back();

    Shape small(getTensorType(input).getShape());
    for (auto [size, index] : llvm::zip_equal(small, write.getResults()))
      if (!read.isFunctionOfDim(cast<AffineDimExpr>(index).getPosition()))
        size = std::min<int64_t>(size, 1);
    if (ArrayRef(small) == getTensorType(input).getShape())
      return failure();

    Location loc = result.getLoc();
    Operation *smallCopy = createSmallCopy(rewriter, copy, use, small);
    Sharding split(small.size());
    if (auto gather = dyn_cast<AllGatherOp>(op))
      split = gather.getSplit(result.getResultNumber());

    // Each dim is seen as what was moved, and how often that repeats.
    Shape moved, pairs, padded;
    for (auto [size, block, whole, axes] :
         llvm::zip_equal(small, getTensorType(input).getShape(),
                         getTensorType(result).getShape(), split.dims)) {
      moved.push_back(size == block ? whole : getNumShards(axes));
      pairs.append({moved.back(), size == block ? 1 : block});
      padded.push_back(moved.back() * pairs.back());
    }
    Value value = createLike(rewriter, result, smallCopy->getResult(0),
                             getTensorType(result).clone(moved));
    SmallVector<int64_t> repeats;
    for (size_t dim : llvm::seq(small.size()))
      repeats.push_back(2 * static_cast<int64_t>(dim) + 1);
    Value empty = tensor::EmptyOp::create(rewriter, loc, pairs,
                                          getElementTypeOrSelf(value));
    value = linalg::BroadcastOp::create(rewriter, loc, value, empty, repeats)
                ->getResult(0);
    value =
        createResize(rewriter, loc, createReshape(rewriter, loc, value, padded),
                     getTensorType(result).getShape());
    remark(loc) << op->getName().stripDialect()
                << " moved ahead of a broadcast";
    rewriter.replaceAllUsesWith(result, value);
    return success();
  }

  static Operation *createSmallCopy(OpBuilder &builder, linalg::LinalgOp copy,
                                    OpOperand &use, ArrayRef<int64_t> shape) {
    Value empty = tensor::EmptyOp::create(builder, copy.getLoc(), shape,
                                          getElementTypeOrSelf(use.get()));
    return linalg::GenericOp::create(
        builder, copy.getLoc(), empty.getType(), use.get(), empty,
        ArrayRef{copy.getMatchingIndexingMap(&use),
                 copy.getIndexingMapsArray().back()},
        copy.getIteratorTypesArray(),
        [](OpBuilder &nested, Location loc, ValueRange elements) {
          linalg::YieldOp::create(nested, loc, elements[0]);
        });
  }
};
} // namespace

void dtensor::populateShrinkPatterns(RewritePatternSet &patterns,
                                     Remarks remark) {
  patterns.add<MoveBeforeWidening, MoveAfterNarrowing, MoveBeforeBroadcast>(
      patterns.getContext(), remark);
}
