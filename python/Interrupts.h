//===- Interrupts.h - Ctrl-C during a step --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_PYTHON_INTERRUPTS_H
#define DTENSOR_PYTHON_INTERRUPTS_H

#include <csignal>

namespace dtensor_python {

/// While this lives, SIGINT also sets a flag that a step can watch. Only the
/// main thread may make one, while Python's own handler is installed.
class InterruptWatcher {
public:
  InterruptWatcher() {
    flag = 0;
    sigaction(SIGINT, nullptr, &previous);
    struct sigaction action = previous;
    action.sa_handler = handle;
    isInstalled = !(previous.sa_flags & SA_SIGINFO) &&
                  previous.sa_handler != SIG_DFL &&
                  previous.sa_handler != SIG_IGN;
    if (isInstalled)
      sigaction(SIGINT, &action, nullptr);
  }
  InterruptWatcher(const InterruptWatcher &) = delete;
  ~InterruptWatcher() {
    if (isInstalled)
      sigaction(SIGINT, &previous, nullptr);
  }

  static inline volatile int flag = 0;

private:
  static void handle(int signal) {
    __atomic_store_n(&flag, 1, __ATOMIC_RELAXED);
    previous.sa_handler(signal);
  }

  static inline struct sigaction previous = {};
  bool isInstalled;
};

} // namespace dtensor_python

#endif // DTENSOR_PYTHON_INTERRUPTS_H
