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

Endpoint &Endpoint::getCurrent() { return *current; }

void Endpoint::activate() {
  current = this;
  pending.clear();
  depth = 0;
  stats = {};
  start = Clock::now();
}

void Endpoint::deactivate() {
  stats.seconds = getSecondsSince(start);
  current = nullptr;
}

void Endpoint::split(const int64_t *groups, int64_t rows, int64_t columns) {
  std::vector<int64_t> members;
  const int64_t *end = groups + rows * columns;
  if (groups == end) {
    members.resize(devices.size());
    std::iota(members.begin(), members.end(), 0);
  } else if (const int64_t *own = std::find(groups, end, rank); own != end) {
    const int64_t *row = groups + (own - groups) / columns * columns;
    std::remove_copy(row, row + columns, std::back_inserter(members), -1);
  }
  commSizes.push_back(members.size());
  transport.addCommunicator(rank, members);
}

void Endpoint::count(const Call &call) {
  auto bytes = static_cast<double>(call.getBytes());
  if (call.isPointToPoint()) {
    if (static_cast<size_t>(call.target) >= devices.size())
      throw Error("there is no rank " + std::to_string(call.target));
    if (devices[call.target] == devices[rank])
      return;
    if (call.kind == Call::Kind::Send)
      stats.bytesSent += bytes;
    else
      stats.bytesReceived += call.getBytes();
    return;
  }
  auto members = static_cast<int64_t>(commSizes.at(call.target));
  if (members <= 1)
    return;
  if (call.kind == Call::Kind::AllReduce)
    stats.bytesSent += ring::allReduce(bytes, members);
  else if (call.kind == Call::Kind::Broadcast)
    stats.bytesSent += bytes;
  else
    stats.bytesSent += bytes * static_cast<double>(members - 1);
}

void Endpoint::submit(const Call &call) {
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
