//===- Files.h - Writing files --------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_UTILS_FILES_H
#define DTENSOR_UTILS_FILES_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"

namespace mlir::dtensor {

/// Gives `write` a stream to `path`, which is standard output if it is `-`. A
/// regular file is left as it was unless all of the writing succeeds.
llvm::Error writeWhole(StringRef path,
                       function_ref<llvm::Error(raw_ostream &)> write);
llvm::Error writeWhole(StringRef path, StringRef contents);

} // namespace mlir::dtensor

#endif // DTENSOR_UTILS_FILES_H
