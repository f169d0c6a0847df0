//===- InlineCalls.h - Inlining calls -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_TRANSFORMS_LAYOUTS_INLINECALLS_H
#define DTENSOR_TRANSFORMS_LAYOUTS_INLINECALLS_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::dtensor {

/// Inlines every call that is not recursive and whose callee has a body of one
/// block, so that each call site gets layouts of its own. The layouts that a
/// callee declares become `dtensor.layout` ops. Erases the private functions
/// that this leaves unused. Returns whether there was such a call.
FailureOr<bool> inlineCalls(ModuleOp module);

} // namespace mlir::dtensor

#endif // DTENSOR_TRANSFORMS_LAYOUTS_INLINECALLS_H
