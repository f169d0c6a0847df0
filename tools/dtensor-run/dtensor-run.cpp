//===- dtensor-run.cpp - Partitions, compiles and runs a file -------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "../common/SourceOptions.h"
#include "dtensor/Runner/Runner.h"

#include "llvm/Support/InitLLVM.h"

using namespace dtensor_runtime;
using namespace mlir::dtensor;

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  return runTool([&] {
    SourceOptions source;
    RunOptions run;
    CommandLine line("Partitions, compiles and runs a tensor program",
                     &source.file);
    source.addTo(line);
    run.addTo(line);
    if (!line.parse(argc, argv))
      return true;
    source.code.setTarget(source.target, run.transport);
    source.code.isForThreads = run.transport.empty()
                                   ? source.code.target != Target::Cuda
                                   : run.transport == "threads";
    std::unique_ptr<Program> program = source.load();
    Compiler compiler(*program, source.code);
    return runPrograms(run, compiler);
  });
}
