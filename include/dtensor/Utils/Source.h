//===- Source.h - Reading programs as people save them --------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_UTILS_SOURCE_H
#define DTENSOR_UTILS_SOURCE_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::dtensor {

/// Makes `source` fit for MLIR's parser. Text loses its byte-order mark, and
/// UTF-16 becomes UTF-8. Fails, with a location, if text nests too deep.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
prepareSource(std::unique_ptr<llvm::MemoryBuffer> source);

/// A line to add to the errors of a source that looks like StableHLO, or
/// nothing.
std::string getImportHint(llvm::MemoryBufferRef source);

} // namespace mlir::dtensor

#endif // DTENSOR_UTILS_SOURCE_H
