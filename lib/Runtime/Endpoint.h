//===- Endpoint.h - One rank's end of a transport -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_RUNTIME_ENDPOINT_H
#define DTENSOR_LIB_RUNTIME_ENDPOINT_H

#include "dtensor/Runtime/Executable.h"
#include "dtensor/Runtime/Transport.h"

#include <chrono>

namespace dtensor_runtime {

/// Collects the calls of one rank into groups, and counts what they send.
class Endpoint {
public:
  /// `devices` gives the device of each rank.
  Endpoint(Transport &transport, int64_t rank,
           const std::vector<int64_t> &devices)
      : transport(transport), rank(rank), devices(devices) {}

  /// The endpoint that the functions of `ABI.h` use on this thread.
  static Endpoint &getCurrent();

  /// Makes this the current endpoint, with nothing sent or pending.
  void activate();
  void deactivate();

  int64_t getRank() const { return rank; }

  /// What the rank did between `activate` and `deactivate`.
  const RankStats &getStats() const { return stats; }

  void split(const int64_t *groups, int64_t rows, int64_t columns);
  void startGroup() { ++depth; }
  void endGroup();
  void submit(const Call &call);

private:
  void count(const Call &call);

  Transport &transport;
  int64_t rank;
  const std::vector<int64_t> &devices;
  std::vector<size_t> commSizes;
  std::vector<Call> pending;
  int depth = 0;
  RankStats stats;
  std::chrono::steady_clock::time_point start;
};

} // namespace dtensor_runtime

#endif // DTENSOR_LIB_RUNTIME_ENDPOINT_H
