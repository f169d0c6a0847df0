//===- KernelBuilder.h - One generic from many ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_CODEGEN_KERNELBUILDER_H
#define DTENSOR_LIB_CODEGEN_KERNELBUILDER_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::dtensor {

/// Replaces `root` by a generic that also computes, element by element, each
/// operand for which `shouldInline` says so, and so on through the operands of
/// those. It is asked only about results of elementwise generics. Constant
/// splats become scalars.
void buildFusedKernel(RewriterBase &rewriter, linalg::GenericOp root,
                      function_ref<bool(OpOperand &)> shouldInline);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_CODEGEN_KERNELBUILDER_H
