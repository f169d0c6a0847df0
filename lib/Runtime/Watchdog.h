//===- Watchdog.h - Ends a process that waits in vain ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_RUNTIME_WATCHDOG_H
#define DTENSOR_LIB_RUNTIME_WATCHDOG_H

#include <chrono>
#include <functional>
#include <map>
#include <mutex>
#include <string>

namespace dtensor_runtime {

/// Neither MPI nor NCCL can give up a call that another rank never joins. So a
/// thread watches what the process waits for, and ends the process, with a
/// message, once nothing has finished for `DTENSOR_TIMEOUT` seconds. It also
/// says what the process was waiting for when a launcher stops it.
///
/// A watchdog is never destroyed.
class Watchdog {
public:
  using Ticket = uint64_t;

  /// Watches a wait for as long as it lives.
  class Scope {
  public:
    Scope(Watchdog &watchdog, std::string what)
        : watchdog(watchdog), ticket(watchdog.begin(std::move(what))) {}
    Scope(const Scope &) = delete;
    ~Scope() { watchdog.end(ticket); }

  private:
    Watchdog &watchdog;
    Ticket ticket;
  };

  /// A second thread calls `poll` ten times a second, so it may block. Throws
  /// if the time-out is set to no positive number.
  explicit Watchdog(int64_t rank, std::function<void()> poll = nullptr);

  Ticket begin(std::string what);
  void end(Ticket ticket);

  /// Ends the process. The message is "rank N `event` in" the oldest wait, and
  /// then `cause`.
  [[noreturn]] void fail(const std::string &event, const std::string &cause);

private:
  using Clock = std::chrono::steady_clock;

  void watch();
  bool isOverdue();
  void report(const std::string &event, const std::string &cause);

  int64_t rank;
  std::chrono::duration<double> timeout;

  std::mutex mutex;
  std::map<Ticket, std::string> waits;
  Ticket nextTicket = 0;
  Clock::time_point lastProgress;
};

/// The number that the first of the environment variables `names` to be set
/// holds, or else `fallback`. Throws if it holds something else.
double getNumberFromEnvironment(std::initializer_list<const char *> names,
                                double fallback);

} // namespace dtensor_runtime

#endif // DTENSOR_LIB_RUNTIME_WATCHDOG_H
