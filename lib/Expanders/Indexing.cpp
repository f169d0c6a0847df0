//===- Indexing.cpp - Expanders for gather, scatter and sort --------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Families.h"
#include "dtensor/Dialect/DTensor/DTensorOps.h"
#include "dtensor/Expanders/RuleExpander.h"
#include "dtensor/Utils/Indices.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::dtensor;
using FactorKind = OpRule::FactorKind;

static constexpr unsigned kTable = 0, kIndices = 1;

/// Gives the table and the indices of `op` the factors of `slices`, factor `i`
/// being its dim `i`. A table dim from which each start picks one element gets
/// a factor of its own, of kind `rowKind`.
template <typename OpT>
static void addIndexingFactors(OpRule &rule, OpT op, OpRule::Tensor &slices,
                               ShapedType slicesType, FactorKind rowKind) {
  for (auto [dim, size] : llvm::enumerate(slicesType.getShape()))
    slices.dims[dim] = {rule.addFactor(size)};
  for (auto [dim, walker] : llvm::enumerate(op.getIndexDims()))
    rule.operands[kIndices].dims[dim] = {static_cast<unsigned>(walker)};

  for (auto [dim, walker] : llvm::enumerate(op.getTableDims())) {
    int64_t size = op.getTable().getType().getDimSize(dim);
    bool isIndexed = llvm::is_contained(op.getIndexedDims(), dim);
    bool isRow = walker < 0 || slicesType.getDimSize(walker) == 1;
    if (walker >= 0 && !isIndexed && slicesType.getDimSize(walker) == size) {
      rule.operands[kTable].dims[dim] = {static_cast<unsigned>(walker)};
      continue;
    }
    if (walker >= 0)
      rule.factors[walker].kind = FactorKind::Whole;
    if (isIndexed && isRow)
      rule.operands[kTable].dims[dim] = {rule.addFactor(size, rowKind)};
  }
}

namespace {
/// A split table dim that starts point into.
struct SplitRows {
  /// Which element of a vector of starts it takes.
  int64_t component;
  int64_t size;
  int64_t blockSize;
  /// The first row that the device holds.
  Value offset;
};
} // namespace

static SmallVector<SplitRows> getSplitRows(ArrayRef<int64_t> indexedDims,
                                           const LocalOp &local) {
  SmallVector<SplitRows> rows;
  for (auto [component, dim] : llvm::enumerate(indexedDims))
    for (unsigned factor : local.rule.operands[kTable].dims[dim])
      if (!local.split[factor].empty())
        rows.push_back(
            {static_cast<int64_t>(component), local.rule.factors[factor].size,
             local.getBlockSize(factor), local.createOffset(factor)});
  return rows;
}

/// Makes the local starts count from the device's first row. A gather clamps
/// them to the whole table first.
static void rebaseStarts(LocalOp &local, ArrayRef<SplitRows> splitRows,
                         bool clamp) {
  OpBuilder &builder = local.context.getBuilder();
  Location loc = local.global->getLoc();
  Value &indices = local.operands[kIndices];
  int64_t last = getTensorType(indices).getRank() - 1;
  auto rebase = [&](OpBuilder &nested, ValueRange elements) {
    Value start = createToIndex(nested, loc, elements[0]), result = start;
    Value component = linalg::IndexOp::create(nested, loc, last);
    for (const SplitRows &rows : splitRows) {
      Value row =
          clamp ? createClamp(nested, loc, start, 0, rows.size - 1) : start;
      Value applies = createIsBelow(
          nested, loc, createAffine(nested, loc, component, 1, -rows.component),
          1);
      result = arith::SelectOp::create(
          nested, loc, applies,
          arith::SubIOp::create(nested, loc, row, rows.offset), result);
    }
    return result;
  };
  indices =
      createElementwise(builder, loc, indices, builder.getIndexType(), rebase);
}

namespace {
/// With the rows of the table split, each device reads the rows that it holds
/// and leaves the identity elsewhere, so the result is partial.
struct GatherExpander : RuleExpander<GatherExpander, GatherOp> {
  static OpRule createRule(GatherOp op) {
    Type type = op.getType().getElementType();
    Reduction reduction = type.isInteger(1) ? Reduction::Any : Reduction::Sum;
    bool canMask = isDefinedOn(reduction, type) && !type.isSignedInteger() &&
                   !type.isUnsignedInteger();
    OpRule rule(op);
    rule.results[0].reduction = reduction;
    addIndexingFactors(rule, op, rule.results[0], op.getType(),
                       canMask ? FactorKind::Reduced : FactorKind::Whole);
    return rule;
  }

  static SmallVector<Value> createLocal(GatherOp op, LocalOp &local) {
    SmallVector<SplitRows> splitRows = getSplitRows(op.getIndexedDims(), local);
    if (splitRows.empty())
      return local.clone()->getResults();
    rebaseStarts(local, splitRows, /*clamp=*/true);
    Value slices = local.clone()->getResult(0);

    OpBuilder &builder = local.context.getBuilder();
    Location loc = op.getLoc();
    Type type = op.getType().getElementType();
    Value identity = createScalar(
        builder, loc, getIdentity(local.rule.results[0].reduction, type), type);
    auto keepOwn = [&](OpBuilder &nested, ValueRange elements) {
      SmallVector<Value> position;
      for (int64_t dim : op.getIndexDims())
        position.push_back(linalg::IndexOp::create(nested, loc, dim));
      position.emplace_back();
      Value result = elements[0];
      for (const SplitRows &rows : splitRows) {
        position.back() =
            arith::ConstantIndexOp::create(nested, loc, rows.component);
        Value row = tensor::ExtractOp::create(
            nested, loc, local.operands[kIndices], position);
        result = arith::SelectOp::create(
            nested, loc, createIsBelow(nested, loc, row, rows.blockSize),
            result, identity);
      }
      return result;
    };
    return {createElementwise(builder, loc, slices, type, keepOwn)};
  }
};

/// With the rows of the table split, each device drops the updates of other
/// rows as out of bounds. With the updates split, the result is partial.
struct ScatterExpander : RuleExpander<ScatterExpander, ScatterOp> {
  static OpRule createRule(ScatterOp op) {
    OpRule rule(op);
    addIndexingFactors(rule, op, rule.operands[2], op.getUpdates().getType(),
                       FactorKind::Parallel);
    Block &body = op.getCombiner().front();
    std::optional<Reduction> reduction = matchAccumulation(
        body.getArgument(0), body.getTerminator()->getOperand(0));

    OpRule::Tensor &table = rule.operands[kTable];
    for (int64_t walker : op.getIndexDims())
      if (!table.hasFactor(walker))
        rule.factors[walker].kind = reduction && !op.getIndexedDims().empty()
                                        ? FactorKind::Reduced
                                        : FactorKind::Whole;
    table.reduction = reduction.value_or(Reduction::Sum);
    rule.results[0] = table;
    table.role = OpRule::Role::Accumulator;
    return rule;
  }

  /// Sends the starts in the padding of `factor`, dim `dim` of the indices, out
  /// of bounds.
  static void dropPadding(LocalOp &local, unsigned factor, unsigned dim) {
    OpBuilder &builder = local.context.getBuilder();
    Location loc = local.global->getLoc();
    Value offset = local.createOffset(factor);
    auto drop = [&](OpBuilder &nested, ValueRange elements) {
      Value index = arith::AddIOp::create(
          nested, loc, linalg::IndexOp::create(nested, loc, dim), offset);
      return arith::SelectOp::create(
          nested, loc,
          createIsBelow(nested, loc, index, local.rule.factors[factor].size),
          createToIndex(nested, loc, elements[0]),
          arith::ConstantIndexOp::create(nested, loc, -1));
    };
    Value &indices = local.operands[kIndices];
    indices =
        createElementwise(builder, loc, indices, builder.getIndexType(), drop);
  }

  static SmallVector<Value> createLocal(ScatterOp op, LocalOp &local) {
    SmallVector<SplitRows> splitRows = getSplitRows(op.getIndexedDims(), local);
    if (!splitRows.empty())
      rebaseStarts(local, splitRows, /*clamp=*/false);
    for (auto [dim, factor] : llvm::enumerate(op.getIndexDims()))
      if (local.isPadded(factor))
        dropPadding(local, factor, dim);
    return local.clone()->getResults();
  }
};

struct SortExpander : RuleExpander<SortExpander, SortOp> {
  static OpRule createRule(SortOp op) {
    OpRule rule = OpRule::getElementwise(op);
    for (unsigned factor : rule.results[0].dims[op.getDimension()])
      rule.factors[factor].kind = FactorKind::Whole;
    return rule;
  }
};
} // namespace

void dtensor::registerIndexingExpanders(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, DTensorDialect *) {
    GatherOp::attachInterface<GatherExpander>(*context);
    ScatterOp::attachInterface<ScatterExpander>(*context);
    SortOp::attachInterface<SortExpander>(*context);
  });
}
