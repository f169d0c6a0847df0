//===- SmallFloats.h - Floats of 8 bits and fewer, in software ------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_CODEGEN_SMALLFLOATS_H
#define DTENSOR_LIB_CODEGEN_SMALLFLOATS_H

#include "mlir/IR/Operation.h"

namespace mlir::dtensor {

/// LLVM holds a float of 8 bits or fewer as an integer, and cannot compute with
/// it. This makes each scalar op in `root` on such floats compute in `f32` and
/// round its result, and spells the conversions out in integer arithmetic.
/// That also suits `bf16` on a CPU, where LLVM rounds each element by a call.
void emulateSmallFloats(Operation *root, bool includesBFloat16);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_CODEGEN_SMALLFLOATS_H
