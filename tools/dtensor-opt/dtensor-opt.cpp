//===- dtensor-opt.cpp - Runs passes on a file ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Pipelines/Pipelines.h"
#include "dtensor/Pipelines/Source.h"

#include "mlir/IR/Verifier.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/InitLLVM.h"

using namespace mlir;

namespace {
struct VerifyPass : PassWrapper<VerifyPass, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(VerifyPass)

  StringRef getName() const override { return "Verify"; }
  void runOnOperation() override {
    if (failed(verify(getOperation())))
      signalPassFailure();
    markAllAnalysesPreserved();
  }
};
} // namespace

/// Unless `--verify-each` is given, only the input and the output are verified,
/// which is enough to stop a wrong program, and much quicker.
static MlirOptMainConfig getConfig() {
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (llvm::cl::getRegisteredOptions()["verify-each"]->getNumOccurrences() != 0)
    return config;
  config.setPassPipelineSetupFn([given = config](PassManager &pm) {
    if (failed(given.setupPassPipeline(pm)))
      return failure();
    if (!pm.empty())
      pm.addPass(std::make_unique<VerifyPass>());
    return success();
  });
  return config.verifyPasses(false);
}

/// Leaves a file as it was unless `write` succeeds.
static llvm::Error writeWhole(StringRef path,
                              function_ref<llvm::Error(raw_ostream &)> write) {
  namespace fs = llvm::sys::fs;
  if (path == "-" || !fs::exists(path))
    return llvm::writeToOutput(path, write);
  // A link stays a link, and a file keeps its permissions.
  if (SmallString<128> real;
      fs::is_regular_file(path) && !fs::real_path(path, real)) {
    llvm::ErrorOr<fs::perms> permissions = fs::getPermissions(real);
    if (llvm::Error error = llvm::writeToOutput(real, write))
      return error;
    return llvm::errorCodeToError(permissions
                                      ? fs::setPermissions(real, *permissions)
                                      : permissions.getError());
  }
  std::error_code code;
  llvm::raw_fd_ostream device(path, code);
  return code ? llvm::createFileError(path, code) : write(device);
}

static llvm::Error run(StringRef input, StringRef output,
                       DialectRegistry &registry,
                       const MlirOptMainConfig &config) {
  std::string complaint;
  std::unique_ptr<llvm::MemoryBuffer> source = openInputFile(input, &complaint);
  if (!source)
    return llvm::createStringError(complaint);
  if (llvm::Error error =
          dtensor::prepareSource(std::move(source)).moveInto(source))
    return error;
  return writeWhole(output, [&](raw_ostream &os) -> llvm::Error {
    if (succeeded(MlirOptMain(os, llvm::MemoryBuffer::getMemBuffer(*source),
                              registry, config)))
      return llvm::Error::success();
    return llvm::createStringError(dtensor::getImportHint(*source));
  });
}

int main(int argc, char **argv) {
  registerAllPasses();
  dtensor::registerPassesAndPipelines();
  DialectRegistry registry;
  dtensor::registerDialects(registry);
  registerAllExtensions(registry);

  auto [input, output] = registerAndParseCLIOptions(
      argc, argv, "Partitions tensor programs over a mesh\n", registry);
  MlirOptMainConfig config = getConfig();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));

  llvm::InitLLVM init(argc, argv);
  llvm::Error error = run(input, output, registry, config);
  if (!error)
    return EXIT_SUCCESS;
  // The diagnostics of the passes have been printed already.
  if (std::string message = toString(std::move(error)); !message.empty())
    llvm::errs() << message << "\n";
  return EXIT_FAILURE;
}
