//===- Ordering.cpp - Expanders for sorts and scans -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Families.h"
#include "dtensor/Dialect/DTensor/Reasons.h"
#include "dtensor/Expanders/Linearity.h"
#include "dtensor/Expanders/RuleExpander.h"
#include "dtensor/Utils/Indices.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::dtensor;
using FactorKind = OpRule::FactorKind;

/// The blocks of all the devices along `axes`, joined along `dim`.
static Value createGathered(const LocalOp &local, Value block, unsigned dim,
                            const AxisList &axes) {
  RankedTensorType type = getTensorType(block);
  Shape shape(type.getShape());
  shape[dim] *= getNumShards(axes);
  Sharding split(shape.size());
  split.dims[dim] = axes;
  OpBuilder &builder = local.context.getBuilder();
  ReasonScope reason(builder, "'" + local.global->getName().getStringRef() +
                                  "' combines a summary of each block");
  return AllGatherOp::create(builder, local.global->getLoc(), type.clone(shape),
                             block, local.context.getMesh(), split)
      .getResult(0);
}

/// Gives `sort` one more operand, of flags, and puts what they mark last.
static void sortPaddingLast(SortOp sort) {
  Block &body = sort.getComparator().front();
  ImplicitLocOpBuilder b(sort.getLoc(), body.getTerminator());
  Value lhsIsReal = body.addArgument(b.getI1Type(), b.getLoc());
  Value rhsIsReal = body.addArgument(b.getI1Type(), b.getLoc());
  OpOperand &verdict = body.getTerminator()->getOpOperand(0);
  Value ifReal = arith::AndIOp::create(b, lhsIsReal, verdict.get());
  verdict.set(arith::SelectOp::create(b, rhsIsReal, ifReal, lhsIsReal));
}

namespace {
/// The first few of a sort are among the first few of each block. Factor `i` is
/// dim `i`.
struct SortExpander : RuleExpander<SortExpander, SortOp> {
  static OpRule createRule(SortOp op) {
    OpRule rule(op);
    RankedTensorType type = getTensorType(op.getInputs().front());
    for (auto [dim, size] : llvm::enumerate(type.getShape()))
      rule.addSharedDim(dim, size);
    unsigned dim = op.getDimension();
    bool isPartial = op.getLimit() > 0 && op.getLimit() < type.getDimSize(dim);
    rule.factors[dim].kind =
        isPartial ? FactorKind::Exchanged : FactorKind::Whole;
    for (OpRule::Tensor &result : rule.results)
      result.dims[dim].clear();
    return rule;
  }

  static SmallVector<Value> createLocal(SortOp op, LocalOp &local) {
    unsigned dim = op.getDimension();
    if (local.split[dim].empty())
      return local.clone()->getResults();
    OpBuilder &builder = local.context.getBuilder();
    Location loc = op.getLoc();
    int64_t size = local.rule.factors[dim].size,
            block = local.getBlockSize(dim);
    int64_t limit = std::min(op.getLimit(), block);

    SmallVector<Value> inputs = local.operands;
    if (local.isPadded(dim)) {
      Value offset = local.createOffset(dim);
      inputs.push_back(createElementwise(
          builder, loc, inputs.front(), builder.getI1Type(),
          [&](OpBuilder &nested, ValueRange) {
            return local.createIsReal(nested, dim, dim, offset);
          }));
    }
    Shape shape(getTensorType(inputs.front()).getShape());
    shape[dim] = limit;
    auto types = llvm::map_to_vector(inputs, [&](Value input) -> Type {
      return getTensorType(input).clone(shape);
    });
    auto own = SortOp::create(builder, loc, types, inputs, dim);
    Operation *copy = local.clone();
    own.getComparator().takeBody(copy->getRegion(0));
    copy->erase();
    if (local.isPadded(dim))
      sortPaddingLast(own);

    // Only the last block that has elements may have fewer than `limit`.
    int64_t numCandidates =
        size / block * limit + std::min(limit, size % block);
    SmallVector<Value> candidates;
    for (Value best : own.getResults().take_front(op->getNumResults()))
      candidates.push_back(createSliceAlong(
          builder, loc, createGathered(local, best, dim, local.split[dim]), dim,
          builder.getIndexAttr(0), numCandidates));
    return local.context.cloneLocal(op, candidates, local.resultTypes)
        ->getResults();
  }
};

/// Each device scans its block. The totals of the blocks before it, scanned in
/// turn, then give what to combine each element with. Factor `i` is dim `i`.
struct ScanExpander : RuleExpander<ScanExpander, ScanOp> {
  static OpRule createRule(ScanOp op) {
    OpRule rule = OpRule::getElementwise(op);
    rule.factors[op.getDimension()].setHalo(1);
    if (Operation *step = matchCommutativeOp(op.getCombiner().front());
        step && matchCombine(step) == Reduction::Sum && !mayNotOverflow(step))
      rule.linearSets = {{0}};
    return rule;
  }

  static SmallVector<Value> createLocal(ScanOp op, LocalOp &local) {
    unsigned dim = op.getDimension();
    const AxisList &axes = local.split[dim];
    if (axes.empty() || op.getType().getNumElements() == 0)
      return local.clone()->getResults();
    OpBuilder &builder = local.context.getBuilder();
    Location loc = op.getLoc();
    Type type = op.getType().getElementType();
    Value input = local.operands[0], identity = local.operands[1];
    auto createScan = [&](Value values) {
      return cast<ScanOp>(
          local.context.cloneLocal(op, {values, identity}, values.getType()));
    };
    if (op.getReverse() && local.isPadded(dim)) {
      Value offset = local.createOffset(dim);
      input = createElementwise(
          builder, loc, input, type,
          [&](OpBuilder &nested, ValueRange elements) {
            return arith::SelectOp::create(
                nested, loc, local.createIsReal(nested, dim, dim, offset),
                elements[0], identity);
          });
    }
    ScanOp own = createScan(input);
    int64_t last = op.getReverse() ? 0 : local.getBlockSize(dim) - 1;
    Value total =
        createSliceAlong(builder, loc, own, dim, builder.getIndexAttr(last), 1);
    Value totals = createScan(createGathered(local, total, dim, axes));

    Value coordinate = CoordinateOp::create(
        builder, loc, local.context.getMesh(), ArrayRef(axes));
    Value previous =
        createAffine(builder, loc, coordinate, 1, op.getReverse() ? 1 : -1);
    Value exists = createIsBelow(builder, loc, previous, getNumShards(axes));
    previous = createClamp(builder, loc, previous, 0, getNumShards(axes) - 1);
    auto carry = [&](OpBuilder &nested, ValueRange elements) {
      SmallVector<Value> position;
      for (unsigned other : llvm::seq(op.getType().getRank()))
        position.push_back(other == dim
                               ? previous
                               : linalg::IndexOp::create(nested, loc, other));
      Value before = tensor::ExtractOp::create(nested, loc, totals, position);
      Value combined =
          createInlined(nested, own.getCombiner(), {before, elements[0]})[0];
      return arith::SelectOp::create(nested, loc, exists, combined,
                                     elements[0]);
    };
    return {createElementwise(builder, loc, own.getResult(), type, carry)};
  }
};
} // namespace

void dtensor::registerOrderingExpanders(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, DTensorDialect *) {
    ScanOp::attachInterface<ScanExpander>(*context);
    SortOp::attachInterface<SortExpander>(*context);
  });
}
