//===- Linear.h - The operands in which an op is linear -------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_EXPANDERS_LINEAR_H
#define DTENSOR_LIB_EXPANDERS_LINEAR_H

#include "dtensor/Expanders/RuleExpander.h"

namespace mlir::dtensor {

/// Adds to `rule` the sets of operands in which the scalar or elementwise op
/// that computes `result` is linear. `getOperand` says which operand of the
/// rule's op a value is, if any.
void addLinearSets(OpRule &rule, Value result,
                   function_ref<OpOperand *(Value)> getOperand);

/// If `local` multiplies the partial sum that it carries by a number that may
/// be infinite, makes that operand safe to scale.
void guardScaledPart(LocalOp &local, const OpSplit &split);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_EXPANDERS_LINEAR_H
