//===- Waiting.cpp - Threads that wait for each other ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Waiting.h"

#include "ThreadTeam.h"
#include "dtensor/Runtime/Error.h"

#include <algorithm>
#include <chrono>
#include <string>
#include <thread>

using namespace dtensor_runtime;

/// A wait first polls, then yields its core for a while, and at last sleeps.
static constexpr int kNumPolls = 2000;
static constexpr std::chrono::microseconds kYieldingTime(2000);

Waiting::Waiting(size_t numThreads)
    : shouldSpin(numThreads <= getNumCores()), waits(numThreads) {}

bool Waiting::isDeadlocked() const {
  return numSleeping + numRetired == waits.size() &&
         std::all_of(waits.begin(), waits.end(), [](const Wait &wait) {
           return !wait.event || wait.event->count < wait.goal;
         });
}

void Waiting::await(size_t thread, const Event &event, uint64_t goal,
                    const char *what) {
  using Clock = std::chrono::steady_clock;
  auto isOver = [&] { return event.count >= goal; };
  if (shouldSpin) {
    for (int poll = 0; poll < kNumPolls; ++poll)
      if (isOver())
        return;
    for (auto end = Clock::now() + kYieldingTime;
         !isOver() && Clock::now() < end;)
      std::this_thread::yield();
  }
  if (isOver())
    return;

  std::unique_lock lock(mutex);
  waits[thread] = {&event, goal};
  ++numSleeping;
  wakeUp.wait(lock, [&] { return isOver() || isDeadlocked(); });
  --numSleeping;
  waits[thread] = {};
  // This thread now retires, which shows the deadlock to the next.
  if (!isOver())
    throw Error("deadlock: rank " + std::to_string(thread) + " waits in " +
                what + " for a rank that will never get there");
}

void Waiting::wake() {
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
