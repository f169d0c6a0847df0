//===- Runner.h - What dtensor-run does with a program --------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_RUNNER_RUNNER_H
#define DTENSOR_RUNNER_RUNNER_H

#include "dtensor/Runner/CommandLine.h"
#include "dtensor/Runner/ImageSource.h"

namespace dtensor_runtime {

/// The options that `dtensor-run` and the stand-alone programs share.
struct RunOptions {
  void addTo(CommandLine &commandLine);

  std::string entry, inputs, outputs, transport;
  bool all = false, print = false, check = false, bench = false;
  uint64_t seed = 0;
  /// Negative if not given.
  double tolerance = -1, timeout = -1;
};

/// Returns false if a check fails, and throws on any other failure.
bool runPrograms(const RunOptions &options, ImageSource &source);

} // namespace dtensor_runtime

#endif // DTENSOR_RUNNER_RUNNER_H
