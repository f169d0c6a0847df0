//===- Check.cpp - Comparing a program with its reference -----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Runtime/Check.h"

#include "dtensor/Runtime/Error.h"

using namespace dtensor_runtime;

Outcome::Outcome(const std::vector<ShardedArray> &results, bool keep,
                 bool compareCopies) {
  for (const ShardedArray &result : results) {
    specs.push_back(result.getSpec());
    drifts.push_back(compareCopies ? result.findDrift() : "");
    if (keep)
      values.push_back(result.gather());
    else
      result.gather(nullptr);
  }
}

/// The first device whose block has the element at `position`.
static int64_t findHolder(const TensorSpec &spec, const Shape &position) {
  for (size_t shard = 0; shard < spec.shards.size(); ++shard) {
    bool holds = true;
    for (size_t dim = 0; dim < position.size(); ++dim) {
      int64_t inBlock = position[dim] - spec.shards[shard].offset[dim];
      holds &= inBlock >= 0 && inBlock < spec.blockShape[dim];
    }
    if (holds)
      return spec.devices[shard];
  }
  return spec.devices.front();
}

std::vector<std::string>
Outcome::compare(const std::vector<ShardedArray> &expected,
                 double tolerance) const {
  std::vector<std::string> faults;
  for (size_t index = 0; index < values.size(); ++index) {
    const HostArray &value = values[index];
    Shape position;
    std::string fault = findDifference(
        value, expected.at(index).gather(),
        tolerance >= 0 ? tolerance : getDefaultTolerance(value.type),
        &position);
    faults.push_back(
        fault.empty() ? drifts[index]
                      : fault + ", on device " +
                            std::to_string(findHolder(specs[index], position)));
  }
  return faults;
}

/// The first fault of what is live after `op`; empty if there is none.
static std::string findFault(const Check &check, Prefixes &prefixes,
                             size_t op) {
  auto [image, referenceImage] = prefixes.compileThrough(op);
  Executable program(std::move(image)), reference(std::move(referenceImage));
  Outcome outcome(program.consume(check.placeInputs(program)));
  for (std::string &fault : outcome.compare(
           reference.consume(check.placeInputs(reference)), check.tolerance))
    if (!fault.empty())
      return std::move(fault);
  return "";
}

/// Bisects for an op before which all live values are right, and after which
/// one is not. Unlike a program that returns every value, a prefix gives the
/// rewrites the same chances as the whole.
static std::string findCulprit(const Check &check, Prefixes &prefixes) {
  size_t low = 0, high = prefixes.getNumOps() - 1;
  std::string fault = findFault(check, prefixes, high);
  if (fault.empty())
    return "no op diverges when the program runs on threads, with no memory "
           "limit";
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if (std::string found = findFault(check, prefixes, middle); found.empty()) {
      low = middle + 1;
    } else {
      high = middle;
      fault = std::move(found);
    }
  }
  return "the first op that diverges is " + prefixes.describe(high) +
         ": its value " + fault;
}

std::vector<std::string> Check::run(const Outcome &outcome) const {
  Executable reference(source.getReference(entry));
  std::vector<std::string> faults =
      outcome.compare(reference.consume(placeInputs(reference)), tolerance);
  std::vector<std::string> lines;
  for (size_t index = 0; index < faults.size(); ++index)
    if (!faults[index].empty())
      lines.push_back("error: result " + std::to_string(index) + " " +
                      faults[index]);
  if (lines.empty())
    return lines;

  try {
    if (std::unique_ptr<Prefixes> prefixes = source.getPrefixes(entry))
      lines.push_back("note: " + findCulprit(*this, *prefixes));
  } catch (const Error &error) {
    lines.push_back(
        std::string("note: cannot search for the op that diverges: ") +
        error.what());
  }
  return lines;
}
