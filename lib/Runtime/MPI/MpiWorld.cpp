//===- MpiWorld.cpp - A process for each device, on MPI -------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// A device that is in several meshes runs a thread, or lane, for each.
//
//===----------------------------------------------------------------------===//

#include "../Watchdog.h"
#include "MpiCalls.h"
#include "dtensor/Runtime/Error.h"
#include "dtensor/Runtime/World.h"

#include <algorithm>
#include <cstdlib>

using namespace dtensor_runtime;

namespace {
class MpiWorld final : public World {
public:
  MpiWorld();

  std::unique_ptr<Transport>
  createTransport(const std::vector<int64_t> &devices) override;
  void broadcast(std::byte *data, size_t size, int64_t root) override;
  std::vector<uint64_t> allGather(uint64_t value) override;

  /// The communicator of `ranks`, which run in `processes`. Only those call.
  MPI_Comm getComm(const std::vector<int64_t> &ranks,
                   const std::vector<int> &processes);

  /// Like `MPI_COMM_WORLD`, but apart from the user's own messages.
  MPI_Comm all = MPI_COMM_NULL;
  Watchdog &watchdog;

private:
  std::map<std::pair<std::vector<int64_t>, std::vector<int>>, MPI_Comm> comms;
};

class MpiTransport final : public Transport {
public:
  MpiTransport(MpiWorld &world, const std::vector<int64_t> &devices);

  void addCommunicator(const Groups &groups) override;
  void execute(int64_t rank, const std::vector<Call> &calls) override;

private:
  struct Comm {
    MPI_Comm handle = MPI_COMM_NULL;
    std::string peers;
  };
  struct Lane {
    std::vector<Comm> comms;
    std::vector<std::byte> scratch;
  };

  int getLane(int64_t rank) const;
  /// Runs `action` under the watchdog, and names `call` in its errors.
  void guard(const Call &call, const std::string &peers,
             const std::function<void()> &action);

  MpiWorld &world;
  std::vector<int64_t> devices;
  int maxLanes = 1;
  std::map<int64_t, Lane> lanes;
};
} // namespace

MpiWorld::MpiWorld()
    : watchdog(*new Watchdog(static_cast<int64_t>(getNumberFromEnvironment(
          {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"}, 0)))) {
  Watchdog::Scope scope(watchdog, "the start of MPI");
  int isStarted = 0, level = 0;
  MPI_Initialized(&isStarted);
  if (!isStarted) {
    checkMpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level));
    // A process that fails does not finalize, so that the launcher ends the
    // others at once.
    on_exit(
        [](int status, void *) {
          int isOver = 0;
          MPI_Finalized(&isOver);
          if (status == 0 && !isOver)
            MPI_Finalize();
        },
        nullptr);
  }
  checkMpi(MPI_Comm_dup(MPI_COMM_WORLD, &all));
  checkMpi(MPI_Comm_set_errhandler(all, MPI_ERRORS_RETURN));
  int rank = 0, size = 0;
  MPI_Comm_rank(all, &rank);
  MPI_Comm_size(all, &size);
  process = rank;
  numProcesses = size;
}

std::unique_ptr<Transport>
MpiWorld::createTransport(const std::vector<int64_t> &devices) {
  verifyProcessCount(devices);
  int level = 0;
  MPI_Query_thread(&level);
  if (static_cast<int64_t>(devices.size()) > numProcesses &&
      level < MPI_THREAD_MULTIPLE)
    throw Error("meshes that share devices need an MPI that was started with "
                "MPI_THREAD_MULTIPLE");
  return std::make_unique<MpiTransport>(*this, devices);
}

void MpiWorld::broadcast(std::byte *data, size_t size, int64_t root) {
  Watchdog::Scope scope(watchdog, "the gathering of an array from " +
                                      describeRanks({root}));
  runMpiBroadcast(data, size, static_cast<int>(root), all);
}

std::vector<uint64_t> MpiWorld::allGather(uint64_t value) {
  Watchdog::Scope scope(watchdog, "a meeting of all ranks between steps");
  std::vector<uint64_t> values(numProcesses);
  checkMpi(MPI_Allgather(&value, 1, MPI_UINT64_T, values.data(), 1,
                         MPI_UINT64_T, all));
  return values;
}

MPI_Comm MpiWorld::getComm(const std::vector<int64_t> &ranks,
                           const std::vector<int> &processes) {
  auto [entry, isNew] = comms.try_emplace({ranks, processes}, MPI_COMM_NULL);
  if (!isNew)
    return entry->second;
  Watchdog::Scope scope(watchdog, "the making of a communicator");
  MPI_Group whole = MPI_GROUP_NULL, part = MPI_GROUP_NULL;
  checkMpi(MPI_Comm_group(all, &whole));
  checkMpi(MPI_Group_incl(whole, static_cast<int>(processes.size()),
                          processes.data(), &part));
  checkMpi(MPI_Comm_create_group(all, part, /*tag=*/0, &entry->second));
  MPI_Group_free(&part);
  MPI_Group_free(&whole);
  return entry->second;
}

MpiTransport::MpiTransport(MpiWorld &world, const std::vector<int64_t> &devices)
    : world(world), devices(devices) {
  for (int64_t rank = 0; rank < static_cast<int64_t>(devices.size()); ++rank) {
    maxLanes = std::max(maxLanes, getLane(rank) + 1);
    if (world.holds(devices[rank]))
      lanes.try_emplace(rank);
  }
}

int MpiTransport::getLane(int64_t rank) const {
  auto own = devices.begin() + rank;
  return static_cast<int>(own - std::lower_bound(devices.begin(), own, *own));
}

void MpiTransport::addCommunicator(const Groups &groups) {
  for (auto &[rank, lane] : lanes)
    lane.comms.emplace_back();
  for (const std::vector<int64_t> &ranks : groups) {
    std::vector<int64_t> processes(ranks.size());
    std::transform(ranks.begin(), ranks.end(), processes.begin(),
                   [&](int64_t rank) { return devices[rank]; });
    for (int64_t rank : ranks)
      if (auto lane = lanes.find(rank); lane != lanes.end())
        lane->second.comms.back() = {
            world.getComm(ranks, {processes.begin(), processes.end()}),
            describeRanks(processes)};
  }
}

void MpiTransport::guard(const Call &call, const std::string &peers,
                         const std::function<void()> &action) {
  Watchdog::Scope scope(world.watchdog, call.describe(peers));
  try {
    action();
  } catch (const Error &error) {
    throw Error(call.describe(peers) + " failed: " + error.what());
  }
}

void MpiTransport::execute(int64_t rank, const std::vector<Call> &calls) {
  // Tag 0 is for making communicators.
  auto getTag = [&](int64_t sender, int64_t receiver) {
    return 1 + getLane(sender) * maxLanes + getLane(receiver);
  };
  std::vector<std::vector<MPI_Request>> requests(calls.size());
  for (size_t index = 0; index < calls.size(); ++index)
    if (const Call &call = calls[index]; call.isPointToPoint())
      startMpiTransfer(call, static_cast<int>(devices[call.target]),
                       call.kind == Call::Kind::Send
                           ? getTag(rank, call.target)
                           : getTag(call.target, rank),
                       world.all, requests[index]);

  Lane &lane = lanes.at(rank);
  for (const Call &call : calls) {
    if (call.isPointToPoint())
      continue;
    const Comm &comm = lane.comms.at(call.target);
    guard(call, comm.peers,
          [&] { runMpiCollective(call, comm.handle, lane.scratch); });
  }

  for (size_t index = 0; index < calls.size(); ++index)
    if (std::vector<MPI_Request> &own = requests[index]; !own.empty())
      guard(calls[index], describeRanks({devices[calls[index].target]}),
            [&] { finishMpiTransfer(calls[index], own); });
}

World *dtensorJoinMpi() {
  static auto *world = new MpiWorld;
  return world;
}
