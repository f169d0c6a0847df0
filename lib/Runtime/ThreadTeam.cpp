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
#include <map>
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

namespace {
class Threads {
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
} // namespace

Threads::Threads(size_t size) {
  try {
    for (size_t member = 1; member < size; ++member)
      threads.emplace_back(&Threads::serve, this, member);
  } catch (const std::system_error &error) {
    stop();
    throw Error("cannot start " + std::to_string(size) +
                " threads: " + error.what());
  }
}

void Threads::stop() {
  {
    std::lock_guard lock(mutex);
    job = nullptr;
    ++round;
  }
  started.notify_all();
  for (std::thread &thread : threads)
    thread.join();
}

void Threads::serve(size_t member) {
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

void Threads::run(const std::function<void(size_t)> &next) {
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

/// The idle threads of all the teams of one size.
class ThreadTeam::Pool {
public:
  explicit Pool(size_t size) : size(size) { giveBack(take()); }
  ~Pool() { disownInherited(); }

  std::unique_ptr<Threads> take() {
    std::lock_guard lock(mutex);
    disownInherited();
    if (idle.empty())
      return std::make_unique<Threads>(size);
    std::unique_ptr<Threads> threads = std::move(idle.back());
    idle.pop_back();
    return threads;
  }

  void giveBack(std::unique_ptr<Threads> threads) {
    std::lock_guard lock(mutex);
    idle.push_back(std::move(threads));
  }

private:
  /// The threads of the process that forked this one do not exist here, so
  /// destroying them would wait for ever.
  void disownInherited() {
    for (; !idle.empty() && idle.back()->process != getpid(); idle.pop_back())
      std::ignore = idle.back().release();
  }

  size_t size;
  std::mutex mutex;
  std::vector<std::unique_ptr<Threads>> idle;
};

ThreadTeam::ThreadTeam(size_t size) {
  static std::mutex mutex;
  static std::map<size_t, std::weak_ptr<Pool>> pools;
  std::lock_guard lock(mutex);
  pool = pools[size].lock();
  if (!pool)
    pools[size] = pool = std::make_shared<Pool>(size);
}

void ThreadTeam::run(const std::function<void(size_t)> &job) {
  std::unique_ptr<Threads> threads = pool->take();
  threads->run(job);
  pool->giveBack(std::move(threads));
}
