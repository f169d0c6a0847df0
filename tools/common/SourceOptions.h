//===- SourceOptions.h - Options of the tools that compile ----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_TOOLS_COMMON_SOURCEOPTIONS_H
#define DTENSOR_TOOLS_COMMON_SOURCEOPTIONS_H

#include "dtensor/Driver/Compiler.h"
#include "dtensor/Runner/CommandLine.h"
#include "dtensor/Runtime/Error.h"

#include "mlir/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::dtensor {

/// Which program to compile, and for what.
struct SourceOptions {
  void addTo(dtensor_runtime::CommandLine &line) {
    line.add("partition-options", "TEXT", "The options of --dtensor-partition",
             partition);
    line.add("target", "NAME",
             "cpu, cuda, or cuda-emulated to run the GPU's kernels on the CPU",
             target);
    line.add("gpu-arch", "NAME", "The oldest GPU to run on (default: sm_80)",
             code.gpuArch);
  }

  std::unique_ptr<Program> load() const {
    std::string complaint;
    auto source = openInputFile(file, &complaint);
    if (!source)
      throw dtensor_runtime::Error(complaint);
    return unwrap(Program::create(std::move(source), partition));
  }

  std::string file = "-", partition, target;
  CodeOptions code;
};

} // namespace mlir::dtensor

#endif // DTENSOR_TOOLS_COMMON_SOURCEOPTIONS_H
