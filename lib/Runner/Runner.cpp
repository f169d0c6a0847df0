//===- Runner.cpp - What dtensor-run does with a program ------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Runner/Runner.h"
#include "Inputs.h"
#include "dtensor/Runner/Check.h"
#include "dtensor/Runner/Npy.h"
#include "dtensor/Runtime/Error.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iomanip>
#include <iostream>

using namespace dtensor_runtime;

void RunOptions::addTo(CommandLine &line) {
  line.add("entry", "NAME",
           "The function to run (default: main, or the only public one)",
           entry);
  line.add("all", "Run every public function", all);
  line.add("inputs", "FILE.npz", "The arguments (default: seeded random ones)",
           inputs);
  line.add("seed", "N", "The seed of the random arguments", seed);
  line.add("outputs", "FILE.npz", "Where to save the results", outputs);
  line.add("print", "Print the elements of the results", print);
  line.add("transport", "NAME",
           "threads, mpi or nccl (default: threads; nccl for the GPU)",
           transport);
  line.add("timeout", "SECONDS",
           "End the run when a rank has waited this long (default: 600)",
           timeout);
  line.add("check",
           "Also run the program unpartitioned (a per-device program: "
           "unoptimized), and exit with 1 on a difference",
           check);
  line.add("tolerance", "X",
           "For --check: the largest error, relative to the largest magnitude "
           "in a result (default: by how much that result rounds)",
           tolerance);
  line.add("bench", "Time repeated steps", bench);
}

namespace {
/// Every process runs this. The first also prints, saves and compares.
class Runner {
public:
  Runner(const RunOptions &options, ImageSource &source, World &world)
      : options(options), source(source), world(world),
        isFirst(world.getProcess() == 0),
        out(isFirst ? std::cout.rdbuf() : nullptr) {}

  /// Returns false if the check fails.
  bool run(const std::string &entry);

private:
  std::vector<ShardedArray> placeInputs(const Executable &executable) const;
  double getWorst(const Executable &executable, double RankStats::*field,
                  double resolution);

  void bench(Executable &executable);
  bool check(const std::string &entry, const Outcome &outcome);

  const RunOptions &options;
  ImageSource &source;
  World &world;
  bool isFirst;
  std::ostream out;
};
} // namespace

std::vector<ShardedArray>
Runner::placeInputs(const Executable &executable) const {
  return options.inputs.empty() ? drawInputs(executable, options.seed)
                                : loadInputs(executable, options.inputs);
}

/// The largest `field` of any device, in the last step.
double Runner::getWorst(const Executable &executable, double RankStats::*field,
                        double resolution) {
  double own = 0;
  for (const RankStats &stats : executable.getStats())
    own = std::max(own, stats.*field);
  std::vector<uint64_t> all = world.allGather(std::llround(own / resolution));
  return static_cast<double>(*std::max_element(all.begin(), all.end())) *
         resolution;
}

void Runner::bench(Executable &executable) {
  std::vector<ShardedArray> inputs = placeInputs(executable);
  std::vector<double> times;
  for (double total = 0; times.size() < 5 || (total < 1 && times.size() < 1000);
       total += times.back()) {
    std::vector<ShardedArray> copies;
    copies.reserve(inputs.size());
    for (const ShardedArray &input : inputs)
      copies.push_back(input.copy());
    // All start together.
    world.allGather(0);
    executable.consume(std::move(copies));
    times.push_back(getWorst(executable, &RankStats::seconds, 1e-9));
  }
  std::sort(times.begin(), times.end());
  out << std::fixed << std::setprecision(3) << "step: median "
      << 1e3 * times[times.size() / 2] << " ms, least " << 1e3 * times.front()
      << " ms, of " << times.size() << " steps\n";
}

bool Runner::check(const std::string &entry, const Outcome &outcome) {
  if (!isFirst)
    return true;
  Check check{source, entry,
              [&](const Executable &version) { return placeInputs(version); },
              options.tolerance};
  size_t numEarlier = source.getRemarks().size();
  std::vector<std::string> lines = check.run(outcome);
  std::vector<std::string> remarks = source.getRemarks();
  for (size_t index = numEarlier; index < remarks.size(); ++index)
    std::cerr << remarks[index] << "\n";
  for (const std::string &line : lines)
    std::cerr << line << "\n";
  out << (lines.empty() ? "check passed\n" : "check FAILED\n");
  return lines.empty();
}

bool Runner::run(const std::string &entry) {
  Executable executable(source.getImage(entry), world);
  std::vector<ShardedArray> results =
      executable.consume(placeInputs(executable));
  double bytesSent = getWorst(executable, &RankStats::bytesSent, 1);
  out << entry << (entry.empty() ? "" : ": ")
      << executable.getImage().getNumDevices() << " devices, "
      << std::llround(bytesSent) << " bytes sent per device\n";

  Outcome outcome;
  if (options.print || options.check || !options.outputs.empty())
    outcome = Outcome(results, isFirst, options.check);
  const std::vector<HostArray> &outputs = outcome.values;
  for (size_t index = 0; index < results.size() && isFirst; ++index) {
    const TensorSpec &spec = results[index].getSpec();
    out << "result " << index << ": " << describe(spec.type, spec.shape)
        << (options.print ? " = " + format(outputs[index]) : "") << "\n";
  }
  if (!options.outputs.empty() && isFirst)
    saveArrays(options.outputs, outputs);
  if (options.bench)
    bench(executable);
  bool agrees = !options.check || check(entry, outcome);
  out.flush();
  return agrees;
}

bool dtensor_runtime::runPrograms(const RunOptions &options,
                                  ImageSource &source) {
  if (options.all && !(options.entry.empty() && options.outputs.empty()))
    throw Error("--all cannot be combined with --entry or --outputs");
  if (options.timeout >= 0)
    setenv("DTENSOR_TIMEOUT", std::to_string(options.timeout).c_str(),
           /*replace=*/1);
  World &world = World::get(!options.transport.empty() ? options.transport
                            : source.getTarget() == Target::Cuda ? "nccl"
                                                                 : "threads");
  if (world.getProcess() == 0)
    for (const std::string &remark : source.getRemarks())
      std::cerr << remark << "\n";

  Runner runner(options, source, world);
  bool agrees = true;
  for (const std::string &entry :
       options.all ? source.getEntries() : std::vector{options.entry})
    agrees &= runner.run(entry);
  return agrees;
}
