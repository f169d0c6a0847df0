//===- Watchdog.cpp - Ends a process that waits in vain -------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Watchdog.h"
#include "dtensor/Runtime/Error.h"

#include <atomic>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <thread>

using namespace dtensor_runtime;

static constexpr double kDefaultTimeoutSeconds = 600;
static constexpr std::chrono::milliseconds kPeriod(100);

static std::atomic<bool> wasTerminated = false;
static struct sigaction previousAction;

double dtensor_runtime::getNumberFromEnvironment(
    std::initializer_list<const char *> names, double fallback) {
  for (const char *name : names) {
    const char *text = std::getenv(name);
    if (!text)
      continue;
    char *end = nullptr;
    double number = std::strtod(text, &end);
    if (end == text || *end != '\0' || std::isnan(number) || number < 0 ||
        number >= 0x1p31)
      throw Error(std::string(name) +
                  " must be a number that is not negative, " + "but is '" +
                  text + "'");
    return number;
  }
  return fallback;
}

Watchdog::Watchdog(int64_t rank, std::function<void()> poll)
    : rank(rank), timeout(getNumberFromEnvironment({"DTENSOR_TIMEOUT"},
                                                   kDefaultTimeoutSeconds)) {
  if (timeout.count() == 0)
    throw Error("DTENSOR_TIMEOUT must be more than zero");
  struct sigaction action = {};
  action.sa_handler = [](int) { wasTerminated = true; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, &previousAction);
  std::thread([this] { watch(); }).detach();
  if (!poll)
    return;
  std::thread([poll = std::move(poll)] {
    while (true) {
      std::this_thread::sleep_for(kPeriod);
      poll();
    }
  }).detach();
}

Watchdog::Ticket Watchdog::begin(std::string what) {
  std::lock_guard lock(mutex);
  if (waits.empty())
    lastProgress = Clock::now();
  waits.emplace(nextTicket, std::move(what));
  return nextTicket++;
}

void Watchdog::end(Ticket ticket) {
  std::lock_guard lock(mutex);
  lastProgress = Clock::now();
  waits.erase(ticket);
}

bool Watchdog::isOverdue() {
  std::lock_guard lock(mutex);
  return !waits.empty() && Clock::now() - lastProgress > timeout;
}

void Watchdog::report(const std::string &event, const std::string &cause) {
  std::lock_guard lock(mutex);
  std::string where =
      waits.empty() ? "outside any collective" : "in " + waits.begin()->second;
  std::fprintf(stderr, "error: rank %s %s %s: %s\n",
               std::to_string(rank).c_str(), event.c_str(), where.c_str(),
               cause.c_str());
}

void Watchdog::fail(const std::string &event, const std::string &cause) {
  report(event, cause);
  // Exit handlers would wait for the other ranks.
  std::_Exit(1);
}

void Watchdog::watch() {
  while (true) {
    std::this_thread::sleep_for(kPeriod);
    if (wasTerminated.exchange(false)) {
      report("was stopped", "another rank may have failed");
      sigaction(SIGTERM, &previousAction, nullptr);
      std::raise(SIGTERM);
    }
    if (isOverdue()) {
      std::ostringstream cause;
      cause << "nothing happened for " << timeout.count()
            << " s; another rank has died, or has fallen behind";
      fail("timed out", cause.str());
    }
  }
}
