//===- Waiting.h - Threads that wait for each other -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_RUNTIME_WAITING_H
#define DTENSOR_LIB_RUNTIME_WAITING_H

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <vector>

namespace dtensor_runtime {

/// Something that happens again and again, as a count of the times it has.
struct Event {
  std::atomic<uint64_t> count = 0;
};

/// Lets a fixed set of threads wait for events. When all those still at work
/// are waiting, they throw instead of hanging.
class Waiting {
public:
  explicit Waiting(size_t numThreads);

  /// Returns once the count of `event` has reached `goal`. `what` names the
  /// wait in an error.
  void await(size_t thread, const Event &event, uint64_t goal,
             const char *what);
  void signal(Event &event) {
    ++event.count;
    wake();
  }
  /// Whether each thread has a core of its own, and so can wait by polling.
  bool spins() const { return shouldSpin; }
  /// Has the sleeping threads look at their events again.
  void wake();

  /// Notes that a thread will signal nothing more until `reset`.
  void retire();
  void reset();

private:
  struct Wait {
    const Event *event = nullptr;
    uint64_t goal = 0;
  };

  bool isDeadlocked() const;

  bool shouldSpin;
  std::mutex mutex;
  std::condition_variable wakeUp;
  std::vector<Wait> waits;
  std::atomic<size_t> numSleeping = 0;
  size_t numRetired = 0;
};

} // namespace dtensor_runtime

#endif // DTENSOR_LIB_RUNTIME_WAITING_H
