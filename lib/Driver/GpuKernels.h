//===- GpuKernels.h - The kernels of an LLVM module -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// These work on what `--dtensor-outline-gpu-kernels` made: functions that take
// the number of a thread first, and calls that pass the count of threads there.
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_DRIVER_GPUKERNELS_H
#define DTENSOR_LIB_DRIVER_GPUKERNELS_H

#include "mlir/Support/LLVM.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/Error.h"

namespace mlir::dtensor {

/// The PTX of the kernels of `host`, named `kernel_0` and so on.
llvm::Expected<std::string> compileKernels(const llvm::Module &host,
                                           const std::string &arch);

/// Turns the calls of kernels into launches.
void launchKernels(llvm::Module &host);

/// Adds the runtime's `EmulatedKernels` for `host`, and returns their address.
llvm::Constant *emulateKernels(llvm::Module &host);

/// Calls the function `name`, declaring it if need be. It returns nothing,
/// unless a `result` is given.
llvm::Value *createCall(llvm::IRBuilder<> &builder, StringRef name,
                        ArrayRef<llvm::Value *> arguments,
                        llvm::Type *result = nullptr);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_DRIVER_GPUKERNELS_H
