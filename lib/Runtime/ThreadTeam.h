//===- ThreadTeam.h - A thread for each rank ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_RUNTIME_THREADTEAM_H
#define DTENSOR_LIB_RUNTIME_THREADTEAM_H

#include <functional>
#include <memory>

namespace dtensor_runtime {

/// The cores that this process may use, or `DTENSOR_NUM_CORES` if that is
/// fewer.
size_t getNumCores();

/// Threads that stay alive between the jobs that they run together. Teams of
/// one size share them, and more start only if several run at once. A forked
/// process starts its own.
class ThreadTeam {
public:
  explicit ThreadTeam(size_t size);

  /// Runs `job(member)` on every member at once, the calling thread being
  /// member 0, and waits for all. `job` must not throw.
  void run(const std::function<void(size_t)> &job);

private:
  class Pool;

  std::shared_ptr<Pool> pool;
};

} // namespace dtensor_runtime

#endif // DTENSOR_LIB_RUNTIME_THREADTEAM_H
