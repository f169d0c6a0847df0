//===- Jit.h - Machine code for the host ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_DRIVER_JIT_H
#define DTENSOR_LIB_DRIVER_JIT_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"

namespace mlir::dtensor {

struct JitCode {
  SmallVector<void (*)(std::byte **)> functions;
  /// Keeps the functions alive.
  std::shared_ptr<void> owner;
};

/// Adds what `jitCompile` needs of a context.
void registerTranslations(DialectRegistry &registry);

/// Optimizes a module of the LLVM dialect for the host's CPU, links it with the
/// runtime, and looks up the entry points `names`.
llvm::Expected<JitCode> jitCompile(ModuleOp module,
                                   ArrayRef<std::string> names);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_DRIVER_JIT_H
