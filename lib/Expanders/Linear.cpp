//===- Linear.cpp - The operands in which an op is linear -----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Linear.h"
#include "dtensor/Utils/Reductions.h"
#include "dtensor/Utils/Scales.h"
#include "dtensor/Utils/Tensors.h"

#include "mlir/Dialect/Complex/IR/Complex.h"

using namespace mlir;
using namespace mlir::dtensor;

void dtensor::addLinearSets(OpRule &rule, Value result,
                            function_ref<OpOperand *(Value)> getOperand) {
  Operation *op = result.getDefiningOp();
  if (!op)
    return;
  // A part can overflow where the whole does not.
  if (auto flagged = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(op))
    if (flagged.hasNoSignedWrap() || flagged.hasNoUnsignedWrap())
      return;
  auto uses = llvm::map_to_vector(op->getOperands(), getOperand);
  bool isDivision = isa<arith::DivFOp>(op);

  if (matchCombine(op) == Reduction::Sum ||
      isa<arith::SubFOp, arith::SubIOp, arith::NegFOp, complex::SubOp,
          complex::NegOp>(op)) {
    if (!llvm::is_contained(uses, nullptr))
      rule.linearSets.push_back(llvm::map_to_vector<2>(
          uses, std::mem_fn(&OpOperand::getOperandNumber)));
  } else if ((isDivision || matchCombine(op) == Reduction::Prod) &&
             uses[0] != uses[1]) {
    for (unsigned side : llvm::seq(isDivision ? 1U : 2U)) {
      OpOperand *other = uses[1 - side];
      Value scale = other ? other->get() : op->getOperand(1 - side);
      // What the body itself computes may depend on the operand.
      bool isApart = other || scale.getParentBlock() != op->getBlock() ||
                     matchPattern(scale, m_Constant());
      bool canBeGuarded = isa<arith::MulFOp>(op) && isRepeated(scale);
      if (uses[side] && isApart &&
          (isHarmlessScale(scale, isDivision) || canBeGuarded))
        rule.linearSets.push_back({uses[side]->getOperandNumber()});
    }
  }
}

void dtensor::guardScaledPart(LocalOp &local, const OpSplit &split) {
  Operation *op = local.global;
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  auto product =
      dyn_cast_if_present<arith::MulFOp>(structured ? structured.getBlock()
                                                          ->getTerminator()
                                                          ->getOperand(0)
                                                          .getDefiningOp()
                                                    : op);
  if (!product)
    return;
  auto findOperand = [&](unsigned side) -> std::optional<unsigned> {
    if (!structured)
      return side;
    auto argument = dyn_cast<BlockArgument>(product->getOperand(side));
    if (argument && argument.getOwner() == structured.getBlock())
      return argument.getArgNumber();
    return std::nullopt;
  };
  unsigned carried = local.rule.linearSets[split.linearSet].front();
  unsigned side = findOperand(0) == carried ? 1 : 0;
  Value scale = product->getOperand(side);
  if (isHarmlessScale(scale, /*isDivisor=*/false))
    return;

  OpBuilder &builder = local.context.getBuilder();
  if (std::optional<unsigned> operand = findOperand(side))
    scale = local.operands[*operand];
  else if (Attribute constant = matchSplat(scale))
    scale = createScalar(builder, op->getLoc(), constant, scale.getType());
  else
    scale = local.context.getLocal(scale, Layout());
  Value &part = local.operands[carried];
  auto reduce = [&](Location why) -> SmallVector<Value> {
    return AllReduceOp::create(
               builder, why, Reduction::Sum, part,
               DeviceGroups(local.context.getMesh(), split.carried))
        .getResults();
  };
  part = createScaleGuard(builder, op->getLoc(), scale, part, reduce).front();
}
