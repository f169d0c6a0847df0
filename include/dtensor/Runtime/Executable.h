//===- Executable.h - A compiled program, ready to run --------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_RUNTIME_EXECUTABLE_H
#define DTENSOR_RUNTIME_EXECUTABLE_H

#include "dtensor/Runtime/ShardedArray.h"

#include <optional>

namespace dtensor_runtime {

/// All that is needed to run a program: its code, and how to feed it.
struct Image {
  struct Argument {
    std::shared_ptr<const TensorSpec> spec;
    bool isDonated = false;
  };

  struct Result {
    std::shared_ptr<const TensorSpec> spec;
    /// The argument whose memory the result takes over.
    std::optional<size_t> donor;
  };

  /// The function of one mesh. It takes the blocks of its arguments, then those
  /// of its results that have no donor, then the arena.
  struct Stage {
    void (*entry)(std::byte **buffers) = nullptr;
    /// The rank at each position of the mesh.
    std::vector<int64_t> ranks;
    std::vector<size_t> arguments, results;
    size_t arenaBytes = 0;
  };

  /// The most memory that one device needs, arguments and results included.
  size_t getPeakBytes() const;

  std::vector<Argument> arguments;
  std::vector<Result> results;
  std::vector<Stage> stages;
  /// The device of each rank.
  std::vector<int64_t> devices;
  /// Splits the communicators.
  void (*init)(std::byte **) = nullptr;
  /// Keeps the functions alive.
  std::shared_ptr<void> code;
};

/// What one rank did in a step.
struct RankStats {
  /// Under the ring model.
  double bytesSent = 0;
  /// In point-to-point calls.
  size_t bytesReceived = 0;
  /// The time from the start of the step to its end on this rank, and the part
  /// of that spent in communication or waiting for it.
  double seconds = 0, communicationSeconds = 0;
};

/// Runs an `Image` on the threads transport. Calls from several threads take
/// turns.
class Executable {
public:
  static constexpr size_t kMaxRanks = 4096;

  explicit Executable(Image image);
  ~Executable();

  const Image &getImage() const;

  /// Throws if an argument does not fit, or if a rank fails. Donated arguments
  /// are deleted.
  std::vector<ShardedArray> run(const std::vector<ShardedArray *> &arguments);

  /// For each rank, in the last step.
  std::vector<RankStats> getStats() const;

private:
  struct Impl;
  std::unique_ptr<Impl> impl;
};

} // namespace dtensor_runtime

#endif // DTENSOR_RUNTIME_EXECUTABLE_H
