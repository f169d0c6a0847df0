//===- Waiting.cpp - Threads that wait for each other ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Waiting.h"

#include "dtensor/Runtime/Error.h"

#include <algorithm>
#include <chrono>
#include <string>
#include <thread>

using namespace dtensor_runtime;

Waiting::Waiting(size_t numThreads)
    : shouldSpin(numThreads <= std::thread::hardware_concurrency()),
      waits(numThreads) {}

bool Waiting::isDeadlocked() const {
  return numSleeping + numRetired == waits.size() &&
         std::all_of(waits.begin(), waits.end(), [](const Wait &wait) {
           return !wait.event || wait.event->count == wait.seen;
         });
}

void Waiting::await(size_t thread, const Event &event, uint64_t seen,
                    const char *what) {
  using Clock = std::chrono::steady_clock;
  if (shouldSpin)
    for (auto end = Clock::now() + std::chrono::microseconds(200);
         event.count == seen && Clock::now() < end;)
      std::this_thread::yield();
  if (event.count != seen)
    return;

  std::unique_lock lock(mutex);
  waits[thread] = {&event, seen};
  ++numSleeping;
  wakeUp.wait(lock, [&] { return event.count != seen || isDeadlocked(); });
  --numSleeping;
  waits[thread] = {};
  // This thread now retires, which shows the deadlock to the next.
  if (event.count == seen)
    throw Error("deadlock: rank " + std::to_string(thread) + " waits in " +
                what + " for a rank that will never get there");
}

void Waiting::signal(Event &event) {
  ++event.count;
  if (numSleeping == 0)
    return;
  std::lock_guard lock(mutex);
  wakeUp.notify_all();
}

void Waiting::retire() {
  std::lock_guard lock(mutex);
  ++numRetired;
  wakeUp.notify_all();
}

void Waiting::reset() {
  std::lock_guard lock(mutex);
  numRetired = 0;
}
