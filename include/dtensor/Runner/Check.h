//===- Check.h - Comparing a program with its reference -------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_RUNNER_CHECK_H
#define DTENSOR_RUNNER_CHECK_H

#include "dtensor/Runner/Difference.h"
#include "dtensor/Runner/ImageSource.h"
#include "dtensor/Runtime/Executable.h"

namespace dtensor_runtime {

/// The results of a step, brought to the host.
class Outcome {
public:
  Outcome() = default;
  /// All the processes of a run must do this together. One that is not to
  /// `keep` the values only helps the others.
  explicit Outcome(const std::vector<ShardedArray> &results, bool keep = true,
                   bool compareCopies = true);

  /// For each result, how it differs from `expected` or from its own copies, if
  /// it does.
  std::vector<std::string>
  compare(const std::vector<HostArray> &expected,
          const std::vector<Tolerance> &tolerances) const;

  std::vector<HostArray> values;

private:
  std::vector<TensorSpec> specs;
  std::vector<std::string> drifts;
};

struct Check {
  /// Returns the errors of `outcome`, if it has any, and then a note that names
  /// the first op to diverge. The reference and the search run in this process.
  std::vector<std::string> run(const Outcome &outcome) const;

  ImageSource &source;
  std::string entry;
  /// Places the same arguments for any version of the program.
  std::function<std::vector<ShardedArray>(const Executable &)> placeInputs;
  /// Relative. If negative, it follows the type of each result, and how much
  /// that result rounds.
  double tolerance;
};

} // namespace dtensor_runtime

#endif // DTENSOR_RUNNER_CHECK_H
