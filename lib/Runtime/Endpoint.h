//===- Endpoint.h - What generated code talks to --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_RUNTIME_ENDPOINT_H
#define DTENSOR_LIB_RUNTIME_ENDPOINT_H

#include "ThreadTeam.h"
#include "dtensor/Runtime/Executable.h"

#include <chrono>
#include <map>

namespace dtensor_runtime {

/// Serves the code of one rank: collects its calls into groups, counts what
/// they send, and gives it the device.
class Endpoint {
public:
  /// `devices` gives the device of each rank.
  Endpoint(Transport &transport, Device &device, Device::Launcher launcher,
           int64_t rank, const std::vector<int64_t> &devices)
      : transport(transport), device(device), launch(std::move(launcher)),
        rank(rank), devices(devices) {}

  /// The endpoint that the functions of `ABI.h` use on this thread. Throws if
  /// the step is to stop.
  static Endpoint &getCurrent();

  /// Makes this the current endpoint, with nothing sent or pending.
  void activate(StopFlag stop = nullptr);
  void deactivate();

  int64_t getRank() const { return rank; }

  /// What the rank did between `activate` and `deactivate`.
  const RankStats &getStats() const { return stats; }

  /// Only notes the table, as a process makes communicators for all its ranks.
  void split(const int64_t *groups, int64_t rows, int64_t columns);
  std::vector<Groups> takeSplits() { return std::move(splits); }
  void addCommunicator(const Groups &groups);

  void startGroup() { ++depth; }
  void endGroup();
  void submit(Call call);

  /// The device's copy of a constant, which is made once.
  void *upload(const void *constant, size_t size);

  /// The rank's thread and its helpers, which start when first needed.
  ThreadTeam &getTeam();

  Transport &transport;
  Device &device;
  Device::Launcher launch;
  size_t numThreads = 1;

private:
  void verifyRank(int64_t other) const;
  void count(const Call &call);

  int64_t rank;
  const std::vector<int64_t> &devices;
  std::vector<Groups> splits;
  std::vector<size_t> commSizes;
  std::map<std::pair<const void *, size_t>, Buffer> constants;

  std::unique_ptr<ThreadTeam> team;
  StopFlag stopFlag = nullptr;
  std::vector<Call> pending;
  int depth = 0;
  size_t numCalls = 0;
  RankStats stats;
  std::chrono::steady_clock::time_point start;
};

} // namespace dtensor_runtime

#endif // DTENSOR_LIB_RUNTIME_ENDPOINT_H
