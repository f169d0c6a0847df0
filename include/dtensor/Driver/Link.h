//===- Link.h - Makes a stand-alone program -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_DRIVER_LINK_H
#define DTENSOR_DRIVER_LINK_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"

#include <string>

namespace mlir::dtensor {

struct LinkOptions {
  /// The folder with the runtime's archives.
  std::string runtimeFolder;
  /// Whether to include the mpi transport, if it was built, and the nccl one.
  bool hasMpi = true, hasNccl = false;
};

/// Links `objects`, the contents of object files, with the runtime into the
/// program `path`, which is written whole or not at all. Runs the C++ compiler
/// that `CXX` names, or else the one that built this.
llvm::Error linkProgram(ArrayRef<std::string> objects, StringRef path,
                        const LinkOptions &options);

} // namespace mlir::dtensor

#endif // DTENSOR_DRIVER_LINK_H
