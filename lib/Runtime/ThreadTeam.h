//===- ThreadTeam.h - A thread for each rank ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_RUNTIME_THREADTEAM_H
#define DTENSOR_LIB_RUNTIME_THREADTEAM_H

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace dtensor_runtime {

/// The cores that this process may use, or `DTENSOR_NUM_CORES` if that is
/// fewer.
size_t getNumCores();

/// Threads that stay alive between the jobs that they run together.
class ThreadTeam {
public:
  explicit ThreadTeam(size_t size);
  ~ThreadTeam() { stop(); }

  /// Runs `job(member)` on every member at once, the calling thread being
  /// member 0, and waits for all. `job` must not throw.
  void run(const std::function<void(size_t)> &job);

private:
  void serve(size_t member);
  void stop();

  std::mutex mutex;
  std::condition_variable started, finished;
  /// Null tells the threads to exit.
  const std::function<void(size_t)> *job = nullptr;
  uint64_t round = 0;
  size_t numBusy = 0;
  std::vector<std::thread> threads;
};

} // namespace dtensor_runtime

#endif // DTENSOR_LIB_RUNTIME_THREADTEAM_H
