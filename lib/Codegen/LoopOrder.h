//===- LoopOrder.h - Loops that LLVM can vectorize ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_CODEGEN_LOOPORDER_H
#define DTENSOR_LIB_CODEGEN_LOOPORDER_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::dtensor {

/// Replaces a generic on buffers by loops, ordered so that the innermost walks
/// memory with the smallest strides. Reduction loops keep their order, and
/// only a plain float sum is marked as free to reassociate.
LogicalResult lowerToOrderedLoops(RewriterBase &rewriter, linalg::GenericOp op);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_CODEGEN_LOOPORDER_H
