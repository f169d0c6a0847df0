//===- dtensor-run.cpp - Partitions, compiles and runs --------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "../common/SourceOptions.h"
#include "dtensor/Runtime/Runner.h"

#include "llvm/Support/InitLLVM.h"

using namespace dtensor_runtime;
using namespace mlir::dtensor;

namespace {
class Compiler final : public ImageSource {
public:
  explicit Compiler(const SourceOptions &options)
      : code(options.code), program(options.load()) {}

  Target getTarget() override { return code.target; }
  std::vector<std::string> getRemarks() override {
    return program->getRemarks();
  }
  std::vector<std::string> getEntries() override {
    return llvm::ArrayRef(program->getEntries()).vec();
  }
  Image getImage(const std::string &entry) override {
    return unwrap(program->compile(entry, code));
  }
  Image getReference(const std::string &entry) override {
    return unwrap(program->compileReference(entry));
  }

private:
  CodeOptions code;
  std::unique_ptr<Program> program;
};
} // namespace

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
    Compiler compiler(source);
    return runPrograms(run, compiler);
  });
}
