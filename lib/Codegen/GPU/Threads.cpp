//===- Threads.cpp - Loops whose trips become GPU threads -----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Threads.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::dtensor;

SmallVector<Value> dtensor::createDigits(OpBuilder &builder, Location loc,
                                         Value index, ArrayRef<int64_t> sizes) {
  SmallVector<Value> digits(sizes.size());
  for (size_t dim = sizes.size(); dim-- > 1;) {
    Value size = arith::ConstantIndexOp::create(
        builder, loc, std::max<int64_t>(sizes[dim], 1));
    digits[dim] = builder.createOrFold<arith::RemUIOp>(loc, index, size);
    index = builder.createOrFold<arith::DivUIOp>(loc, index, size);
  }
  if (!digits.empty())
    digits.front() = index;
  return digits;
}

SmallVector<Value> dtensor::enterThreads(OpBuilder &builder, Location loc,
                                         ArrayRef<int64_t> sizes) {
  auto index = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(builder, loc, value);
  };
  Value begin = index(0), end = index(llvm::product_of(sizes)), step = index(1);
  auto loop = scf::ParallelOp::create(builder, loc, begin, end, step);
  builder.setInsertionPointToStart(loop.getBody());
  return createDigits(builder, loc, loop.getInductionVars().front(), sizes);
}
