//===- Endpoint.cpp - One rank's end of a transport -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Endpoint.h"

#include "dtensor/Runtime/Error.h"
#include "dtensor/Support/RingModel.h"

#include <algorithm>
#include <numeric>
#include <string>

using namespace dtensor_runtime;
namespace ring = mlir::dtensor::ring;

using Clock = std::chrono::steady_clock;

static thread_local Endpoint *current = nullptr;

static double getSecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

Endpoint &Endpoint::getCurrent() {
  if (current->stopFlag && __atomic_load_n(current->stopFlag, __ATOMIC_RELAXED))
    throw Error("the step was interrupted");
  return *current;
}

ThreadTeam &Endpoint::getTeam() {
  if (!team)
    team = std::make_unique<ThreadTeam>(numThreads);
  return *team;
}

void Endpoint::activate(StopFlag stop) {
  current = this;
  stopFlag = stop;
  pending.clear();
  depth = 0;
  numCalls = 0;
  stats = {};
  start = Clock::now();
}

void Endpoint::deactivate() {
  stats.seconds = getSecondsSince(start);
  current = nullptr;
}

void Endpoint::verifyRank(int64_t other) const {
  if (static_cast<size_t>(other) >= devices.size())
    throw Error("there is no rank " + std::to_string(other));
}

void Endpoint::split(const int64_t *table, int64_t rows, int64_t columns) {
  Groups &groups = splits.emplace_back();
  if (rows * columns == 0) {
    std::vector<int64_t> &all = groups.emplace_back(devices.size());
    return std::iota(all.begin(), all.end(), 0);
  }
  for (; rows-- > 0; table += columns) {
    std::remove_copy(table, table + columns,
                     std::back_inserter(groups.emplace_back()), -1);
    for (int64_t member : groups.back())
      verifyRank(member);
  }
}

void Endpoint::addCommunicator(const Groups &groups) {
  std::optional<Membership> own = findMembership(groups, rank);
  commSizes.push_back(own ? groups[own->group].size() : 0);
}

void *Endpoint::upload(const void *constant, size_t size) {
  Buffer &copy = constants[{constant, size}];
  if (!copy.data()) {
    Buffer fresh = device.allocate(size);
    device.copy(fresh.data(), constant, size);
    copy = std::move(fresh);
  }
  return copy.data();
}

void Endpoint::count(const Call &call) {
  auto bytes = static_cast<double>(call.getBytes());
  if (call.isPointToPoint()) {
    verifyRank(call.target);
    if (devices[call.target] == devices[rank])
      return;
    if (call.kind == Call::Kind::Send)
      stats.bytesSent += bytes;
    else
      stats.bytesReceived += call.getBytes();
    return;
  }
  auto members = static_cast<int64_t>(commSizes.at(call.target));
  if (members == 0)
    throw Error("rank " + std::to_string(rank) + " is in no group of its " +
                call.getName());
  if (members == 1)
    return;
  if (call.kind == Call::Kind::AllReduce)
    stats.bytesSent += ring::allReduce(bytes, members);
  else if (call.kind == Call::Kind::Broadcast)
    stats.bytesSent += bytes;
  else
    stats.bytesSent += bytes * static_cast<double>(members - 1);
}

void Endpoint::submit(Call call) {
  call.number = ++numCalls;
  count(call);
  startGroup();
  pending.push_back(call);
  endGroup();
}

void Endpoint::endGroup() {
  if (--depth > 0)
    return;
  Clock::time_point begin = Clock::now();
  transport.execute(rank, pending);
  stats.communicationSeconds += getSecondsSince(begin);
  pending.clear();
}
