//===- Runner.h - What dtensor-run does with a program --------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_RUNTIME_RUNNER_H
#define DTENSOR_RUNTIME_RUNNER_H

#include "dtensor/Runtime/CommandLine.h"
#include "dtensor/Runtime/Image.h"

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

/// Gives a runner its programs, by compiling them or from memory. An empty
/// entry means `main`, or the only one.
class ImageSource {
public:
  virtual ~ImageSource() = default;
  virtual Target getTarget() = 0;
  virtual std::vector<std::string> getEntries() = 0;
  virtual Image getImage(const std::string &entry) = 0;
  /// What `entry` must agree with. It runs on the CPU.
  virtual Image getReference(const std::string &entry) = 0;
  /// Remarks and warnings, for one process to print.
  virtual std::vector<std::string> getRemarks() { return {}; }
};

/// Returns false if a check fails, and throws on any other failure.
bool runPrograms(const RunOptions &options, ImageSource &source);

} // namespace dtensor_runtime

#endif // DTENSOR_RUNTIME_RUNNER_H
