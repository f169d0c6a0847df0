//===- Indices.cpp - Building index arithmetic ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Utils/Indices.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

bool dtensor::LinearIndex::isLinear(AffineExpr index) {
  bool isLinear = index.isPureAffine();
  index.walk([&](AffineExpr part) {
    isLinear &= isa<AffineDimExpr, AffineConstantExpr>(part) ||
                part.getKind() == AffineExprKind::Add ||
                part.getKind() == AffineExprKind::Mul;
  });
  return isLinear;
}

dtensor::LinearIndex::LinearIndex(AffineExpr index, unsigned numLoops) {
  AffineMap map = AffineMap::get(numLoops, 0, index);
  SmallVector<int64_t> point(numLoops);
  constant = map.compose(point).front();
  for (int64_t &loop : point) {
    loop = 1;
    steps.push_back(map.compose(point).front() - constant);
    loop = 0;
  }
}

std::pair<int64_t, int64_t>
dtensor::LinearIndex::getRange(ArrayRef<int64_t> trips) const {
  int64_t least = constant, greatest = constant;
  for (auto [step, count] : llvm::zip_equal(steps, trips))
    (step < 0 ? least : greatest) += step * (count - 1);
  return {least, greatest};
}

static Value createIndex(OpBuilder &builder, Location loc, int64_t value) {
  return arith::ConstantIndexOp::create(builder, loc, value);
}

Value dtensor::createAffine(OpBuilder &builder, Location loc, Value index,
                            int64_t scale, int64_t offset) {
  if (scale != 1)
    index = builder.createOrFold<arith::MulIOp>(
        loc, index, createIndex(builder, loc, scale));
  if (offset != 0)
    index = builder.createOrFold<arith::AddIOp>(
        loc, index, createIndex(builder, loc, offset));
  return index;
}

Value dtensor::createClamp(OpBuilder &builder, Location loc, Value index,
                           int64_t low, int64_t high) {
  if (low == high)
    return createIndex(builder, loc, low);
  index = builder.createOrFold<arith::MaxSIOp>(loc, index,
                                               createIndex(builder, loc, low));
  return builder.createOrFold<arith::MinSIOp>(loc, index,
                                              createIndex(builder, loc, high));
}

Value dtensor::createIsBelow(OpBuilder &builder, Location loc, Value index,
                             int64_t bound) {
  return builder.createOrFold<arith::CmpIOp>(
      loc, arith::CmpIPredicate::ult, index, createIndex(builder, loc, bound));
}

Value dtensor::createToIndex(OpBuilder &builder, Location loc, Value integer) {
  if (integer.getType().isIndex())
    return integer;
  return arith::IndexCastOp::create(builder, loc, builder.getIndexType(),
                                    integer);
}

Value dtensor::createLookup(OpBuilder &builder, Location loc,
                            ArrayRef<int64_t> table, Value index) {
  if (llvm::all_equal(table))
    return createIndex(builder, loc, table.front());
  int64_t step = table[1] - table[0];
  if (llvm::all_of(llvm::seq<int64_t>(table.size()),
                   [&](int64_t i) { return table[i] == table[0] + i * step; }))
    return createAffine(builder, loc, index, step, table[0]);
  Value constant = arith::ConstantOp::create(builder, loc,
                                             builder.getIndexTensorAttr(table));
  return tensor::ExtractOp::create(builder, loc, constant, index);
}
