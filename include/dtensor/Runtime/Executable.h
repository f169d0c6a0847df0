//===- Executable.h - Runs a compiled program -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_RUNTIME_EXECUTABLE_H
#define DTENSOR_RUNTIME_EXECUTABLE_H

#include "dtensor/Runtime/Image.h"
#include "dtensor/Runtime/ShardedArray.h"

namespace dtensor_runtime {

/// What one rank did in a step.
struct RankStats {
  /// Under the ring model.
  double bytesSent = 0;
  /// In point-to-point calls.
  size_t bytesReceived = 0;
  /// The time from the start of the step to its end on this rank, and the part
  /// of that spent in calls that communicate.
  double seconds = 0, communicationSeconds = 0;
};

/// Another thread, or a signal handler, stops a step by making this nonzero.
using StopFlag = const volatile int *;

/// Runs the ranks of an `Image` that this process holds, a thread for each. All
/// the processes of the world must make, and run, the same executables in the
/// same order. Calls from several threads take turns.
class Executable {
public:
  explicit Executable(Image image, World &world = World::get());
  ~Executable();

  const Image &getImage() const;
  World &getWorld() const;

  /// Throws if an argument does not fit, or if a rank fails. Donated arguments
  /// are deleted.
  std::vector<ShardedArray> run(const std::vector<ShardedArray *> &arguments,
                                StopFlag stop = nullptr);
  /// The same, for arguments that are not needed again.
  std::vector<ShardedArray> consume(std::vector<ShardedArray> arguments);

  /// For each device, in the last step. Those of other processes show zeros.
  std::vector<RankStats> getStats() const;

private:
  struct Impl;
  std::unique_ptr<Impl> impl;
};

} // namespace dtensor_runtime

#endif // DTENSOR_RUNTIME_EXECUTABLE_H
