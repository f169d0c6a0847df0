//===- ThreadTeam.cpp - A thread for each rank ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "ThreadTeam.h"

#include "dtensor/Runtime/Error.h"

#include <algorithm>
#include <cstdlib>
#include <sched.h>
#include <string>
#include <system_error>

using namespace dtensor_runtime;

size_t dtensor_runtime::getNumCores() {
  size_t count = std::max(1U, std::thread::hardware_concurrency());
#ifdef __linux__
  if (cpu_set_t cores; sched_getaffinity(0, sizeof cores, &cores) == 0)
    count = CPU_COUNT(&cores);
#endif
  const char *text = std::getenv("DTENSOR_NUM_CORES");
  if (!text || !*text)
    return count;
  char *end = nullptr;
  long most = std::strtol(text, &end, 10);
  if (*end || most < 1)
    throw Error("DTENSOR_NUM_CORES must be a positive integer, but is '" +
                std::string(text) + "'");
  return std::min<size_t>(count, most);
}

ThreadTeam::ThreadTeam(size_t size) {
  try {
    for (size_t member = 1; member < size; ++member)
      threads.emplace_back(&ThreadTeam::serve, this, member);
  } catch (const std::system_error &error) {
    stop();
    throw Error("cannot start " + std::to_string(size) +
                " threads: " + error.what());
  }
}

void ThreadTeam::stop() {
  {
    std::lock_guard lock(mutex);
    job = nullptr;
    ++round;
  }
  started.notify_all();
  for (std::thread &thread : threads)
    thread.join();
}

void ThreadTeam::serve(size_t member) {
  std::unique_lock lock(mutex);
  for (uint64_t done = 0;; done = round) {
    started.wait(lock, [&] { return round != done; });
    if (!job)
      return;
    lock.unlock();
    (*job)(member);
    lock.lock();
    if (--numBusy == 0)
      finished.notify_one();
  }
}

void ThreadTeam::run(const std::function<void(size_t)> &next) {
  std::unique_lock lock(mutex);
  job = &next;
  numBusy = threads.size();
  ++round;
  lock.unlock();
  started.notify_all();
  next(0);
  lock.lock();
  finished.wait(lock, [&] { return numBusy == 0; });
}
