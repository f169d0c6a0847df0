//===- dtensor-compile.cpp - Makes stand-alone programs -------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "../common/SourceOptions.h"
#include "dtensor/Driver/Link.h"
#include "dtensor/Utils/Files.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Path.h"

using namespace dtensor_runtime;
using namespace mlir::dtensor;

namespace {
struct Options {
  SourceOptions source;
  LinkOptions link;
  std::string output, entry;
  bool emitsPtx = false, hasReference = true;
};
} // namespace

static void check(llvm::Error error) {
  if (error)
    throw Error(llvm::toString(std::move(error)));
}

static void writePtx(Program &program, const Options &options) {
  if (options.source.code.target != Target::Cuda)
    throw Error("--emit-ptx needs --target cuda");
  std::string ptx = unwrap(program.emitPtx(options.entry, options.source.code));
  check(writeWhole(options.output, ptx));
}

static void writeProgram(Program &program, const Options &options) {
  llvm::SmallVector<std::string> entries{options.entry}, objects;
  if (options.entry.empty() && !program.getEntries().empty())
    entries = program.getEntries();
  for (const std::string &entry : entries) {
    objects.push_back(unwrap(program.emitObject(entry, options.source.code)));
    if (!options.hasReference)
      continue;
    for (bool isWide : {false, true})
      objects.push_back(unwrap(program.emitObject(
          entry, options.source.code, /*ofReference=*/true, isWide)));
  }
  check(linkProgram(objects, options.output, options.link));
}

static bool compile(int argc, char **argv) {
  Options options;
  CommandLine line(
      "Compiles a tensor program to one that runs without LLVM, and takes the "
      "options of dtensor-run",
      &options.source.file);
  line.add("o", "FILE", "The program to write", options.output);
  line.add("entry", "NAME",
           "The function to compile (default: every public one)",
           options.entry);
  options.source.addTo(line);
  line.add("cpu", "NAME",
           "The CPU to run on, like x86-64-v3 (default: this one)",
           options.source.code.cpu);
  line.add("mpi", "Link MPI, if dtensor was built with it (default: true)",
           options.link.hasMpi);
  line.add("nccl", "Link NCCL and CUDA (default: for the target cuda)",
           options.link.hasNccl);
  line.add("reference", "Include what --check needs (default: true)",
           options.hasReference);
  line.add("emit-ptx", "Write only the GPU's kernels", options.emitsPtx);
  if (!line.parse(argc, argv))
    return true;
  if (options.output.empty())
    throw Error("name the file to write with -o");
  options.source.code.setTarget(options.source.target);
  options.link.hasNccl |= options.source.code.target == Target::Cuda;
  std::string tool = llvm::sys::fs::getMainExecutable(
      argv[0], reinterpret_cast<void *>(&compile));
  options.link.runtimeFolder =
      (llvm::sys::path::parent_path(tool) + "/../lib").str();

  std::unique_ptr<Program> program = options.source.load();
  size_t numPrinted = 0;
  auto printRemarks = [&] {
    for (; numPrinted < program->getRemarks().size(); ++numPrinted)
      llvm::errs() << program->getRemarks()[numPrinted].text << "\n";
  };
  printRemarks();
  (options.emitsPtx ? writePtx : writeProgram)(*program, options);
  printRemarks();
  return true;
}

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  return runTool([&] { return compile(argc, argv); });
}
