//===- NativeCode.h - An image's code as LLVM IR --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_DRIVER_NATIVECODE_H
#define DTENSOR_LIB_DRIVER_NATIVECODE_H

#include "dtensor/Driver/CodeOptions.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h"
#include "llvm/IR/Module.h"

namespace mlir::dtensor {

/// The optimized host code of an image. Its only external symbol is `kTable`,
/// which `Image::bind` takes.
struct NativeCode {
  static constexpr StringLiteral kTable = "dtensor.table";

  /// `module` is in the LLVM dialect, and `stages` name its entry points.
  static llvm::Expected<NativeCode> create(ModuleOp module,
                                           ArrayRef<std::string> stages,
                                           const CodeOptions &options);

  llvm::orc::JITTargetMachineBuilder machine;
  std::unique_ptr<llvm::LLVMContext> context;
  std::unique_ptr<llvm::Module> module;
  /// For the target `cuda`; the module holds it too.
  std::string ptx;
};

/// Adds what `NativeCode::create` needs of a context.
void registerTranslations(DialectRegistry &registry);

void optimize(llvm::Module &module, llvm::TargetMachine &machine);

/// The object file, or for a GPU the PTX, of `module`.
llvm::Expected<std::string> emitFile(llvm::Module &module,
                                     llvm::TargetMachine &machine);

/// Links `code` with the runtime of this process, and binds `image` to it.
llvm::Error jitCompile(NativeCode code, dtensor_runtime::Image &image);

/// An object file that adds `image`, with `code`, to a stand-alone program.
llvm::Expected<std::string> emitObject(NativeCode code,
                                       const dtensor_runtime::Image &image,
                                       StringRef entry,
                                       dtensor_runtime::ImageRole role);

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_DRIVER_NATIVECODE_H
