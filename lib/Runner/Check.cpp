//===- Check.cpp - Comparing a program with its reference -----------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Runner/Check.h"

#include "dtensor/Runtime/Error.h"

#include <algorithm>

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
Outcome::compare(const std::vector<HostArray> &expected,
                 const std::vector<Tolerance> &tolerances) const {
  std::vector<std::string> faults;
  for (size_t index = 0; index < values.size(); ++index) {
    Shape position;
    std::string fault = findDifference(values[index], expected.at(index),
                                       tolerances.at(index), &position);
    faults.push_back(
        fault.empty() ? drifts[index]
                      : fault + ", on device " +
                            std::to_string(findHolder(specs[index], position)));
  }
  return faults;
}

static std::vector<HostArray>
gatherAll(const std::vector<ShardedArray> &arrays) {
  std::vector<HostArray> values;
  for (const ShardedArray &array : arrays)
    values.push_back(array.gather());
  return values;
}

/// The results of `version` for the arguments of `check`, each after `change`.
static std::vector<HostArray>
runChanged(const Check &check, Executable &version, uint64_t seed,
           void (*change)(HostArray &, std::mt19937_64 &)) {
  std::mt19937_64 engine(seed);
  std::vector<ShardedArray> inputs = check.placeInputs(version);
  for (size_t index = 0; index < inputs.size() && change; ++index) {
    HostArray value = inputs[index].gather();
    change(value, engine);
    inputs[index] = ShardedArray(version.getWorld(),
                                 version.getImage().arguments[index].spec,
                                 value.buffer.data());
  }
  return gatherAll(version.consume(std::move(inputs)));
}

/// A result whose terms cancel, like the gradient of a bias before a
/// normalization, is rounding noise and has no magnitude to measure against.
/// Lets each result be off by a multiple of how far it moves when the last bits
/// of the arguments change, but never by more than the largest result could be.
static void allowForNoise(const Check &check, Executable &reference,
                          const std::vector<HostArray> &expected,
                          std::vector<Tolerance> &tolerances) {
  constexpr int numTrials = 3;
  constexpr double margin = 16;
  double scale = 0;
  for (const HostArray &value : expected)
    scale = std::max(scale, getMagnitude(value));
  for (int trial = 0; trial < numTrials; ++trial) {
    std::vector<HostArray> results = runChanged(check, reference, trial, nudge);
    for (size_t index = 0; index < results.size(); ++index) {
      auto &[relative, absolute] = tolerances[index];
      double noise = getDistance(results[index], expected[index]);
      absolute = std::max(absolute, std::min(margin * noise, relative * scale));
    }
  }
}

/// Lets each result be off by a multiple of the reference's own error, which
/// `wide` shows. One sample of that may be small by chance, so every trial but
/// the first takes slightly different arguments.
static void allowForRounding(const Check &check, Executable &reference,
                             Executable &wide, int trial,
                             std::vector<Tolerance> &tolerances) {
  constexpr double margin = 8;
  auto *change = trial == 0 ? nullptr : perturb;
  std::vector<HostArray> rounded = runChanged(check, reference, trial, change);
  std::vector<HostArray> exact = runChanged(check, wide, trial, change);
  for (size_t index = 0; index < tolerances.size(); ++index)
    tolerances[index].absolute =
        std::max(tolerances[index].absolute,
                 margin * getDistance(rounded[index], exact[index]));
}

/// For each result of `outcome`, its fault, or an empty string. The wide
/// reference is made only if there is a difference to explain.
static std::vector<std::string>
compare(const Check &check, const Outcome &outcome, Image referenceImage,
        const std::function<std::optional<Image>()> &getWideImage) {
  constexpr int maxWideTrials = 8;
  Executable reference(std::move(referenceImage));
  std::vector<HostArray> expected = runChanged(check, reference, 0, nullptr);
  bool isDefault = check.tolerance < 0;
  std::vector<Tolerance> tolerances;
  for (const HostArray &value : expected)
    tolerances.push_back(
        {isDefault ? getDefaultTolerance(value.type) : check.tolerance});

  std::vector<std::string> faults;
  auto agrees = [&] {
    faults = outcome.compare(expected, tolerances);
    return std::all_of(faults.begin(), faults.end(),
                       [](auto &fault) { return fault.empty(); });
  };
  if (agrees() || !isDefault)
    return faults;
  allowForNoise(check, reference, expected, tolerances);
  if (agrees())
    return faults;
  if (std::optional<Image> wideImage = getWideImage()) {
    Executable wide(std::move(*wideImage));
    for (int trial = 0; trial < maxWideTrials; ++trial) {
      allowForRounding(check, reference, wide, trial, tolerances);
      if (agrees())
        break;
    }
  }
  return faults;
}

/// The first fault of what is live after `op`; empty if there is none.
static std::string findFault(const Check &check, Prefixes &prefixes,
                             size_t op) {
  auto [image, referenceImage] = prefixes.compileThrough(op);
  Executable program(std::move(image));
  Outcome outcome(program.consume(check.placeInputs(program)));
  for (std::string &fault :
       compare(check, outcome, std::move(referenceImage),
               [&] { return prefixes.compileWideThrough(op); }))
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
  std::vector<std::string> faults =
      compare(*this, outcome, source.getReference(entry),
              [&] { return source.getWideReference(entry); });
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
