//===- RegionBuffers.h - Keeping buffers inside their blocks --------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_CODEGEN_REGIONBUFFERS_H
#define DTENSOR_LIB_CODEGEN_REGIONBUFFERS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::dtensor {

/// Copies each of `sources` to its target, as if all at once.
void createParallelCopy(OpBuilder &builder, Location loc, ValueRange sources,
                        ValueRange targets);

/// Makes the loops and branches of a bufferized function write their results to
/// buffers allocated before them. The values that they used to yield are left
/// dead, for canonicalization to remove.
LogicalResult pinRegionBuffers(func::FuncOp function);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_CODEGEN_REGIONBUFFERS_H
