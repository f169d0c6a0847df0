//===- World.cpp - The processes of a run ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Runtime/World.h"
#include "ThreadTransport.h"
#include "dtensor/Runtime/Error.h"

#include <dlfcn.h>
#include <filesystem>

using namespace dtensor_runtime;

#pragma weak dtensorJoinMpi
#pragma weak dtensorJoinNccl

std::string World::getLabel() const {
  return isDistributed() ? "rank " + std::to_string(process) + ": " : "";
}

Buffer World::allocate(size_t size) {
  try {
    return getDevice().allocate(size);
  } catch (const Error &error) {
    throw Error(getLabel() + error.what());
  }
}

std::vector<int64_t> World::findDissenters(uint64_t value) {
  std::vector<uint64_t> values = allGather(value);
  std::vector<int64_t> others;
  for (int64_t other = 0; other < numProcesses; ++other)
    if (values[other] != value)
      others.push_back(other);
  return others;
}

uint64_t World::agreeOnCall(uint64_t token) {
  if (!isDistributed())
    return 0;
  numPlacements = 0;
  if (std::vector<int64_t> others = findDissenters(token); !others.empty())
    throw Error(getLabel() + "it is not at the same call as " +
                describeRanks(others) +
                "; all ranks must run the same steps on the same arrays, and "
                "gather the same arrays, in the same order");
  return ++numCalls;
}

uint64_t World::numberPlacement() {
  return isDistributed() ? extendToken(~numCalls << 32, ++numPlacements) : 0;
}

void World::verifyProcessCount(const std::vector<int64_t> &devices) const {
  std::string needed = std::to_string(devices.back() + 1);
  if (devices.back() + 1 != numProcesses)
    throw Error(getLabel() + "the program has " + needed +
                " devices, but the run has " + std::to_string(numProcesses) +
                " ranks; start it with 'mpirun -n " + needed + "'");
}

std::string dtensor_runtime::checkNumThreads(size_t numRanks) {
  constexpr size_t limit = 4096;
  if (numRanks <= limit)
    return "";
  return "the threads transport runs at most " + std::to_string(limit) +
         " devices, and this program has " + std::to_string(numRanks);
}

namespace {
struct ThreadWorld final : World {

  std::unique_ptr<Transport>
  createTransport(const std::vector<int64_t> &devices) override {
    if (std::string complaint = checkNumThreads(devices.size());
        !complaint.empty())
      throw Error(complaint);
    return createThreadTransport(devices.size());
  }
  void broadcast(std::byte *, size_t, int64_t) override {}
  std::vector<uint64_t> allGather(uint64_t value) override { return {value}; }
};

struct OptionalTransport {
  World *(*linked)();
  const char *symbol, *module, *needs;
};
} // namespace

/// A module lies beside the binary that holds this code, or in the `lib` folder
/// of the same tree.
static std::filesystem::path findModule(const char *name) {
  std::error_code ignored;
  Dl_info info{};
  dladdr(reinterpret_cast<void *>(&findModule), &info);
  for (const char *binary : {info.dli_fname, "/proc/self/exe"})
    for (const char *folder : {".", "lib", "../lib", "../../lib"})
      if (auto path =
              std::filesystem::canonical(binary, ignored).parent_path() /
              folder / name;
          path.is_absolute() && std::filesystem::exists(path, ignored))
        return path;
  return {};
}

static World &join(const std::string &name,
                   const OptionalTransport &transport) {
  if (transport.linked)
    return *transport.linked();
  std::filesystem::path path = findModule(transport.module);
  if (path.empty())
    throw Error("this build has no " + name + " transport; install " +
                transport.needs + ", and build again");
  void *module = dlopen(path.c_str(), RTLD_NOW);
  void *entry = module ? dlsym(module, transport.symbol) : nullptr;
  if (!entry)
    throw Error("cannot load the " + name + " transport (" + dlerror() +
                "); install " + transport.needs);
  return *reinterpret_cast<World *(*)()>(entry)();
}

World &World::get(const std::string &transport) {
  static ThreadWorld threads;
  if (transport == "threads")
    return threads;
  if (transport == "mpi")
    return join(transport, {dtensorJoinMpi, "dtensorJoinMpi", "DTensorMpi.so",
                            "Open MPI (on Debian, libopenmpi-dev)"});
  if (transport == "nccl")
    return join(transport,
                {dtensorJoinNccl, "dtensorJoinNccl", "DTensorNccl.so",
                 "the CUDA toolkit 12.8 or later, with cuBLAS and NCCL"});
  throw Error("there is no transport '" + transport +
              "'; there are threads, mpi and nccl");
}
