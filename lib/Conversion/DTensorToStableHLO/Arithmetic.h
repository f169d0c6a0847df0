//===- Arithmetic.h - Elementwise ops as StableHLO ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_CONVERSION_DTENSORTOSTABLEHLO_ARITHMETIC_H
#define DTENSOR_LIB_CONVERSION_DTENSORTOSTABLEHLO_ARITHMETIC_H

#include "HloBuilder.h"
#include "dtensor/Dialect/DTensor/DTensorAttrs.h"

namespace mlir::dtensor::hlo {

/// Whether `op` is an `arith`, `math` or `complex` op that can be converted.
bool isArithmetic(Operation *op);

/// The values from which `createArithmetic` computes `op`. They are its
/// operands, unless it ends a sequence that is one op in StableHLO.
SmallVector<Value, 3> getArithmeticInputs(Operation *op);

/// Computes `op` on tensors of one shape, which stand for its inputs.
Value createArithmetic(HloBuilder &b, Operation *op, ValueRange inputs);

/// Combines two tensors, or for `mean` adds them.
Value createCombine(HloBuilder &b, Reduction reduction, Value lhs, Value rhs);

/// Makes an op, with an empty region, that reduces the tensors it is given.
using CreateReductionFn = function_ref<Operation *(ValueRange operands)>;

/// Has `create` make one result of `operands`, and makes its
/// region a single op: XLA has fast code for no other.
Value createReduction(HloBuilder &b, Reduction reduction, ValueRange operands,
                      CreateReductionFn create);

} // namespace mlir::dtensor::hlo

#endif // DTENSOR_LIB_CONVERSION_DTENSORTOSTABLEHLO_ARITHMETIC_H
