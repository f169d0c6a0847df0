//===- ThreadTeam.cpp - A thread for each rank ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "ThreadTeam.h"

#include "dtensor/Runtime/Error.h"

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <sched.h>
#include <string>
#include <system_error>
#include <thread>
#include <tuple>
#include <unistd.h>
#include <vector>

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

class ThreadTeam::Threads {
public:
  explicit Threads(size_t size);
  ~Threads() { stop(); }

  void run(const std::function<void(size_t)> &next);

  const pid_t process = getpid();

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

ThreadTeam::Threads::Threads(size_t size) {
  try {
    for (size_t member = 1; member < size; ++member)
      threads.emplace_back(&Threads::serve, this, member);
  } catch (const std::system_error &error) {
    stop();
    throw Error("cannot start " + std::to_string(size) +
                " threads: " + error.what());
  }
}

void ThreadTeam::Threads::stop() {
  {
    std::lock_guard lock(mutex);
    job = nullptr;
    ++round;
  }
  started.notify_all();
  for (std::thread &thread : threads)
    thread.join();
}

void ThreadTeam::Threads::serve(size_t member) {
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

void ThreadTeam::Threads::run(const std::function<void(size_t)> &next) {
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

ThreadTeam::ThreadTeam(size_t size)
    : size(size), threads(std::make_unique<Threads>(size)) {}

ThreadTeam::~ThreadTeam() { disownInherited(); }

void ThreadTeam::disownInherited() {
  // They do not exist here, so destroying them would wait for ever.
  if (threads && threads->process != getpid())
    std::ignore = threads.release();
}

void ThreadTeam::run(const std::function<void(size_t)> &job) {
  disownInherited();
  if (!threads)
    threads = std::make_unique<Threads>(size);
  threads->run(job);
}
