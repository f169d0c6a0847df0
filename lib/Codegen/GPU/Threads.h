//===- Threads.h - Loops whose trips become GPU threads -------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_CODEGEN_GPU_THREADS_H
#define DTENSOR_LIB_CODEGEN_GPU_THREADS_H

#include "mlir/IR/Builders.h"

namespace mlir::dtensor {

/// The digits of `index`, a row-major position in `sizes`.
SmallVector<Value> createDigits(OpBuilder &builder, Location loc, Value index,
                                ArrayRef<int64_t> sizes);

/// Moves the insertion point into an `scf.parallel` with one trip for each
/// position in `sizes`, and returns that position. Neighbouring threads differ
/// in the last dim.
SmallVector<Value> enterThreads(OpBuilder &builder, Location loc,
                                ArrayRef<int64_t> sizes);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_CODEGEN_GPU_THREADS_H
