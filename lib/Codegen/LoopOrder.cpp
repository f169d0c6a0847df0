//===- LoopOrder.cpp - Loops that LLVM can vectorize ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "LoopOrder.h"

#include "dtensor/Utils/Reductions.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"

#include <cmath>

using namespace mlir;
using namespace mlir::dtensor;

/// How far the operands of `op` jump in memory on each trip of each loop. The
/// measure is logarithmic, as any two long jumps both miss the cache.
static SmallVector<double> getJumps(linalg::GenericOp op) {
  SmallVector<double> jumps(op.getNumLoops());
  for (OpOperand &operand : op->getOpOperands()) {
    auto type = dyn_cast<MemRefType>(operand.get().getType());
    if (!type || !type.isStrided())
      continue;
    AffineMap map = op.getMatchingIndexingMap(&operand);
    SmallVector<int64_t> strides = type.getStridesAndOffset().first;
    double weight = op.isDpsInit(&operand) ? 1.5 : 1;
    for (auto [loop, jump] : llvm::enumerate(jumps))
      for (auto [expr, stride] : llvm::zip_equal(map.getResults(), strides))
        if (expr.isFunctionOfDim(loop) && stride != 0)
          jump += weight * std::log2(std::abs(static_cast<double>(stride)));
  }
  for (auto [jump, size] : llvm::zip_equal(jumps, op.getStaticLoopRanges()))
    if (size == 1)
      jump = std::numeric_limits<double>::infinity();
  return jumps;
}

static SmallVector<unsigned> getLoopOrder(linalg::GenericOp op) {
  SmallVector<double> jumps = getJumps(op);
  auto order = llvm::to_vector(llvm::seq(op.getNumLoops()));
  llvm::sort(order, [&](unsigned lhs, unsigned rhs) {
    return std::pair(jumps[rhs], lhs) < std::pair(jumps[lhs], rhs);
  });

  SmallVector<unsigned> reductions;
  op.getReductionDims(reductions);
  const unsigned *next = reductions.begin();
  for (unsigned &loop : order)
    if (llvm::is_contained(reductions, loop))
      loop = *next++;
  return order;
}

static void allowReassociation(linalg::GenericOp op) {
  for (auto [accumulator, yielded] :
       llvm::zip_equal(op.getRegionOutputArgs(),
                       op.getBody()->getTerminator()->getOperands()))
    if (auto sum = yielded.getDefiningOp<arith::AddFOp>())
      if (matchAccumulation(accumulator, sum))
        sum.setFastmath(sum.getFastmath() | arith::FastMathFlags::reassoc);
}

LogicalResult dtensor::lowerToOrderedLoops(RewriterBase &rewriter,
                                           linalg::GenericOp op) {
  if (op.getNumReductionLoops() != 0)
    allowReassociation(op);
  rewriter.setInsertionPoint(op);
  if (op.getNumLoops() > 1 &&
      failed(linalg::interchangeGenericOp(rewriter, op, getLoopOrder(op))))
    return failure();
  if (failed(linalg::linalgOpToLoops(rewriter, op)))
    return failure();
  rewriter.eraseOp(op);
  return success();
}
