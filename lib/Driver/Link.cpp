//===- Link.cpp - Makes a stand-alone program -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Driver/Link.h"
#include "Config.h"
#include "dtensor/Utils/Files.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"

using namespace llvm;
using mlir::dtensor::LinkOptions;
namespace config = mlir::dtensor::config;

static Expected<std::string> findCompiler() {
  std::optional<std::string> chosen = sys::Process::GetEnv("CXX");
  if (!chosen && sys::fs::can_execute(config::kCompiler))
    return config::kCompiler;
  ErrorOr<std::string> path = sys::findProgramByName(chosen.value_or("c++"));
  if (!path)
    return createStringError("found no C++ compiler to link with; set CXX");
  return *path;
}

static SmallVector<std::string> getLibraryFlags(const LinkOptions &options) {
  auto getArchive = [&](StringRef name) {
    return (options.runtimeFolder + "/libDTensor" + name + ".a").str();
  };
  // A wheel has one library for the rest, which loads a transport on demand.
  if (config::kIsSelfContained)
    return {getArchive("Standalone"),
            options.runtimeFolder + "/libDTensorRuntime.so",
            "-Wl,-rpath," + options.runtimeFolder, "-lm"};

  SmallVector<std::string> flags{getArchive("Standalone"),
                                 getArchive("Runner")};
  SmallVector<StringRef> shared;
  SplitString(config::kRuntimeLibraries, shared, ";");
  auto addTransport = [&](StringRef name, StringRef libraries) {
    flags.append({("-Wl,-u,dtensorJoin" + name).str(), getArchive(name)});
    SplitString(libraries, shared, ";");
  };
  if (options.hasMpi && !StringRef(config::kMpiLibraries).empty())
    addTransport("Mpi", config::kMpiLibraries);
  if (options.hasNccl)
    addTransport("Nccl", config::kCudaLibraries);

  // libgcc has the two functions for bf16 only from version 13.
  flags.append({"-Wl,-u,dtensorTruncateFloatToBFloat16", getArchive("Runtime"),
                "-Wl,--defsym=__truncsfbf2=dtensorTruncateFloatToBFloat16",
                "-Wl,--defsym=__truncdfbf2=dtensorTruncateDoubleToBFloat16",
                "-Wl,--as-needed", "-Wl,--enable-new-dtags"});
  for (StringRef library : shared)
    flags.append({library.str(),
                  ("-Wl,-rpath," + sys::path::parent_path(library)).str()});
  flags.append({"-pthread", "-ldl", "-lm"});
  append_range(flags, map_range(split(config::kLinkFlags, ";"),
                                std::mem_fn(&StringRef::str)));
  erase(flags, "");
  return flags;
}

Error mlir::dtensor::linkProgram(ArrayRef<std::string> objects, StringRef path,
                                 const LinkOptions &options) {
  if (options.hasNccl && StringRef(config::kCudaLibraries).empty())
    return createStringError(
        "this build has no nccl transport; install the CUDA toolkit 12.8 "
        "or later, with cuBLAS and NCCL, and build again");
  Expected<std::string> compiler = findCompiler();
  if (!compiler)
    return compiler.takeError();

  // The folder lies beside the program, so that it can be renamed into place.
  SmallString<128> prefix(path), folder;
  sys::fs::make_absolute(prefix);
  if (std::error_code code = sys::fs::createUniqueDirectory(prefix, folder))
    return createFileError(path, code);
  scope_exit cleanUp([&] { sys::fs::remove_directories(folder); });

  std::string linked = (folder + "/program").str();
  SmallVector<std::string> command{*compiler, "-o", linked};
  for (const std::string &object : objects) {
    command.push_back((folder + "/" + Twine(command.size()) + ".o").str());
    if (Error error = writeWhole(command.back(), object))
      return error;
  }
  command.append(getLibraryFlags(options));
  if (sys::ExecuteAndWait(*compiler, to_vector_of<StringRef>(command)) != 0)
    return createStringError("linking with " + *compiler + " failed");
  if (std::error_code code = sys::fs::rename(linked, path))
    return createFileError(path, code);
  return Error::success();
}
