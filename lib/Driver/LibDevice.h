//===- LibDevice.h - Mathematical functions on the GPU --------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_DRIVER_LIBDEVICE_H
#define DTENSOR_LIB_DRIVER_LIBDEVICE_H

#include "llvm/IR/Module.h"
#include "llvm/Support/Error.h"

namespace mlir::dtensor {

/// Makes `module` use CUDA's libdevice for the functions of libm, and for the
/// operations that PTX has only approximately. The library is looked for only
/// if it is needed.
llvm::Error linkLibDevice(llvm::Module &module);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_DRIVER_LIBDEVICE_H
