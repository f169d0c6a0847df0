//===- NcclWorld.cpp - A process for each GPU, on NCCL --------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "NcclStream.h"
#include "dtensor/Runtime/Error.h"
#include "dtensor/Runtime/World.h"

#include <cstdlib>
#include <unistd.h>

using namespace dtensor_runtime;

static int getSetting(std::initializer_list<const char *> names, int fallback) {
  return static_cast<int>(getNumberFromEnvironment(names, fallback));
}

/// Picks the GPU of this process. NCCL refuses two ranks on one GPU of a host,
/// so where GPUs are too few, each further round of ranks poses as a host.
static int chooseGpu() {
  int count = 0;
  if (cudaError_t code = cudaGetDeviceCount(&count); code != cudaSuccess)
    throw Error(std::string("the nccl transport needs an NVIDIA GPU and its "
                            "driver: ") +
                cudaGetErrorString(code));
  int local = getSetting({"LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK"}, 0);
  if (local >= count && count > 0) {
    char host[256] = {};
    gethostname(host, sizeof host - 1);
    std::string id = std::string(host) + "-" + std::to_string(local / count);
    setenv("NCCL_HOSTID", id.c_str(), /*replace=*/0);
  }
  return local % std::max(count, 1);
}

/// With `NCCL_COMM_ID`, every rank derives the same id, and rank 0 listens at
/// that address. `MASTER_PORT` itself belongs to the launcher.
static void nameMeetingPlace(int size) {
  if (size == 1 || std::getenv("NCCL_COMM_ID"))
    return;
  const char *host = std::getenv("MASTER_ADDR");
  if (!host && getSetting({"LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"},
                          size) != size)
    throw Error("on several machines, set MASTER_ADDR to the host of rank 0");
  std::string address = std::string(host ? host : "127.0.0.1") + ":" +
                        std::to_string(getSetting({"MASTER_PORT"}, 29500) + 1);
  setenv("NCCL_COMM_ID", address.c_str(), /*replace=*/0);
}

namespace {
class NcclWorld final : public World {
public:
  NcclWorld(int rank, int size);

  Device &getDevice() override { return device; }
  std::unique_ptr<Transport>
  createTransport(const std::vector<int64_t> &devices) override;
  void broadcast(std::byte *data, size_t size, int64_t root) override;
  std::vector<uint64_t> allGather(uint64_t value) override;

  /// Null if this rank is in none of `groups`.
  ncclComm_t split(const Groups &groups);

  CudaDevice &device;
  NcclStream &stream;
  ncclComm_t all = nullptr;

private:
  void exchange(const Call &call, std::string what);

  std::map<Groups, ncclComm_t> comms;
};

class NcclTransport final : public Transport {
public:
  explicit NcclTransport(NcclWorld &world) : world(world) {}

  void addCommunicator(const Groups &groups) override;
  void execute(int64_t rank, const std::vector<Call> &calls) override;
  int64_t record() override { return world.stream.getNumGroups(); }
  void wait(int64_t event) override { world.stream.wait(event); }
  void beginStep() override { world.device.activate(); }
  void finishStep() override { world.stream.synchronize(); }

private:
  NcclWorld &world;
  /// Each communicator, and its members as text.
  std::vector<std::pair<ncclComm_t, std::string>> comms;
};
} // namespace

NcclWorld::NcclWorld(int rank, int size)
    : device(*new CudaDevice(chooseGpu())),
      stream(*new NcclStream(device, rank)) {
  process = rank;
  numProcesses = size;
  Watchdog::Scope scope(stream.getWatchdog(), "the start of NCCL");
  ncclUniqueId id;
  checkNccl(ncclGetUniqueId(&id));
  checkNccl(ncclCommInitRank(&all, size, id, rank));
  stream.adopt(all);
  // A process that fails just leaves, since destroying would wait for others.
  on_exit(
      [](int status, void *owner) {
        if (status == 0)
          static_cast<NcclStream *>(owner)->destroyComms();
      },
      &stream);
}

std::unique_ptr<Transport>
NcclWorld::createTransport(const std::vector<int64_t> &devices) {
  verifyProcessCount(devices);
  if (static_cast<int64_t>(devices.size()) > numProcesses)
    throw Error("the nccl transport cannot run meshes that share a device");
  return std::make_unique<NcclTransport>(*this);
}

void NcclWorld::exchange(const Call &call, std::string what) {
  stream.enqueue({call}, {all}, std::move(what));
  stream.synchronize();
}

void NcclWorld::broadcast(std::byte *data, size_t size, int64_t root) {
  Buffer staged = allocate(size);
  if (root == process)
    device.copy(staged.data(), data, size);
  exchange({Call::Kind::Broadcast, staged.data(), staged.data(), size,
            ElementType::Uint8, ReduceOp::Sum, root},
           "the gathering of an array from " + describeRanks({root}));
  device.copy(data, staged.data(), size);
}

std::vector<uint64_t> NcclWorld::allGather(uint64_t value) {
  std::vector<uint64_t> values(numProcesses);
  Buffer staged = allocate(values.size() * sizeof value);
  std::byte *own = staged.data() + process * sizeof value;
  device.copy(own, &value, sizeof value);
  exchange({Call::Kind::AllGather, own, staged.data(), 1, ElementType::Uint64,
            ReduceOp::Sum, 0},
           "a meeting of all ranks between steps");
  device.copy(values.data(), staged.data(), values.size() * sizeof value);
  return values;
}

/// Every rank has seen the same tables, so all split or none does.
ncclComm_t NcclWorld::split(const Groups &groups) {
  auto [entry, isNew] = comms.try_emplace(groups, nullptr);
  if (!isNew)
    return entry->second;
  device.activate();
  Watchdog::Scope scope(stream.getWatchdog(), "the making of a communicator");
  std::optional<Membership> own = findMembership(groups, process);
  checkNccl(ncclCommSplit(
      all, own ? static_cast<int>(own->group) : NCCL_SPLIT_NOCOLOR,
      own ? static_cast<int>(own->member) : 0, &entry->second, nullptr));
  if (own)
    stream.adopt(entry->second);
  return entry->second;
}

void NcclTransport::addCommunicator(const Groups &groups) {
  std::optional<Membership> own = findMembership(groups, world.getProcess());
  comms.emplace_back(world.split(groups),
                     own ? describeRanks(groups[own->group]) : "");
}

void NcclTransport::execute(int64_t, const std::vector<Call> &calls) {
  if (calls.empty())
    return;
  std::vector<Call> issued = calls;
  std::vector<ncclComm_t> targets;
  targets.reserve(calls.size());
  for (Call &call : issued)
    targets.push_back(call.isPointToPoint()
                          ? world.all
                          : comms[std::exchange(call.target, 0)].first);
  const Call &first = calls.front();
  world.stream.enqueue(issued, targets,
                       first.describe(first.isPointToPoint()
                                          ? describeRanks({first.target})
                                          : comms[first.target].second));
}

World *dtensorJoinNccl() {
  static World *world = [] {
    int rank = getSetting({"RANK", "OMPI_COMM_WORLD_RANK"}, 0);
    int size = getSetting({"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE"}, 1);
    if (rank >= size)
      throw Error("RANK is " + std::to_string(rank) + ", but WORLD_SIZE is " +
                  std::to_string(size));
    nameMeetingPlace(size);
    // NCCL would give up on rank 0 after a minute. The watchdog sets the limit.
    setenv("NCCL_SOCKET_RETRY_CNT", "1000000", /*replace=*/0);
    return new NcclWorld(rank, size);
  }();
  return world;
}
