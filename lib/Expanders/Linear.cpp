//===- Linear.cpp - The operands in which an op is linear -----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Linear.h"
#include "dtensor/Utils/Reductions.h"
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
      if (uses[side] && isApart && isHarmlessScale(scale, isDivision))
        rule.linearSets.push_back({uses[side]->getOperandNumber()});
    }
  }
}
